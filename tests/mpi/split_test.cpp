// Random jobs give the same bits split, streamed, stopped and resumed as whole. SLABFLOW_SEEDS asks for more of them,
// and SLABFLOW_FIRST_SEED for others.
#include "core/base/text.hpp"
#include "tests/support/jobs.hpp"

namespace slabflow::test {
namespace {

class Splits : public BackendTest {
 protected:
  /// The split run takes the least memory, from that of `limits` on in doublings, with which it is not refused.
  static void expect_the_same_bits(const Arrays& inputs, const std::string& steps, Limits limits) {
    const Arrays whole = run(inputs, steps, {.alone = true});
    Arrays split;
    for (bool fits = false; !fits; limits.memory *= 2) {
      try {
        split = run(inputs, steps, limits);
        fits = true;
      } catch (const AgreedError& error) {
        ASSERT_THAT(error.what(), testing::HasSubstr("too little for one block"));
      }
    }
    // After stops, only rank 0 is sure to have seen the end. The others must stay for the next job.
    for (const auto& [name, expected] : Communicator(MPI_COMM_WORLD).rank() == 0 ? whole : Arrays{})
      EXPECT_EQ(split.at(name), expected) << name << " in " << limits.memory / 2;
  }
};
SLABFLOW_ON_BOTH_BACKENDS(Splits);

/// Steps that each make an array of the inputs' shape from earlier ones. They stand inside a loop of one round or
/// more, or all in the open, so that both unsaved and saved steps are tried.
class RandomJob {
 public:
  explicit RandomJob(unsigned seed) : random_(seed) {
    const int axes = one_of<int>({1, 2, 2, 3, 3, 4});
    const Index longest = std::array{9000, 140, 32, 12}.at(axes - 1);
    // Reductions take a long first axis in layers.
    if (axes == 2 && below(3) == 0) shape_.push_back(192 + below(200));
    while (shape_.size() < axes) shape_.push_back(1 + below(one_of<Index>({3, longest, longest})));
    for (const std::string name : {"a", "b"}) {
      Numbers elements = normal_numbers(shape_.product(), static_cast<unsigned>(random_()));
      for (double& x : elements) x = 20 + 9 * x;
      inputs[name] = array_of_type(one_of({SLABFLOW_UINT16, SLABFLOW_FLOAT32, SLABFLOW_FLOAT32, SLABFLOW_FLOAT64}),
                                   shape_, elements);
      arrays_.push_back(name);
    }
    is_looped_ = below(2) == 0;
    if (is_looped_) arrays_.emplace_back("u");
    for (Index count = 1 + below(6); count > 0; --count) add_array();
    if (is_looped_) {
      steps =
          fmt::format("loop: {{op: iterate, state: {{u: a * 1.0}}, times: {}, next: {{u: {}}}, steps: {{\n  {}}}}}\n",
                      1 + below(3), arrays_.back(), fmt::join(lines_, ",\n  "));
      arrays_ = {"loop.u"};
      lines_.clear();
    }
    add_ending();
    steps += fmt::to_string(fmt::join(lines_, "\n"));
    limits = {Index{64} << (10 + below(7)), 1 + static_cast<int>(below(3))};
  }

  Arrays inputs;
  std::string steps;
  Limits limits;

 private:
  Index below(Index count) { return static_cast<Index>(random_() % count); }
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[below(std::ssize(choices))];
  }
  std::string any_array() { return below(2) == 0 ? arrays_.back() : arrays_[below(std::ssize(arrays_))]; }

  std::string per_axis(std::initializer_list<const char*> choices) {
    std::vector<const char*> chosen(shape_.size());
    for (const char*& choice : chosen) choice = one_of(choices);
    return fmt::format("[{}]", fmt::join(chosen, ", "));
  }

  std::string add(const std::string& definition) {
    std::string name = fmt::format("s{}", names_++);
    lines_.push_back(name + ": " + definition);
    return name;
  }

  std::string add_operation(const std::string& op, const std::string& options) {
    return add("{op: " + op + ", input: " + any_array() + ", " + options + "}");
  }

