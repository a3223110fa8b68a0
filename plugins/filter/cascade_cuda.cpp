// Passes on the GPU. Small ones share a kernel, in which a thread slides down the outermost axis and keeps a partial
// result for each row of the window. Large ones go through the workspace, one at a time.
#include "plugins/filter/cascade.hpp"
#include "plugins/filter/line_kernel.hpp"

namespace slabflow {
namespace {

constexpr size_t most_unrolled_taps = 256;
constexpr int most_unrolled_columns = 129;
/// The most 32-bit registers that partial results may take: in a kernel with several passes, and in one with a single
/// pass.
constexpr Index most_fused_partials = 84;
constexpr Index most_partials = 132;
constexpr int segment_length = 8;

/// The outermost axis along which the pass reaches, unless that is the last.
int slide_axis_of(const Pass& pass, int axes) {
  for (int axis = 0; axis + 1 < axes; ++axis) {
    if (pass.reach.size(axis) > 1) return axis;
  }
  return -1;
}

/// The registers that a sliding thread needs for each of its columns.
Index partials_of(const Pass& pass, int axes, DType sum) {
  const int axis = slide_axis_of(pass, axes);
  return axis < 0 ? 0 : pass.reach.size(axis) * ceil_div(bytes_of(sum), 4);
}

/// Gives each weight of the passes once, since fewer weights leave more registers. A kernel's parameters are the
/// divisor and then these weights.
std::vector<double> distinct_weights(std::span<const Pass> passes) {
  std::vector<double> weights;
  for (const Pass& pass : passes) {
    for (const Tap& tap : pass.taps) {
      if (std::ranges::count(weights, tap.weight) == 0) weights.push_back(tap.weight);
    }
  }
  return weights;
}

/// Writes the code of some passes.
class PassWriter {
 public:
  PassWriter(WindowKernel& kernel, Join join, std::span<const Pass> passes)
      : kernel_(kernel),
        join_(spelled("Join", join)),
        passes_(passes),
        weights_(distinct_weights(passes)),
        known_(passes.size()) {}

  /// The result of all passes for a column.
  std::string result(int column) {
    const int axis = kernel_.shape().slide_axis;
    if (axis < 0) return value(passes_.size(), kernel_.column(column));
    // Row k of the window adds to what the rows before it have left, one step of the slide earlier.
    const Reach& reach = passes_.back().reach;
    std::vector<std::string> carried;
    std::vector<std::string> partials;
    for (int row = -reach.before.at(axis); row <= reach.after.at(axis); ++row) {
      const bool started = !partials.empty() && !partials.back().empty();
      carried.push_back(started ? kernel_.carried() : "");
      partials.push_back(join_taps(passes_.size() - 1, kernel_.column(column), carried.back(), row));
    }
    std::string sum = kernel_.let(partials.back().empty() ? "0" : partials.back());
    for (size_t row = carried.size() - 1; row > 0; --row) {
      if (!carried[row].empty()) kernel_.statement(joined(carried[row], " = ", partials[row - 1], ";"));
    }
    return sum;
  }

 private:
  /// The result of the first `count` passes.
  std::string value(size_t count, const Offset& at) {
    if (count == 0) return kernel_.element(at);
    std::string& name = known_[count - 1][at];
    if (name.empty()) name = join_taps(count - 1, at, "", std::nullopt);
    return name.empty() ? "Sum{0}" : name;
  }

  /// Joins the taps of a pass to `sum`, which is empty before the first tap. With `row`, it takes only the taps in that
  /// row of the slide.
  std::string join_taps(size_t pass, const Offset& at, std::string sum, std::optional<int> row) {
    for (const Tap& tap : passes_[pass].taps) {
      const std::string weight =
          joined("parameters.at[", std::ranges::find(weights_, tap.weight) - weights_.begin() + 1, "]");
      Offset place = at;
      for (int axis = 0; axis < max_axes; ++axis) place.at(axis) += tap.offset.at(axis);
      if (row && std::exchange(place.at(kernel_.shape().slide_axis), 0) != *row) continue;
      const std::string term = value(pass, place);
      sum = kernel_.let(sum.empty() ? joined("join_first<", join_, ">(", term, ", ", weight, ")")
                                    : joined("join<", join_, ">(", sum, ", ", term, ", ", weight, ")"));
    }
    return sum;
  }

