// libslabflow, through its C functions alone. On the GPU, arrays are bound in device memory as well as on the host.
#include <hdf5.h>

#include "core/device/cuda.hpp"
#include "slabflow/slabflow.h"
#include "tests/support/jobs.hpp"

namespace slabflow::test {
namespace {

using testing::HasSubstr;
using OwnedJob = std::unique_ptr<slabflow_job, decltype(&slabflow_job_free)>;
constexpr Index field_rows = 37;
constexpr Index field_columns = 50;

float field_at(Index row, Index column) { return static_cast<float>((row * row + 3 * column) % 17); }

/// Some columns of the field, in rows that have a ghost cell on each side.
class Columns {
 public:
  static constexpr float ghost = -7;

  Columns(Index first, Index end, Device* gpu) : first_(first), width_(end - first), gpu_(gpu) {
    cells_.assign(field_rows * (width_ + 2), ghost);
    for_each([&](Index row, Index column, float& cell) { cell = field_at(row, column); });
    if (gpu == nullptr) return;
    on_device_ = gpu->allocate(bytes());
    gpu->make_queue(meter_, false)->upload(on_device_.get(), cells_.data(), bytes());
  }

  slabflow_memory memory() const { return gpu_ != nullptr ? SLABFLOW_DEVICE_MEMORY : SLABFLOW_HOST_MEMORY; }
  Block block() {
    float* data = gpu_ != nullptr ? reinterpret_cast<float*>(on_device_.get()) : cells_.data();
    return {sizeof(Block),        SLABFLOW_FLOAT32, 2,           data + 1,
            {field_rows, width_}, {width_ + 2, 1},  {0, first_}, {field_rows, field_columns}};
  }

  void expect(const std::function<float(Index, Index)>& expected) {
    if (gpu_ != nullptr) gpu_->make_queue(meter_, false)->download(cells_.data(), on_device_.get(), bytes());
    Index wrong = 0;
    for_each([&](Index row, Index column, float& cell) { wrong += cell != expected(row, column) ? 1 : 0; });
    EXPECT_EQ(wrong, 0);
    EXPECT_EQ(std::ranges::count(cells_, ghost), 2 * field_rows);
  }

 private:
  Index bytes() const { return std::ssize(cells_) * Index{sizeof(float)}; }
  void for_each(const std::function<void(Index, Index, float&)>& body) {
    for (Index i = 0; i < field_rows * width_; ++i)
      body(i / width_, first_ + i % width_, cells_[i / width_ * (width_ + 2) + i % width_ + 1]);
  }

  Index first_;
  Index width_;
  Device* gpu_;
  Meter meter_;
  std::vector<float> cells_;
  Memory on_device_;
};

class Library : public BackendTest {
 protected:
  OwnedJob job_of(const std::string& text) const {
    OwnedJob job(slabflow_job_from_text(text.c_str()), &slabflow_job_free);
    slabflow_job_option(job.get(), "backend", GetParam().c_str());
    return job;
  }
  /// Ranks hold columns, in reverse order, and of several the last holds none.
  Columns own_columns(bool on_device) const {
    const Index holders = std::max(world.size() - 1, 1);
    const auto edge = [&](Index rank) { return std::max<Index>(holders - rank, 0) * field_columns / holders; };
    return {edge(world.rank() + 1), edge(world.rank()), on_device && device().is_gpu() ? &device() : nullptr};
  }
  static void bind(const OwnedJob& job, Columns& columns, const char* input, const char* output = nullptr) {
    const Block block = columns.block();
    if (input != nullptr) slabflow_job_bind_input(job.get(), input, &block, columns.memory());
    if (output != nullptr) slabflow_job_bind_output(job.get(), output, &block, columns.memory());
  }
  static std::string outcome(const OwnedJob& job, MPI_Comm comm = MPI_COMM_WORLD) {
    const slabflow_status status = slabflow_job_run(job.get(), comm);
    return fmt::format("{} {}", static_cast<int>(status), slabflow_job_message(job.get()));
  }