  std::string add_filter() {
    const std::string modes =
        "mode: " + per_axis({"reflect", "mirror", "nearest", "wrap", "wrap", "constant", "keep", "[constant, mirror]"});
    const Index kind = below(4);
    if (kind == 0) return add_operation("gaussian_filter", modes + ", sigma: " + per_axis({"0", "0.5", "1"}));
    if (kind == 1)
      return add_operation(one_of({"laplace", "sobel"}),
                           one_of({"mode: wrap", "mode: mirror", "mode: constant, cval: mean(a)"}));
    return add_operation(one_of({"mean_filter", "mean_filter", "median_filter", "maximum_filter"}),
                         modes + ", size: " + per_axis({"1", "2", "3", "3"}));
  }

  /// Something that broadcasts with the arrays.
  std::string add_smaller() {
    const Index axis = below(shape_.size());
    if (below(2) == 0)
      return add_operation(one_of({"mean", "max", "std", "median"}), fmt::format("axes: [{}], keepdims: true", axis));
    std::string selection;
    for (Index before = 0; before < axis; ++before) selection += ":, ";
    return add_operation("select", "select: '" + selection + one_of({"-1:'", ":1'"}));
  }

  /// Moves the elements about, perhaps with a filter in between, and ends in the shape that it began with.
  std::string add_shuffle() {
    const auto then = [&](std::string input, const std::string& op, const std::string& options) {
      if (below(2) == 0)
        input = add("{op: maximum_filter, size: 2, mode: " + one_of<std::string>({"wrap", "mirror"}) +
                    ", input: " + input + "}");
      return add("{op: " + op + ", input: " + input + ", " + options + "}");
    };
    std::vector<std::string> inner;
    for (const Index length : shape_) inner.push_back(fmt::format("1:{}", length + 1));
    switch (below(12)) {
      case 9: {
        const Index axis = below(shape_.size());
        const std::string indices = fmt::format("i{}", names_++);
        Numbers positions(shape_[axis]);
        for (double& position : positions) position = static_cast<double>(below(2 * shape_[axis]) - shape_[axis]);
        inputs[indices] = array_of_type(SLABFLOW_INT32, {shape_[axis]}, positions);
        return add_operation("take", fmt::format("axis: {}, indices: {}", axis, indices));
      }
      case 10:
        return add(any_array() + " + " +
                   then(add_operation("percentile", "q: [10, 90], axes: [0], keepdims: true"), "argmax", "axis: 0") +
                   ".index");
      case 0: return then(add_operation("transpose", "dtype: float64"), "transpose", "dtype: float32");
      case 1: return add_operation("flip", fmt::format("axes: {}", below(shape_.size())));
      case 2: return add_operation("roll", "shift: " + per_axis({"0", "1", "-7"}));
      case 3:
        return then(add_operation("reshape", "shape: [-1]"), "reshape",
                    fmt::format("shape: [{}]", fmt::join(shape_, ", ")));
      case 4:
        return then(add("{op: concatenate, input: [" + any_array() + ", " + any_array() + "]}"), "select",
                    "select: '::-2'");
      case 5:
        return then(add("{op: stack, axis: -1, input: [" + any_array() + ", " + any_array() + "]}"), "max",
                    "axes: [-1]");
      case 6:
      case 7: return add_operation(one_of({"sort", "cumsum"}), fmt::format("axis: {}", below(shape_.size())));
      default:
        return then(
            add_operation("pad", "width: 2, mode: " + per_axis({"reflect", "mirror", "nearest", "wrap", "constant"})),
            "select", fmt::format("select: '{}'", fmt::join(inner, ", ")));
    }
  }

