// A window operation with two inputs and two results: the mean of the valid neighbours, and how many there are.
#include <slabflow/kernel.hpp>

using namespace slabflow;

struct ValidNeighbours {
  Elements<const float> values;
  Elements<const bool> valid;
  Elements<float> out;
  int radius;
  bool counts;

  SLABFLOW_INLINE void operator()(const Position& at) const {
    float sum = 0;
    float count = 0;
    for (int down = -radius; down <= radius; ++down) {
      for (int across = -radius; across <= radius; ++across) {
        const Position neighbour = at.moved(at.ndim() - 2, down).moved(at.ndim() - 1, across);
        if (!valid[neighbour]) continue;
        sum += values[neighbour];
        count += 1;
      }
    }
    out[at] = counts ? count : sum / count;
  }
};

class MaskedMean {
 public:
  static Schema schema() {
    return {.name = "mean",
            .help = "The mean over a square in the last two axes, of the elements where the second input is true.",
            .result_help = "mean, which is NaN where none is valid, and count; both float32.",
            .pattern = SLABFLOW_WINDOW,
            .min_inputs = 2,
            .max_inputs = 2,
            .options = {{.name = "radius",
                         .kind = SLABFLOW_OPTION_INTEGER,
                         .default_text = "1",
                         .minimum = 1,
                         .maximum = 100,
                         .help = "Neighbours on each side."}}};
  }

  MaskedMean(const Request& request, Signature& signature) : radius_(static_cast<int>(request.integer("radius"))) {
    const int axes = request.input(0).ndim;
    if (axes < 2 || request.input(0).dtype != SLABFLOW_FLOAT32 || request.input(1).dtype != SLABFLOW_BOOL)
      throw std::invalid_argument("its inputs are float32 values and a bool mask, with two axes or more");
    for (int axis = axes - 2; axis < axes; ++axis) signature.reach(axis, radius_, radius_);
    signature.result(SLABFLOW_FLOAT32, "mean");
    signature.result(SLABFLOW_FLOAT32, "count");
  }

  void run_cpu(const Call& call) const { for_each_on_cpu(call, kernel(call)); }
#ifdef __CUDACC__
  void run_cuda(const Call& call) const { for_each_on_gpu(call, kernel(call)); }
#endif

 private:
  ValidNeighbours kernel(const Call& call) const {
    return {Elements<const float>(call.input(0)), Elements<const bool>(call.input(1)), Elements<float>(call.output()),
            radius_, call->result == 1};
  }

  int radius_;
};

const slabflow_plugin* slabflow_plugin_entry() { return make_plugin<MaskedMean>("masked"); }
