// A window operation: how far, on average, an element is from its neighbours along each axis.
#include <slabflow/kernel.hpp>

using namespace slabflow;

struct MeanDistance {
  Elements<const float> in;
  Elements<float> out;
  int radius;

  SLABFLOW_INLINE void operator()(const Position& at) const {
    float sum = 0;
    for (int axis = 0; axis < at.ndim(); ++axis) {
      for (int step = -radius; step <= radius; ++step) sum += fabsf(in[at.moved(axis, step)] - in[at]);
    }
    out[at] = sum / static_cast<float>(2 * radius * at.ndim());
  }
};

class Roughness {
 public:
  static Schema schema() {
    return {.name = "roughness",
            .help = "The mean distance of an element from its neighbours along each axis.",
            .result_help = "float32.",
            .pattern = SLABFLOW_WINDOW,
            .options = {{.name = "radius",
                         .kind = SLABFLOW_OPTION_INTEGER,
                         .default_text = "1",
                         .minimum = 1,
                         .maximum = 100,
                         .help = "Neighbours on each side."}}};
  }

  Roughness(const Request& request, Signature& signature) : radius_(static_cast<int>(request.integer("radius"))) {
    if (request.input().dtype != SLABFLOW_FLOAT32) throw std::invalid_argument("give its input dtype: float32");
    for (int axis = 0; axis < request.input().ndim; ++axis) signature.reach(axis, radius_, radius_);
    signature.result(SLABFLOW_FLOAT32);
    signature->replayable = 1;
  }

  void run_cpu(const Call& call) const { for_each_on_cpu(call, kernel(call)); }
#ifdef __CUDACC__
  void run_cuda(const Call& call) const { for_each_on_gpu(call, kernel(call)); }
#endif

 private:
  MeanDistance kernel(const Call& call) const {
    return {Elements<const float>(call.input()), Elements<float>(call.output()), radius_};
  }

  int radius_;
};

const slabflow_plugin* slabflow_plugin_entry() { return make_plugin<Roughness>("texture"); }