  std::string add_transform() {
    // Splines pad each axis by up to 62 elements, which would make a tiny array of many axes a large one.
    const std::string order = fmt::format("order: {}, ", one_of({0, 1, shape_.size() < 3 ? 3 : 1}));
    const std::string modes = "mode: " + per_axis({"reflect", "mirror", "nearest", "wrap", "constant"});
    const std::string axes = one_of({"axes: all", "axes: [0]", "axes: [-1]"});
    switch (below(shape_.size() == 3 ? 8 : shape_.size() > 1 ? 6 : 5)) {
      case 0: return add("abs(" + add_operation(one_of({"fft", "ifft"}), axes) + ")");
      case 1:
        return add(
            fmt::format("{{op: irfft, length: {}, input: {}}}", shape_.back(), add_operation("rfft", "axes: all")));
      case 2: return add_operation("shift", order + modes + ", shift: " + per_axis({"0", "0.5", "-3.25"}));
      case 3: return add_operation("affine_transform", order + modes + ", matrix: " + per_axis({"1", "0.7", "-2"}));
      case 4:
        return below(2) == 0 ? add_operation("convolve", modes + ", method: fft, weights: [1, -2, 5, 3]")
                             : add_operation("richardson_lucy", "iterations: 2, psf: [0.25, 0.5, 0.25]");
      case 5: return add_operation("rotate", order + modes + ", angle: 35, axes: [0, -1]");
      case 6:
        return below(2) == 0
                   ? add_operation("tomo.remove_stripes", "size: 3")
                   : add_operation("tomo.paganin", "pixel_size: 1e-6, distance: 0.01, energy: 20, delta_beta: 9");
      default:
        return add(any_array() + " + " +
                   add("{op: max, axes: [1], input: " + add_operation("tomo.fbp", "filter: hann") + "}"));
    }
  }

  std::string add_objects() {
    const std::string values = any_array();
    const std::string mask = add(fmt::format("{0} > mean({0})", values));
    const auto of_mask = [&](const std::string& op, const std::string& options) {
      return add("{op: " + op + ", input: " + mask + options + "}");
    };
    const auto labels = [&] {
      return of_mask("label", fmt::format(", connectivity: {}, wrap: {}", 1 + below(shape_.size()),
                                          per_axis({"true", "false"}))) +
             ".labels";
    };
    const auto plus = [&](const std::string& other) { return add(values + " + " + other); };
    switch (below(8)) {
      case 0: return plus(labels());
      case 1: return plus(of_mask(one_of({"fill_holes", "clear_border"}), ""));
      case 2: return plus(of_mask("remove_small_objects", ", min_size: 3"));
      case 3: return plus("minimum(" + of_mask(one_of({"distance_transform", "local_thickness"}), "") + ", 99)");
      case 4: return add_operation(one_of({"opening", "closing", "top_hat"}), "size: " + per_axis({"1", "2", "3"}));
      case 5: return plus(add_operation("watershed", "markers: " + labels()));
      case 6: {
        const std::string table = add("{op: regionprops, input: " + labels() + ", intensity: " + values + "}");
        return plus("sum(" + table + ".centroid) / 99 + sum(" + table + ".mean) / 99");
      }
      default:
        return plus("max(" +
                    add_operation(one_of({"sum", "mean", "max", "std", "median"}), "by: " + mask + " + 0, groups: 2") +
                    ")");
    }
  }

  void add_array() {
    const Index kind = below(is_looped_ ? 15 : 19);
    const std::string first = any_array();
    const std::string second = any_array();
    if (kind < 4) {
      arrays_.push_back(add_filter());
    } else if (kind < 6) {
      arrays_.push_back(add(fmt::format(
          fmt::runtime(one_of({"{} * 0.5 + {}", "{} - mean({})", "sqrt(abs({} - {})) + index(-1)"})), first, second)));
    } else if (kind < 8) {
      arrays_.push_back(add("{op: add, input: [" + first + ", " + add_smaller() + "]}"));
    } else if (kind >= 13) {
      arrays_.push_back(kind < 16 ? add_transform() : add_objects());
    } else if (kind >= 10) {
      arrays_.push_back(add_shuffle());
    } else if (kind == 8 && shape_.size() <= 3) {
      arrays_.push_back(add(add_operation("refine", "root: 4, tolerance: std(" + first + ")") + ".image + 1"));
    } else {
      arrays_.push_back(add("{op: add, input: [" + first + ", " + second + "]}"));
    }
  }

