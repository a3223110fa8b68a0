#include "core/device/cuda.hpp"

#include <bit>
#include <deque>
#include <mutex>
#include <optional>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/device/box_kernels.hpp"
#include "core/device/callers_context.hpp"
#include "core/device/modules.hpp"

namespace slabflow {
namespace {

constexpr int least_capability = 75;

void check(cudaError_t status, const char* action) {
  if (status != cudaSuccess) fail("the GPU failed to {}: {}", action, cudaGetErrorString(status));
}

using Event = std::unique_ptr<CUevent_st, decltype(&cudaEventDestroy)>;

Event make_event(unsigned flags) {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, flags), "create an event");
  return {event, &cudaEventDestroy};
}

/// Times stretches of a stream with events, which are read some stretches later so that the stream never runs dry.
class StreamClock {
 public:
  StreamClock(Meter& meter, cudaStream_t stream) : meter_(meter), stream_(stream), anchor_(record()) {
    check(cudaEventSynchronize(anchor_.get()), "start a stream");
    anchor_time_ = Meter::now();
  }

  void time(Phase phase, Index bytes, const std::function<void()>& enqueue) {
    constexpr size_t most_pending = 64;
    Event start = record();
    enqueue();
    pending_.push_back({phase, bytes, std::move(start), record()});
    if (pending_.size() > most_pending) read_oldest();
  }

  void read_all() {
    while (!pending_.empty()) read_oldest();
  }

 private:
  struct Stretch {
    Phase phase;
    Index bytes;
    Event start;
    Event end;
  };

  Event record() {
    if (spare_.empty()) spare_.push_back(make_event(cudaEventDefault));
    Event event = std::move(spare_.back());
    spare_.pop_back();
    check(cudaEventRecord(event.get(), stream_), "record an event");
    return event;
  }

  double time_of(const Event& event) const {
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, anchor_.get(), event.get()), "time an event");
    return anchor_time_ + milliseconds * 1e-3;
  }

  void read_oldest() {
    Stretch stretch = std::move(pending_.front());
    pending_.pop_front();
    check(cudaEventSynchronize(stretch.end.get()), "run a kernel or a copy");
    const double end = time_of(stretch.end);
    meter_.add(stretch.phase, time_of(stretch.start), end, stretch.bytes);
    anchor_time_ = end;
    spare_.push_back(std::exchange(anchor_, std::move(stretch.end)));
    spare_.push_back(std::move(stretch.start));
  }

  Meter& meter_;
  cudaStream_t stream_;
  std::vector<Event> spare_;
  std::deque<Stretch> pending_;
  Event anchor_;
  double anchor_time_ = 0;
};

using Stream = std::unique_ptr<CUstream_st, decltype(&cudaStreamDestroy)>;

Stream make_stream(bool urgent) {
  int least = 0;
  int greatest = 0;
  check(cudaDeviceGetStreamPriorityRange(&least, &greatest), "list stream priorities");
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, urgent ? greatest : least), "create a stream");
  return {stream, &cudaStreamDestroy};
}

class CudaQueue : public Queue {
 public:
  CudaQueue(int ordinal, gpu::Modules& modules, std::recursive_mutex& recording, Meter& meter, bool urgent)
      : ordinal_(ordinal),
        modules_(modules),
        recording_(recording),
        stream_(make_stream(urgent)),
        clock_(meter, stream_.get()) {}
  CudaQueue(const CudaQueue&) = delete;
  CudaQueue& operator=(const CudaQueue&) = delete;
  ~CudaQueue() override { cudaStreamSynchronize(stream_.get()); }

  void enter() override { check(cudaSetDevice(ordinal_), "attach a thread"); }

