// Passes on the CPU. Each goes along the rows of a block in vectors, and the passes write to two buffers in turn.
#include "plugins/filter/cascade.hpp"
#include "plugins/filter/keys.hpp"

namespace slabflow {
namespace {

template <class Sum>
struct PlacedTap {
  Index offset;
  Sum weight;
};

template <class Vector, class Sum>
SLABFLOW_INLINE void multiply_add_lanes(Vector& sum, const Vector& x, Sum weight) {
  Vector result;
#pragma omp simd simdlen(16)
  for (size_t lane = 0; lane < sizeof(Vector) / sizeof(Sum); ++lane)
    result[lane] = multiply_add(weight, x[lane], sum[lane]);
  sum = result;
}

/// Computes `Count` neighbouring results, which stay in registers while all taps go by.
template <Join How, Index Count, Index Bytes, class Sum>
SLABFLOW_INLINE void join_stretch(Sum* to, const Sum* from, std::span<const PlacedTap<Sum>> taps, Sum divisor) {
  using Vector [[gnu::vector_size(Bytes)]] = Sum;
  constexpr Index lanes = sizeof(Vector) / sizeof(Sum);
  Vector sums[Count / lanes];
  const auto for_each_vector = [&](const Sum* first, auto body) {
#pragma GCC unroll 8
    for (Index i = 0; i < Count / lanes; ++i) {
      Vector x;
      std::memcpy(&x, first + i * lanes, sizeof(x));
      body(sums[i], x);
    }
  };
  for_each_vector(from + taps[0].offset, [weight = taps[0].weight](Vector& sum, const Vector& x) {
    sum = How == Join::weigh ? x * weight : x;
  });
  for (const PlacedTap<Sum>& tap : taps.subspan(1)) {
    [[maybe_unused]] const Sum weight = tap.weight;
    for_each_vector(from + tap.offset, [=](Vector& sum, const Vector& x) {
      if constexpr (How == Join::weigh) {
        multiply_add_lanes(sum, x, weight);
      } else if constexpr (How == Join::add) {
        sum += x;
      } else {
        sum = (How == Join::least ? x < sum : x > sum) ? x : sum;
      }
    });
  }
#pragma GCC unroll 8
  for (Index i = 0; i < Count / lanes; ++i) {
    if (How == Join::add && divisor != 1) sums[i] /= divisor;
    std::memcpy(to + i * lanes, &sums[i], sizeof(Vector));
  }
}

template <Join How, Index Bytes, class Sum>
SLABFLOW_INLINE void join_row(Sum* out, const Sum* in, Index length, std::span<const PlacedTap<Sum>> taps, Sum divisor,
                              const Sum* next_row) {
  constexpr Index lanes = Bytes / sizeof(Sum);
  constexpr Index per_cache_line = 64 / sizeof(Sum);
  Index done = 0;
  for (; done + 8 * lanes <= length; done += 8 * lanes) {
    for (Index i = 0; next_row != nullptr && i < 8 * lanes; i += per_cache_line)
      __builtin_prefetch(next_row + done + i, 0, 2);
    join_stretch<How, 8 * lanes, Bytes>(out + done, in + done, taps, divisor);
  }
  // The last vector overlaps the one before it.
  for (; done < length && length >= lanes; done += lanes) {
    const Index first = std::min(done, length - lanes);
    join_stretch<How, lanes, Bytes>(out + first, in + first, taps, divisor);
  }
  for (; done < length; ++done) join_stretch<How, 1, sizeof(Sum)>(out + done, in + done, taps, divisor);
}

/// Which side of a pass is not in the workspace, and so may have to come from memory.
enum class Outside { neither, input, output };

/// The block with one axis moved next to the last, so that a walk over its rows goes along that one first.
Block walked_along(Block block, int axis) {
  if (axis + 2 >= block.ndim) return block;
  std::rotate(block.shape + axis, block.shape + axis + 1, block.shape + block.ndim - 1);
  std::rotate(block.strides + axis, block.strides + axis + 1, block.strides + block.ndim - 1);
  return block;
}

template <Join How, class Sum>
void run_pass(const Block& to, const Block& from, const Pass& pass, Sum divisor, Outside outside) {
  std::vector<PlacedTap<Sum>> placed;
  placed.reserve(pass.taps.size());
  for (const Tap& tap : pass.taps) placed.push_back({offset_in(from, tap.offset), static_cast<Sum>(tap.weight)});
  // The walk goes along the axis of the taps first. Each row of the result then reads only one row that is not yet in
  // the cache.
  int axis = 0;
  while (axis + 2 < to.ndim && (placed.empty() || pass.taps.front().offset[axis] == pass.taps.back().offset[axis]))
    ++axis;
  const Block target = walked_along(to, axis);
  const Block source = walked_along(from, axis);
  const bool crosses_planes = axis + 2 < to.ndim;
  if (crosses_planes) outside = Outside::input;
  const Index next_row = (to.ndim > 1 ? (outside == Outside::input ? source : target).strides[to.ndim - 2] : 0) +
                         (crosses_planes ? std::max(placed.front().offset, placed.back().offset) : 0);
  for_each_run<Sum, Sum>(target, source, [&](Sum* out, const Sum* in, Index length) {
    if (placed.empty()) return std::fill(out, out + length, 0);
    with_vector_bytes([=, taps = std::span<const PlacedTap<Sum>>(placed)]<Index Bytes> {
      join_row<How, Bytes>(out, in, length, taps, divisor,
                           outside == Outside::neither ? nullptr : (outside == Outside::input ? in : out) + next_row);
    });
  });
}

void run_pass(Join join, const Block& to, const Block& from, const Pass& pass, double divisor, Outside outside) {
  if (!is_real(to.dtype)) {
    return with_key_type(to.dtype, [&](auto zero) {
      join == Join::least ? run_pass<Join::least>(to, from, pass, zero, outside)
                          : run_pass<Join::greatest>(to, from, pass, zero, outside);
    });
  }
  with_real_type(to.dtype, [&](auto zero) {
    const auto rounded = static_cast<decltype(zero)>(divisor);
    join == Join::add ? run_pass<Join::add>(to, from, pass, rounded, outside)
                      : run_pass<Join::weigh>(to, from, pass, rounded, outside);
  });
}

template <class T>
void read_half(const Block& to, const Block& from, Reading reading) {
  for_each_row<double, T>(to, from, [reading](double* halves, const T* elements, Index length) {
    for (Index i = 0; i < length; ++i) {
      halves[i] = reading == Reading::upper_half ? read_as<Reading::upper_half, double>(elements[i])
                                                 : read_as<Reading::lower_half, double>(elements[i]);
    }
  });
}

template <Ending How, class Sum>
void end_rows(const Block& results, const Block& sums, double divisor) {
  for_each_row<Sum, Sum>(results, sums, [divisor = static_cast<Sum>(divisor)](Sum* to, const Sum* from, Index length) {
    for (Index i = 0; i < length; ++i) to[i] = end_chain<How>(from[i], to[i], divisor);
  });
}

/// Ends one of several chains. `results` holds those of the chains before.
void end_rows(Ending ending, const Block& results, const Block& sums, double divisor) {
  with_real_type(sums.dtype, [&](auto zero) {
    using Sum = decltype(zero);
    switch (ending) {
      case Ending::magnitude: return end_rows<Ending::magnitude, Sum>(results, sums, divisor);
      case Ending::divide_halves: return end_rows<Ending::divide_halves, Sum>(results, sums, divisor);
      default: return end_rows<Ending::plain, Sum>(results, sums, divisor);
    }
  });
}

void store(const Block& output, const Block& sums) {
  if (!is_real(sums.dtype)) return from_keys(output, sums, false);
  with_real_type(output.dtype, [&](auto out) {
    with_real_type(sums.dtype, [&](auto sum) {
      for_each_row<decltype(out), decltype(sum)>(
          output, sums, [](auto* to, const auto* from, Index length) { std::copy_n(from, length, to); });
    });
  });
}

/// Gives the input in the type that the first pass takes. If it must be converted, the copy lies in `workspace`.
Block read_input(const Block& input, const Recipe& recipe, const Chain& chain, DType sum, Workspace workspace) {
  if (is_real(sum) && chain.reading == Reading::whole) return as_real(input, chain.reach(), sum, workspace);
  const Block source = grown(input, chain.reach());
  const Block copy = workspace.take(source, sum);
  if (!is_real(sum)) {
    to_keys(copy, source, recipe.join == Join::greatest);
  } else if (input.dtype == SLABFLOW_INT64) {
    read_half<int64_t>(copy, source, chain.reading);
  } else {
    read_half<uint64_t>(copy, source, chain.reading);
  }
  return copy;
}

}  // namespace

void Cascade::run_cpu(const Call& call) const {
  const Block& output = call.output();
  const DType sum = picks(recipe_.join) ? key_type_of(input_.dtype) : recipe_.sum;
  const bool several = recipe_.chains.size() > 1;
  Workspace workspace(call);
  const Block results = several ? workspace.take(output, sum) : output;
  std::array halves{workspace, workspace};
  halves[1].take(grown(output, reach()), sum);

  for (const Chain& chain : recipe_.chains) {
    Block from = read_input(call.input(), recipe_, chain, sum, halves[0]);
    for (size_t i = 0; i < chain.passes.size(); ++i) {
      const bool last = i + 1 == chain.passes.size();
      const bool direct = last && !several && !picks(recipe_.join) && output.dtype == sum;
      const Block to = direct ? output : Workspace(halves.at((i + 1) % 2)).take(grown(output, chain.reach(i + 1)), sum);
      run_pass(recipe_.join, to, at_box_of(from, to), chain.passes[i],
               last && chain.ending == Ending::divide ? recipe_.divisor : 1,
               direct ? Outside::output : (from.data == call.input().data ? Outside::input : Outside::neither));
      if (direct) return;
      from = to;
    }
    if (!several) return store(output, from);
    end_rows(chain.ending, results, from, recipe_.divisor);
  }
  store(output, results);
}

}  // namespace slabflow