  WindowKernel& kernel_;
  std::string join_;
  std::span<const Pass> passes_;
  std::vector<double> weights_;
  std::vector<std::map<Offset, std::string>> known_;
};

int segment_length_of(const Pass& pass, int axes) { return pass.reach.size(axes - 1) > 1 ? segment_length : 1; }

template <class Sum, int Length>
std::vector<Segment<Sum, Length>> segments_of(const Pass& pass, const Block& input) {
  std::vector<Segment<Sum, Length>> segments;
  const int last = input.ndim - 1;
  const Index first_column = round_down(-pass.reach.before.at(last), group_size);
  std::optional<Offset> open;
  for (const Tap& tap : pass.taps) {
    Offset start = tap.offset;
    start.at(last) -= static_cast<int>((tap.offset.at(last) - first_column) % Length);
    if (std::exchange(open, start) != start) segments.push_back({{}, offset_in(input, start)});
    segments.back().weights[tap.offset.at(last) - start.at(last)] = static_cast<Sum>(tap.weight);
  }
  return segments;
}

template <class Sum, int Length>
Table<Sum, Length> upload_table(const Call& call, const Pass& pass, const Block& input, void* table, double divisor) {
  const std::vector<Segment<Sum, Length>> segments = segments_of<Sum, Length>(pass, input);
  call.upload(table, segments.data(), static_cast<Index>(std::span(segments).size_bytes()));
  return {
      {static_cast<Sum>(divisor)}, static_cast<const Segment<Sum, Length>*>(table), static_cast<int>(segments.size())};
}

Index table_bytes(const Pass& pass, int axes) {
  const Index rows = pass.reach.volume() / pass.reach.size(axes - 1);
  if (segment_length_of(pass, axes) == 1) return rows * Index{sizeof(Segment<double, 1>)};
  return rows * ceil_div(pass.reach.size(axes - 1) + group_size, segment_length) *
         Index{sizeof(Segment<double, segment_length>)};
}

}  // namespace

std::vector<Cascade::Stage> Cascade::stages_of(const Chain& chain) const {
  const int last = input_.ndim - 1;
  std::vector<Stage> stages;
  Reach fused;
  for (size_t i = 0; i < chain.passes.size(); ++i) {
    const Pass& pass = chain.passes[i];
    if (recipe_.chains.size() == 1 && is_long_line(pass, recipe_.join, input_)) {
      stages.push_back({i, i + 1, false, true});
      continue;
    }
    const Index partials = partials_of(pass, input_.ndim, recipe_.sum);
    // In a shared kernel, the earlier passes are computed again for each row that a thread reads, so they must be
    // cheap.
    const Index rows = fused.volume() / fused.size(last);
    const bool cheap_before = rows == 1 ? fused.size(last) <= 33 : fused.volume() <= 25 && rows <= 5;
    if (!stages.empty() && stages.back().unrolled && cheap_before && partials * group_size <= most_fused_partials) {
      stages.back().end = i + 1;
      fused = fused + pass.reach;
      continue;
    }
    const bool unrolled = pass.reach.volume() <= Index{most_unrolled_taps} &&
                          pass.reach.size(last) <= most_unrolled_columns && partials <= most_partials;
    stages.push_back({i, i + 1, unrolled});
    fused = pass.reach;
  }
  return stages;
}

std::vector<std::vector<WindowKernel>> Cascade::write_kernels() const {
  const DType result = picks(recipe_.join) ? input_.dtype : input_.real_dtype;
  const DType sum = register_type_of(recipe_.sum);
  std::vector<std::vector<WindowKernel>> kernels;
  for (const Chain& chain : recipe_.chains) {
    kernels.emplace_back();
    for (const Stage& stage : stages_of(chain)) {
      const std::span<const Pass> passes = std::span(chain.passes).subspan(stage.first, stage.end - stage.first);
      const bool ends = stage.end == chain.passes.size();
      WindowShape shape{input_.ndim, stage.first == 0 ? input_.dtype : recipe_.sum, sum,
                        ends && &chain == &recipe_.chains.back() ? result : recipe_.sum,
                        stage.first == 0 ? chain.reading : Reading::whole};
      for (const Pass& pass : passes) shape.reach = shape.reach + pass.reach;
      const Index partials = stage.unrolled ? partials_of(passes.back(), input_.ndim, sum) : 0;
      while (shape.width > 1 && partials * shape.width > most_fused_partials) shape.width /= 2;
      // A wider thread converts each small integer fewer times.
      if (stage.unrolled && partials == 0 && bytes_of(shape.input) < 4 && shape.reach.size(input_.ndim - 1) > 17)
        shape.width *= 2;
      shape.slide_axis = stage.unrolled ? slide_axis_of(passes.back(), input_.ndim) : -1;
      shape.registers = static_cast<int>(
          partials * shape.width + std::min(shape.reach.size(input_.ndim - 1), 17) * ceil_div(bytes_of(sum), 4) + 40);
      shape.parameters = stage.unrolled ? joined("Values<", sum, ", ", distinct_weights(passes).size() + 1, ">")
                                        : joined("Table<", sum, ", ", segment_length_of(passes[0], input_.ndim), ">");

      WindowKernel& kernel = kernels.back().emplace_back(shape);
      if (stage.is_line) continue;
      PassWriter writer(kernel, recipe_.join, passes);
      if (!stage.unrolled) {
        kernel.statement(joined("const auto sums = join_segments<", spelled("Join", recipe_.join), ", ",
                                spelled("Reading", shape.reading),
                                ", vector_in>(in, parameters.segments, parameters.count);"));
      }
      const Ending ending = ends ? chain.ending : Ending::plain;
      std::vector<std::string> values;
      values.reserve(shape.width);
      for (int column = 0; column < shape.width; ++column) {
        values.push_back(joined("end_chain<", spelled("Ending", ending), ", Sum>(",
                                stage.unrolled ? writer.result(column) : joined("sums.at[", column, "]"), ", ",
                                ending >= Ending::magnitude ? kernel.earlier(column) : "0", ", parameters.at[0])"));
      }
      kernel.store(values);
    }
  }
  return kernels;
}

void Cascade::declare(Signature& signature) {
  // Beyond these limits, the window's own kernel is bound by arithmetic, and gains nothing from sharing its loads.
  constexpr Index most_taps = 27;
  constexpr int longest_reach = 4;
  const Reach window = reach();
  window.declare(signature);
  Index taps = 0;
  for (const Chain& chain : recipe_.chains) {
    if (chain.reading != Reading::whole) return;
    for (const Pass& pass : chain.passes) taps += std::ssize(pass.taps);
  }
  if (taps > most_taps || std::max(std::ranges::max(window.before), std::ranges::max(window.after)) > longest_reach)
    return;
  const DType sum = register_type_of(recipe_.sum);
  const std::string how = joined("<", spelled("Join", recipe_.join), ", ", sum, ">");
  auto [stencil, input] = begin_stencil(input_.dtype, sum);
  int result = input;
  for (const Chain& chain : recipe_.chains) {
    int term = input;
    for (const Pass& pass : chain.passes) {
      const int from = term;
      if (pass.taps.empty()) term = stencil.add(sum, "0", {});
      for (const Tap& tap : pass.taps) {
        const std::string weight = literal(sum, tap.weight);
        term = &tap == pass.taps.data()
                   ? stencil.add(sum, joined("join_first", how, "($0, ", weight, ")"), {{from, tap.offset}})
                   : stencil.add(sum, joined("join", how, "($0, $1, ", weight, ")"), {{term}, {from, tap.offset}});
      }
    }
    const bool takes_earlier = chain.ending >= Ending::magnitude;
    result = stencil.add(sum,
                         joined("end_chain<", spelled("Ending", chain.ending), ", ", sum, ">($0, ",
                                takes_earlier ? "$1" : "0", ", ", literal(sum, recipe_.divisor), ")"),
                         {{term}, {takes_earlier ? result : term}});
  }
  stencil_ = std::move(stencil);
  unstable(signature).stencil = &stencil_;
}

Index Cascade::gpu_workspace_bytes(const Index* shape) const {
  Index table = 0;
  Index between = 0;
  Index buffers = 0;
  for (const Chain& chain : recipe_.chains) {
    const std::vector<Stage> stages = stages_of(chain);
    for (const Stage& stage : stages)
      table = std::max(table, stage.unrolled ? 0 : table_bytes(chain.passes[stage.first], input_.ndim));
    between = std::max(between, Workspace::bytes_for(shape, input_.ndim, chain.reach(stages[0].end), recipe_.sum));
    buffers = std::max(buffers, std::min<Index>(std::ssize(stages) - 1, 2));
  }
  return Workspace::bytes_for(table) + (buffers + (recipe_.chains.size() > 1 ? 1 : 0)) * between;
}

void Cascade::run_cuda(const Call& call) const {
  const std::vector<std::vector<WindowKernel>>& kernels = kernels_.get([&] { return write_kernels(); });
  const Block& output = call.output();
  Workspace workspace(call);
  const Block earlier = recipe_.chains.size() > 1 ? workspace.take(output, recipe_.sum) : output;
  for (size_t number = 0; number < kernels.size(); ++number) {
    const Chain& chain = recipe_.chains[number];
    const std::vector<Stage> stages = stages_of(chain);
    // Stages write to two buffers in turn, and the table lies after those in use.
    std::array places{workspace, workspace, workspace};
    for (size_t i = 1; i < places.size(); ++i) {
      places.at(i) = places.at(i - 1);
      if (i < stages.size()) places.at(i).take(grown(output, chain.reach(stages[0].end)), recipe_.sum);
    }
    Block from = call.input();
    for (size_t i = 0; i < stages.size(); ++i) {
      const Stage& stage = stages[i];
      const WindowKernel& kernel = kernels[number][i];
      const Block result = number + 1 == kernels.size() ? output : earlier;
      const Block to = i + 1 == stages.size()
                           ? result
                           : Workspace(places.at(i % 2)).take(grown(output, chain.reach(stage.end)), recipe_.sum);
      from = at_box_of(from, to);
      if (stage.is_line) {
        const Ending ending = i + 1 == stages.size() ? chain.ending : Ending::plain;
        run_long_line(call, chain.passes[stage.first], recipe_, ending, std::exchange(from, to), to, places[2].take(0));
        continue;
      }
      with_type(kernel.shape().sum, [&](auto zero) {
        using Sum = Either<(sizeof(zero) < 4), int32_t, decltype(zero)>;
        if (stage.unrolled) {
          std::vector<Sum> values{static_cast<Sum>(recipe_.divisor)};
          for (const double weight :
               distinct_weights(std::span(chain.passes).subspan(stage.first, stage.end - stage.first))) {
            values.push_back(static_cast<Sum>(weight));
          }
          return kernel.launch(call, from, to, values.data(), &earlier);
        }
        const Pass& pass = chain.passes[stage.first];
        const auto launch = [&](const auto& table) { kernel.launch(call, from, to, &table, &earlier); };
        if (segment_length_of(pass, input_.ndim) == 1)
          return launch(upload_table<Sum, 1>(call, pass, from, places[2].take(0), recipe_.divisor));
        launch(upload_table<Sum, segment_length>(call, pass, from, places[2].take(0), recipe_.divisor));
      });
      from = to;
    }
  }
}

}  // namespace slabflow
