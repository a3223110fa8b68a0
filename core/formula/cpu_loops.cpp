#include "core/formula/cpu_loops.hpp"

#include "core/formula/element_math.hpp"
#include "slabflow/private/rows.cuh"
#include "slabflow/private/simd.hpp"

namespace slabflow::formula {
namespace {

template <class T>
using Computed = Either<is_same<T, uint32_t>, int64_t, Either<(sizeof(T) < 4), int32_t, T>>;

template <class Function, class... Arguments, size_t... Positions>
void apply(void* result, const void* const* arguments, int count, std::index_sequence<Positions...> /*positions*/) {
  auto* out = static_cast<decltype(Function{}(Arguments{}...))*>(result);
  [=](const Arguments*... in) {
    vectorized([=] {
    // The result is apart from the arguments.
#pragma omp simd
      for (int i = 0; i < count; ++i) out[i] = Function{}(in[i]...);
    });
  }(static_cast<const Arguments*>(arguments[Positions])...);
}

/// The loop of a function object that has no state.
template <class... Arguments, class Function>
Loop loop(Function /*function*/) {
  return [](void* result, const void* const* arguments, int count) {
    apply<Function, Arguments...>(result, arguments, count, std::index_sequence_for<Arguments...>{});
  };
}

/// Like loop(), but for reals it works in whole vectors. Their sums and products are so cheap that a row's last
/// elements would otherwise cost as much as the rest.
template <class T, class Function>
Loop cheap_loop(Function function) {
  if constexpr (!is_float<T>) {
    return loop<T, T>(function);
  } else {
    return [](void* result, const void* const* arguments, int count) {
      with_vector_bytes([=, out = static_cast<T*>(result), a = static_cast<const T*>(arguments[0]),
                         b = static_cast<const T*>(arguments[1])]<long Bytes>() {
        fill_in_whole_vectors<Bytes>(out, count, [=](long i) { return Function{}(a[i], b[i]); });
      });
    };
  }
}

template <class T>
void add_products(void* result, const void* const* arguments, int count) {
  with_vector_bytes([=, out = static_cast<T*>(result), a = static_cast<const T*>(arguments[0]),
                     b = static_cast<const T*>(arguments[1]), c = static_cast<const T*>(arguments[2])]<long Bytes>() {
    fill_in_whole_vectors<Bytes>(out, count, [=](long i) { return math::add(math::multiply(a[i], b[i]), c[i]); });
  });
}

template <class From>
Loop conversion_loop(DType to) {
  return with_type(to, [](auto zero) {
    using To = decltype(zero);
    return loop<From>([](From a) { return static_cast<Computed<To>>(convert<To>(a)); });  // NOLINT(*-signed-char-*)
  });
}

template <class T>
Loop real_loop(Op op) {
  switch (op) {
    case Op::divide: return loop<T, T>([](T a, T b) { return math::divide(a, b); });
    case Op::power: return loop<T, T>([](T a, T b) { return math::power(a, b); });
    case Op::sqrt: return loop<T>([](T a) { return std::sqrt(a); });
    case Op::floor: return loop<T>([](T a) { return std::floor(a); });
    case Op::ceil: return loop<T>([](T a) { return std::ceil(a); });
    case Op::trunc: return loop<T>([](T a) { return std::trunc(a); });
    case Op::rint: return loop<T>([](T a) { return std::rint(a); });
    default: return transcendental_loop(op, dtype_of<T>);
  }
}

template <class T>
Loop uniform_type_loop(const Instruction& instruction) {
  switch (instruction.op) {
    case Op::convert: return conversion_loop<T>(instruction.dtype);
    case Op::add: return cheap_loop<T>([](T a, T b) { return math::add(a, b); });
    case Op::subtract: return cheap_loop<T>([](T a, T b) { return math::subtract(a, b); });
    case Op::multiply: return cheap_loop<T>([](T a, T b) { return math::multiply(a, b); });
    case Op::floor_divide: return loop<T, T>([](T a, T b) { return math::floor_divide(a, b); });
    case Op::modulo: return loop<T, T>([](T a, T b) { return math::modulo(a, b); });
    case Op::negate: return loop<T>([](T a) { return math::negate(a); });
    case Op::absolute: return loop<T>([](T a) { return math::absolute(a); });
    case Op::lesser: return loop<T, T>([](T a, T b) { return lesser(a, b); });
    case Op::greater: return loop<T, T>([](T a, T b) { return greater(a, b); });
    case Op::where: return loop<int32_t, T, T>([](int32_t c, T a, T b) { return math::where(c, a, b); });
    case Op::less: return loop<T, T>([](T a, T b) { return math::less(a, b); });
    case Op::less_equal: return loop<T, T>([](T a, T b) { return math::less_equal(a, b); });
    case Op::equal: return loop<T, T>([](T a, T b) { return math::equal(a, b); });
    case Op::not_equal: return loop<T, T>([](T a, T b) { return math::not_equal(a, b); });
    default:
      if constexpr (is_float<T>) return real_loop<T>(instruction.op);
      throw std::logic_error("a real function was applied to integers");
  }
}

template <class T>
Loop complex_loop(Op op) {
  if (op == Op::make_complex) return loop<T, T>([](T a, T b) { return math::make_complex(a, b); });
  if (op == Op::real_part) return loop<Complex<T>>([](const Complex<T>& z) { return z.real; });
  return loop<Complex<T>>([](const Complex<T>& z) { return z.imag; });
}

/// Complex elements are held as they are stored.
void move_complex(DType dtype, const void* from, Index from_step, void* to, Index to_step, int count) {
  with_word(dtype, [&](auto zero) {
    using Word = decltype(zero);
    for (int i = 0; i < count; ++i) static_cast<Word*>(to)[i * to_step] = static_cast<const Word*>(from)[i * from_step];
  });
}

template <class A, class B>
Loop mixed_division_loop(Op op) {
  if (op == Op::modulo) return loop<A, B>([](A a, B b) { return math::modulo(a, b); });
  return loop<A, B>([](A a, B b) { return math::floor_divide(a, b); });
}

template <class A, class B>
Loop order_loop() {
  return loop<A, B>([](A a, B b) { return math::order(a, b); });
}

}  // namespace

Loop loop_for(const Program& program, const Instruction& instruction) {
  const Op op = instruction.op;
  const DType first = program.code[instruction.arguments.front()].type();
  const DType last = program.code[instruction.arguments.back()].type();
  if (is_complex(first) || op == Op::make_complex)
    return part_type_of(first) == SLABFLOW_FLOAT32 ? complex_loop<float>(op) : complex_loop<double>(op);
  if (op == Op::wrap_to_signed) return loop<uint64_t>([](uint64_t a) { return math::wrap_to_signed(a); });
  if (op == Op::uniform_random) {
    return loop<int64_t, int64_t>([](int64_t seed, int64_t index) { return math::uniform_random(seed, index); });
  }
  if (op == Op::order) {
    if (last == SLABFLOW_UINT64) return order_loop<int64_t, uint64_t>();
    return first == SLABFLOW_INT64 ? order_loop<int64_t, double>() : order_loop<uint64_t, double>();
  }
  if (first != last && op != Op::where) {
    return first == SLABFLOW_INT64 ? mixed_division_loop<int64_t, uint64_t>(op)
                                   : mixed_division_loop<uint64_t, int64_t>(op);
  }
  return with_type(last, [&](auto zero) { return uniform_type_loop<Computed<decltype(zero)>>(instruction); });
}

Loop product_sum_loop(DType type) { return type == SLABFLOW_FLOAT32 ? add_products<float> : add_products<double>; }

void load_elements(DType dtype, const void* from, Index step, void* to, int count) {
  if (is_complex(dtype)) return move_complex(dtype, from, step, to, 1, count);
  with_type(dtype, [&](auto zero) {
    using T = Stored<decltype(zero)>;
    const auto* in = static_cast<const T*>(from);
    auto* out = static_cast<Computed<T>*>(to);
    vectorized([=] {
      if (step == 1) {
        std::copy_n(in, count, out);
      } else if (step == 0) {
        std::fill_n(out, count, in[0]);
      } else {
        for (int i = 0; i < count; ++i) out[i] = in[i * step];  // NOLINT(bugprone-signed-char-misuse)
      }
    });
  });
}

void store_elements(DType dtype, const void* from, void* to, Index step, int count) {
  if (is_complex(dtype)) return move_complex(dtype, from, 1, to, step, count);
  with_type(dtype, [&](auto zero) {
    using T = Stored<decltype(zero)>;
    const auto* in = static_cast<const Computed<T>*>(from);
    auto* out = static_cast<T*>(to);
    vectorized([=] {
      if (step == 1) {
        for (int i = 0; i < count; ++i) out[i] = static_cast<T>(in[i]);
      } else {
        for (int i = 0; i < count; ++i) out[i * step] = static_cast<T>(in[i]);
      }
    });
  });
}

}  // namespace slabflow::formula
