// A pointwise operation that adds one number at even flat indices of the whole array, and another at odd ones.
// On the GPU, a parent kernel decides how many child grids that takes.
#include <slabflow/kernel.hpp>

using namespace slabflow;

namespace {

/// Integers stop at the limits of their type.
template <class T>
SLABFLOW_INLINE T plus(T value, double offset) {
  if constexpr (is_float<T>) {
    return value + static_cast<T>(offset);
  } else {
    const __int128_t sum = __int128_t{value} + static_cast<int64_t>(offset);
    return sum < lowest<T> ? lowest<T> : (sum > highest<T> ? highest<T> : static_cast<T>(sum));
  }
}

template <class T>
struct Work {
  Positions positions;
  Elements<const T> in;
  Elements<T> out;
  double even;
  double odd;

  SLABFLOW_INLINE int parity(const Position& at) const { return static_cast<int>(positions.flat(at) & 1); }
};

#ifdef __CUDACC__

constexpr int both_parities = -1;

template <class T>
__global__ void child(const Work<T> work, int parity, double offset) {
  const uint32_t number = blockIdx.x * blockDim.x + threadIdx.x;
  if (number >= work.positions.count()) return;
  const Position at = work.positions[number];
  if (parity == both_parities || parity == work.parity(at)) work.out[at] = plus(work.in[at], offset);
}

/// It has one thread. Its stream goes on only when its children have ended too.
template <class T>
__global__ void parent(const Work<T> work, cudaError_t* status) {
  constexpr uint32_t threads = 256;
  const uint32_t blocks = (work.positions.count() + threads - 1) / threads;
  if (work.even == work.odd) {
    child<<<blocks, threads, 0, cudaStreamFireAndForget>>>(work, both_parities, work.even);
  } else {
    child<<<blocks, threads, 0, cudaStreamFireAndForget>>>(work, 0, work.even);
    child<<<blocks, threads, 0, cudaStreamFireAndForget>>>(work, 1, work.odd);
  }
  *status = cudaGetLastError();
}

#endif

class ParityOffset {
 public:
  static Schema schema() {
    return {.name = "parity_offset",
            .help = "Adds one number at even flat indices, and another at odd ones.",
            .result_help = "The input's type. Integers stop at its limits.",
            .pattern = SLABFLOW_POINTWISE,
            .options = {{.name = "even", .flags = SLABFLOW_OPTION_REQUIRED, .help = "Added at 0, 2, 4 and so on."},
                        {.name = "odd", .flags = SLABFLOW_OPTION_REQUIRED, .help = "Added at 1, 3, 5 and so on."}}};
  }

  ParityOffset(const Request& request, Signature& signature)
      : even_(request.number("even")), odd_(request.number("odd")) {
    const DType dtype = request.input().dtype;
    if (dtype == SLABFLOW_BOOL) throw std::invalid_argument("it takes numbers, not bool");
    for (const char* option : {"even", "odd"}) {
      const double offset = request.number(option);
      if (!is_real(dtype) && (offset != std::trunc(offset) || std::abs(offset) > 0x1p53))
        throw OptionError(option, std::string("only whole numbers up to 2^53 can be added to ") + name_of(dtype));
    }
    signature.result(request.input());
  }

  void run_cpu(const Call& call) const {
    with_type(call.input().dtype, [&](auto zero) {
      const auto work = work_of<decltype(zero)>(call);
      for_each_on_cpu(
          call, [&](const Position& at) { work.out[at] = plus(work.in[at], work.parity(at) == 0 ? even_ : odd_); });
    });
  }

#ifdef __CUDACC__
  Index workspace_bytes(const Index* /*shape*/, bool on_gpu) const { return on_gpu ? sizeof(cudaError_t) : 0; }

  void run_cuda(const Call& call) const {
    auto* on_device = static_cast<cudaError_t*>(call->workspace);
    with_type(call.input().dtype, [&](auto zero) {
      parent<<<1, 1, 0, static_cast<cudaStream_t>(call->stream)>>>(work_of<decltype(zero)>(call), on_device);
    });
    check_cuda(cudaGetLastError());
    // A launch that fails on the device tells nobody else.
    cudaError_t status = cudaSuccess;
    call.download(&status, on_device, sizeof(status));
    check_cuda(status);
  }
#endif

 private:
  template <class T>
  Work<T> work_of(const Call& call) const {
    return {Positions(call.output()), Elements<const T>(call.input()), Elements<T>(call.output()), even_, odd_};
  }

  double even_;
  double odd_;
};

}  // namespace

const slabflow_plugin* slabflow_plugin_entry() { return make_plugin<ParityOffset>("example"); }