  void add_ending() {
    add("{op: dot, input: [" + any_array() + ", b]}");
    const Index kind = below(4);
    for (Index factor = 2; kind == 0 && factor < 7; factor += 2)
      add(fmt::format("{{op: bin, input: {}, factor: {}}}", factor == 2 ? any_array() : "b",
                      std::min(factor, std::ranges::min(shape_))));
    if (kind == 1 && shape_.size() <= 3) add("sum(" + add_operation("find_peaks", "threshold: 20") + ".position)");
    if (kind == 2) add("{op: mean_filter, size: 3, input: " + add_operation("select", "select: '1::2'") + "}");
    if (kind != 3) return;
    inputs["key"] = array({shape_[0]}, normal_numbers(shape_[0], 1));
    add("{op: mean_filter, size: 3, mode: wrap, input: " + add_operation("take", "where: key > 0") + "}");
  }

  std::mt19937_64 random_;
  Coords shape_;
  std::vector<std::string> arrays_;
  std::vector<std::string> lines_;
  int names_ = 0;
  bool is_looped_ = false;
};

TEST_P(Splits, NeverChangeABit) {
  const auto seeds =
      static_cast<unsigned>(std::stoi(environment("SLABFLOW_SEEDS").value_or(GetParam() == "cpu" ? "100" : "20")));
  const auto first = static_cast<unsigned>(std::stoi(environment("SLABFLOW_FIRST_SEED").value_or("0")));
  for (unsigned seed = first; seed < first + seeds; ++seed) {
    RandomJob job(seed);
    SCOPED_TRACE(fmt::format("seed {}, shape {}:\n{}", seed, describe(job.inputs.at("a").shape()), job.steps));
    job.limits.stop_seed = seed % 2 * seed;
    expect_the_same_bits(job.inputs, job.steps, job.limits);
  }
}

/// On 3 ranks, the result of each take is so short that the plan after it could move it into the blocks' memory.
TEST_P(Splits, AShortTakeLeavesRoomForTheBlocksOfTheNextPlan) {
  const auto inputs = [](DType dtype, const Coords& shape) {
    Numbers elements = normal_numbers(shape.product(), 2);
    for (double& x : elements) x = 20 + 9 * x;
    return Arrays{{"a", array_of_type(dtype, shape, elements)},
                  {"b", array_of_type(SLABFLOW_FLOAT32, shape, elements)},
                  {"key", array({shape[0]}, normal_numbers(shape[0], 1))}};
  };
  const std::string ending = R"(
energy: {op: dot, input: [loop.u, b]}
kept: {op: take, input: loop.u, where: key > 0}
smooth: {op: mean_filter, size: 3, mode: wrap, input: kept})";
  const std::string with_windows = R"(loop: {op: iterate, state: {u: a * 1.0}, times: 1, next: {u: shifted}, steps: {
  edges: {op: sobel, input: u, mode: mirror},
  middle: {op: median, input: edges, axes: [2], keepdims: true},
  raised: {op: add, input: [edges, middle]},
  boxed: {op: mean_filter, input: raised, mode: [reflect, nearest, keep], size: [1, 3, 1]},
  top: {op: maximum_filter, input: boxed, mode: keep, size: [2, 2, 1]},
  clean: {op: median_filter, input: top, mode: [mirror, mirror, reflect], size: [1, 3, 1]},
  frame: {op: mean, input: clean, axes: [0], keepdims: true},
  shifted: {op: add, input: [a, frame]}}})";
  const std::string with_a_fold = R"(loop: {op: iterate, state: {u: a * 1.0}, times: 1, next: {u: raised}, steps: {
  spread: {op: std, input: u, axes: [3], keepdims: true},
  raised: {op: add, input: [b, spread]}}})";
  expect_the_same_bits(inputs(SLABFLOW_UINT16, {23, 13, 30}), with_windows + ending, {64 << 10, 1});
  expect_the_same_bits(inputs(SLABFLOW_FLOAT32, {11, 11, 12, 12}), with_a_fold + ending, {64 << 10, 2});
}

}  // namespace
}  // namespace slabflow::test