  Communicator world{MPI_COMM_WORLD};
};
SLABFLOW_ON_BOTH_BACKENDS(Library);

TEST_P(Library, AFieldIsChangedInPlaceInTheCallersLayout) {
  for (const bool on_device : {false, true}) {
    for (const char* memory : {"100K", "1G"}) {
      const OwnedJob job = job_of(R"(
params: {gain: 1}
inputs: {u: replaced.h5}
steps:
  around: {op: correlate, input: u, weights: [[0, 1, 0], [0, 0, 2], [0, 0, 0]], mode: wrap}
  v: around * gain + max(u)
  total: sum(u))");
      slabflow_job_option(job.get(), "memory", memory);
      slabflow_job_set(job.get(), "gain", "3");
      Columns field = own_columns(on_device);
      Columns everywhere(0, field_columns, nullptr);
      bind(job, field, "u", "v");
      bind(job, everywhere, nullptr, "around");
      ASSERT_EQ(outcome(job), "0 ");

      const auto around = [](Index row, Index column) {
        return field_at((row + field_rows - 1) % field_rows, column) + 2 * field_at(row, (column + 1) % field_columns);
      };
      everywhere.expect(around);
      field.expect([&](Index row, Index column) { return 3 * around(row, column) + 16; });
      double sum = 0;
      for (Index i = 0; i < field_rows * field_columns; ++i) sum += field_at(i / field_columns, i % field_columns);
      double total = 0;
      EXPECT_EQ(slabflow_job_real(job.get(), "total", &total), SLABFLOW_OK);
      EXPECT_EQ(total, sum);
      ASSERT_EQ(outcome(job), "0 ");
      EXPECT_EQ(slabflow_job_real(job.get(), "total", &total), SLABFLOW_OK);
      EXPECT_EQ(total, 9 * sum + 16 * field_rows * field_columns);
    }
  }
}

TEST_P(Library, LoopsTablesAndSmallResultsAreDelivered) {
  const OwnedJob job = job_of(R"(steps:
  loop: {op: iterate, state: {w: u}, next: {w: w + u}, times: 3, until: false}
  peaks: {op: find_peaks, input: u, threshold: 15, radius: 0}
  counts: {op: histogram, input: u, bins: 1})");
  Columns field = own_columns(true);
  bind(job, field, "u");
  ASSERT_EQ(outcome(job), "0 job:2:9: 'until' of loop does not hold after 3 rounds");
  int64_t count = 0;
  ASSERT_EQ(slabflow_job_integer(job.get(), "peaks.count", &count), SLABFLOW_OK);

  std::vector<int64_t> expected;
  for (Index i = 0; i < field_rows * field_columns; ++i) {
    if (field_at(i / field_columns, i % field_columns) == 16)
      expected.insert(expected.end(), {i / field_columns, i % field_columns});
  }
  std::vector<int64_t> places(2 * count + 2);
  Block table{sizeof(Block), SLABFLOW_INT64, 2, places.data(), {count + 1, 2}, {}, {}, {count + 1, 2}};
  slabflow_job_bind_output(job.get(), "peaks.index", &table, SLABFLOW_HOST_MEMORY);
  int64_t all = 0;
  const Block bin{sizeof(Block), SLABFLOW_INT64, 1, &all, {1}, {}, {}, {1}};
  slabflow_job_bind_output(job.get(), "counts.counts", &bin, SLABFLOW_HOST_MEMORY);
  bind(job, field, nullptr, "loop.w");
  EXPECT_THAT(outcome(job), HasSubstr(fmt::format("'peaks.index' is {}x2 int64, but is bound as", count)));
  field.expect(field_at);

  table.shape[0] = table.global_shape[0] = count;
  slabflow_job_bind_output(job.get(), "peaks.index", &table, SLABFLOW_HOST_MEMORY);
  ASSERT_THAT(outcome(job), testing::StartsWith("0 "));
  places.resize(2 * count);
  EXPECT_EQ(places, expected);
  EXPECT_EQ(all, field_rows * field_columns);
  field.expect([](Index row, Index column) { return 4 * field_at(row, column); });
}

TEST_P(Library, AMistakeOnOneRankReachesAll) {
  const OwnedJob job = job_of("steps: {v: u + 1, half: mean(u)}");
  Columns field = own_columns(false);
  const auto after = [&](const std::function<void(Block&)>& change) {
    Block block = field.block();
    if (world.rank() == std::max(world.size() - 2, 0)) change(block);
    slabflow_job_bind_input(job.get(), "u", &block, SLABFLOW_HOST_MEMORY);
    return outcome(job);
  };
  EXPECT_THAT(after([](Block& b) { b.data = nullptr; }), HasSubstr("2 the bound input 'u': its data is NULL"));
  EXPECT_THAT(after([](Block& b) { b.size = 0; }), HasSubstr("sizeof(slabflow_block)"));
  EXPECT_THAT(after([](Block& b) { b.ndim = 7; }), HasSubstr("1 to 6 axes"));
  EXPECT_THAT(after([](Block& b) { b.origin[0] = 1; }), HasSubstr("37 elements from 1 do not fit the length 37"));
  EXPECT_THAT(after([](Block& b) { b.shape[0] = 36; }), HasSubstr("boxes hold only"));
  EXPECT_THAT(after([](Block& b) { b.strides[1] = 2; }), HasSubstr("last stride"));
  if (world.size() > 2) {
    EXPECT_THAT(after([](Block& b) { ++b.shape[1]; }), HasSubstr("overlap"));
    EXPECT_THAT(after([](Block& b) { b.dtype = SLABFLOW_INT32; }), HasSubstr("another has [u (37x50 int32)]"));
  }
  const Block block = field.block();
  slabflow_job_bind_input(job.get(), "u", &block, SLABFLOW_DEVICE_MEMORY);
  EXPECT_THAT(outcome(job), HasSubstr("device memory"));
  bind(job, field, "u");
  if (world.rank() == world.size() - 1) slabflow_job_set(job.get(), nullptr, "1");
  EXPECT_THAT(outcome(job), HasSubstr("2 the name of a param is NULL"));
  EXPECT_THAT(outcome(job, MPI_COMM_NULL), HasSubstr("2 a job cannot run on MPI_COMM_NULL"));

  ASSERT_EQ(outcome(job), "0 ");
  int64_t whole = 0;
  EXPECT_EQ(slabflow_job_integer(job.get(), "half", &whole), SLABFLOW_MISTAKE);
  EXPECT_EQ(slabflow_job_integer(job.get(), "halt", &whole), SLABFLOW_MISTAKE);
  EXPECT_THAT(slabflow_job_message(job.get()), HasSubstr("'half'"));
  bind(job, field, nullptr, "half");
  EXPECT_THAT(outcome(job), HasSubstr("2 the bound output 'half': this result is a scalar"));
}

TEST_P(Library, AFailedRunLeavesTheArraysAndTheCallersHdf5AsTheyWere) {
  const H5E_auto2_t printer = [](hid_t /*stack*/, void* /*data*/) { return 0; };
  H5Eset_auto2(H5E_DEFAULT, printer, nullptr);
  const OwnedJob job = job_of("steps: {v: u + 1, big: {formula: u * 1e17, dtype: int64}, total: sum(big)}");
  Columns field = own_columns(true);
  bind(job, field, "u", "v");
  EXPECT_THAT(outcome(job), testing::AllOf(testing::StartsWith("1 "), HasSubstr("does not fit int64")));
  field.expect(field_at);
  H5E_auto2_t now = nullptr;
  H5Eget_auto2(H5E_DEFAULT, &now, nullptr);
  EXPECT_EQ(now, printer);
  EXPECT_THAT(outcome(job_of("steps: {a: b}")), HasSubstr("2 job:1:12: unknown name 'b'"));
}

TEST_P(Library, ABoundFieldIsSavedAndReadWhileTheCallerHasTheFileOpen) {
  const std::string file = world.broadcast(fmt::format("{}bound-{}.h5", testing::TempDir(), getpid()));
  const OwnedJob writer = job_of(fmt::format("steps: {{v: u + 1}}\noutputs: {{'{}': v}}", file));
  Columns field = own_columns(true);
  bind(writer, field, "u", "v");
  EXPECT_EQ(outcome(writer), "0 ");
  const hid_t held = H5Fopen(file.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT);
  const OwnedJob reader = job_of(fmt::format("inputs: {{saved: '{}'}}\nsteps: {{v: u + saved}}", file));
  bind(reader, field, "u", "v");
  EXPECT_EQ(outcome(reader), "0 ");
  field.expect([](Index row, Index column) { return 2 * field_at(row, column) + 2; });
  EXPECT_GE(H5Fclose(held), 0);
  if (world.rank() == 0) std::filesystem::remove(file);
}

TEST_P(Library, GroupsOfRanksRunTheirOwnJobsAndFiles) {
  MPI_Comm group = MPI_COMM_NULL;
  const int colour = world.rank() % 2;
  MPI_Comm_split(MPI_COMM_WORLD, colour, 0, &group);
  const std::string file =
      world.broadcast(fmt::format("{}library-{}-", testing::TempDir(), getpid())) + fmt::format("{}.h5", colour);
  const OwnedJob writer =
      job_of(fmt::format("inputs: {{a: {{formula: index() + {}, shape: [100]}}}}\noutputs: {{{}: a}}", colour, file));
  EXPECT_EQ(outcome(writer, group), "0 ");
  EXPECT_THAT(outcome(writer, group), HasSubstr("force"));
  slabflow_job_option(writer.get(), "force", "true");
  EXPECT_EQ(outcome(writer, group), "0 ");
  const OwnedJob reader = job_of(fmt::format("inputs: {{a: '{}'}}\nsteps: {{total: sum(a)}}", file));
  EXPECT_EQ(outcome(reader, group), "0 ");
  int64_t total = 0;
  slabflow_job_integer(reader.get(), "total", &total);
  EXPECT_EQ(total, 4950 + 100 * colour);
  if (world.rank() == colour) std::filesystem::remove(file);
  MPI_Comm_free(&group);
}

}  // namespace
}  // namespace slabflow::test