  void copy(const View& from, const View& to) override {
    if (from.is_dense() && to.is_dense())
      return check(cudaMemcpyAsync(to.data, from.data, to.bytes(), cudaMemcpyDeviceToDevice, stream_.get()), "copy");
    gpu::copy_box(from, to, stream_.get());
    check(cudaGetLastError(), "copy a box");
  }
  void fill(Index* words, Index count, Index value) override {
    gpu::fill_words(words, count, value, stream_.get());
    check(cudaGetLastError(), "clear a state");
  }
  void fill_ghosts(const GhostFill& fill) override {
    gpu::fill_ghosts(fill, stream_.get());
    check(cudaGetLastError(), "fill ghost cells");
  }
  void mark_nan(const View& view, Index* least, Index mark) override {
    gpu::mark_nan(view, least, mark, stream_.get());
    check(cudaGetLastError(), "look for NaN");
  }
  void upload(void* to, const void* from, Index bytes) override {
    refuse_to_record();
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyHostToDevice, stream_.get()), "upload");
  }
  void download(void* to, const void* from, Index bytes) override {
    refuse_to_record();
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, stream_.get()), "download");
  }
  void launch(const slabflow_launch& launch) override { modules_.launch(launch, stream_.get()); }

  void mark(int slot) override { check(cudaEventRecord(marks_.at(slot).get(), stream_.get()), "record an event"); }
  void wait(int slot) override { check(cudaEventSynchronize(marks_.at(slot).get()), "run a kernel or a copy"); }
  void finish() override {
    refuse_to_record();
    check(cudaStreamSynchronize(stream_.get()), "run a kernel or a copy");
    clock_.read_all();
  }
  void timed(Phase phase, Index bytes, const std::function<void()>& enqueue) override {
    if (!recorded_bytes_) return clock_.time(phase, bytes, enqueue);
    *recorded_bytes_ += bytes;
    enqueue();
  }

  std::function<void()> record(const std::function<void()>& enqueue) override {
    const std::lock_guard lock(recording_);
    // The relaxed mode lets a kernel be loaded meanwhile.
    check(cudaStreamBeginCapture(stream_.get(), cudaStreamCaptureModeRelaxed), "begin a graph");
    recorded_bytes_ = 0;
    bool is_whole = true;
    try {
      enqueue();
    } catch (const std::exception&) {
      is_whole = false;
    }
    const Index bytes = std::exchange(recorded_bytes_, std::nullopt).value_or(0);
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t instance = nullptr;
    is_whole = cudaStreamEndCapture(stream_.get(), &graph) == cudaSuccess && is_whole &&
               cudaGraphInstantiate(&instance, graph) == cudaSuccess;
    if (graph != nullptr) cudaGraphDestroy(graph);
    cudaGetLastError();
    if (!is_whole) return {};
    return [this, bytes, owner = std::shared_ptr<CUgraphExec_st>(instance, &cudaGraphExecDestroy)] {
      clock_.time(Phase::compute, bytes, [&] { check(cudaGraphLaunch(owner.get(), stream_.get()), "launch a graph"); });
    };
  }

  void* stream() const override { return stream_.get(); }

 private:
  void refuse_to_record() const {
    if (recorded_bytes_) fail("a graph cannot wait for the host");
  }

  std::optional<Index> recorded_bytes_;  ///< set while a graph is being recorded
  int ordinal_;
  gpu::Modules& modules_;
  std::recursive_mutex& recording_;
  Stream stream_;
  StreamClock clock_;
  std::array<Event, 2> marks_{make_event(cudaEventDisableTiming), make_event(cudaEventDisableTiming)};
};

class CudaDevice : public Device {
 public:
  explicit CudaDevice(const GpuInfo& gpu) : gpu_(gpu), modules_(gpu.capability) {
    check(cudaSetDevice(gpu.ordinal), "start");
    check(cudaDeviceGetAttribute(&multiprocessors_, cudaDevAttrMultiProcessorCount, gpu.ordinal), "describe itself");
    check(cudaGetDeviceFlags(&earlier_flags_), "describe itself");
    // Lanes may outnumber cores, so one that waits must let the others run.
    check(cudaSetDeviceFlags((earlier_flags_ & ~cudaDeviceScheduleMask) | cudaDeviceScheduleYield), "start");
  }
  CudaDevice(const CudaDevice&) = delete;
  CudaDevice& operator=(const CudaDevice&) = delete;
  ~CudaDevice() override {
    if (cudaSetDevice(gpu_.ordinal) == cudaSuccess) cudaSetDeviceFlags(earlier_flags_);
  }

  bool is_gpu() const override { return true; }
  std::string name() const override { return gpu_.name; }
  int multiprocessors() const override { return multiprocessors_; }
  int capability() const override { return gpu_.capability; }
  Index free_bytes() const override {
    size_t free = 0;
    size_t total = 0;
    check(cudaSetDevice(gpu_.ordinal), "attach a thread");
    check(cudaMemGetInfo(&free, &total), "report its memory");
    return static_cast<Index>(free);
  }
  void wait_until_idle() override {
    const CallersContext context;
    const std::lock_guard lock(recording_);
    if (cudaSetDevice(gpu_.ordinal) != cudaSuccess || cudaDeviceSynchronize() != cudaSuccess) cudaGetLastError();
  }

  Memory allocate(Index bytes) override {
    void* data = nullptr;
    check(cudaSetDevice(gpu_.ordinal), "attach a thread");
    check_allocation(cudaMalloc(&data, std::max<Index>(bytes, 1)), bytes, "device");
    return device_.own(data, bytes, [](std::byte* memory) { cudaFree(memory); });
  }
  Memory allocate_staging(Index bytes) override {
    void* data = nullptr;
    check(cudaSetDevice(gpu_.ordinal), "attach a thread");
    check_allocation(cudaMallocHost(&data, std::max<Index>(bytes, 1)), bytes, "pinned host");
    return host_.own(data, bytes, [](std::byte* memory) { cudaFreeHost(memory); });
  }
  std::unique_ptr<Queue> make_queue(Meter& meter, bool urgent) override {
    check(cudaSetDevice(gpu_.ordinal), "attach a thread");
    return std::make_unique<CudaQueue>(gpu_.ordinal, modules_, recording_, meter, urgent);
  }

  void compile_ahead(const slabflow_launch& launch) override { modules_.compile_ahead(launch); }

 private:
  static void check_allocation(cudaError_t status, Index bytes, const char* kind) {
    if (status == cudaSuccess) return;
    cudaGetLastError();
    fail("cannot allocate {} of {} memory: {}; try a smaller --memory", describe_bytes(bytes), kind,
         cudaGetErrorString(status));
  }

  GpuInfo gpu_;
  gpu::Modules modules_;
  /// CUDA forbids waiting for the device while any thread records a graph on it.
  std::recursive_mutex recording_;
  int multiprocessors_ = 0;
  unsigned earlier_flags_ = 0;  ///< they may be a calling program's
};

}  // namespace

GpuSurvey survey_gpus() {
  int count = 0;
  if (const cudaError_t status = cudaGetDeviceCount(&count); status != cudaSuccess) {
    int driver = 0;
    cudaDriverGetVersion(&driver);
    return {{}, driver == 0 ? "there is no NVIDIA driver" : cudaGetErrorString(status)};
  }
  GpuSurvey survey{{}, "no GPU is visible"};
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    cudaDeviceProp properties{};
    if (cudaGetDeviceProperties(&properties, ordinal) != cudaSuccess) continue;
    const auto uuid = std::bit_cast<std::array<uint8_t, sizeof(cudaUUID_t)>>(properties.uuid);
    const GpuInfo gpu{
        properties.name,
        fmt::format("{:02x}", fmt::join(uuid, "")),
        static_cast<Index>(properties.totalGlobalMem),
        properties.major * 10 + properties.minor,
        ordinal,
        fmt::format("{:04x}:{:02x}:{:02x}.0", properties.pciDomainID, properties.pciBusID, properties.pciDeviceID)};
    if (gpu.capability >= least_capability) survey.usable.push_back(gpu);
    if (gpu.capability < least_capability)
      survey.why_none = fmt::format("{} is older than sm_{}", gpu.name, least_capability);
  }
  // Slices of one GPU may report that GPU's identity. Their own is in the name by which this one was chosen.
  constexpr std::string_view slice = "MIG-";
  const std::string chosen = environment("CUDA_VISIBLE_DEVICES").value_or("");
  if (survey.usable.size() == 1 && chosen.starts_with(slice))
    survey.usable[0].uuid = split(chosen, ',')[0].substr(slice.size());
  return survey;
}

std::string cuda_version() { return fmt::format("{}.{}", CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10); }

int gpu_holding(const void* data) {
  cudaPointerAttributes memory{};
  if (cudaPointerGetAttributes(&memory, data) != cudaSuccess) cudaGetLastError();
  if (memory.type != cudaMemoryTypeDevice && memory.type != cudaMemoryTypeManaged)
    refuse({}, "it is bound as device memory, but no GPU holds it");
  check(cudaSetDevice(memory.device), "start");
  check(cudaDeviceSynchronize(), "finish the caller's work");
  return memory.device;
}

std::unique_ptr<Device> open_gpu(const GpuInfo& gpu) { return std::make_unique<CudaDevice>(gpu); }

}  // namespace slabflow
