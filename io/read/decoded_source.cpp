#include "io/read/decoded_source.hpp"

#include "core/formula/decoding.hpp"
#include "core/formula/kernel.hpp"
#include "io/buffer.hpp"

namespace slabflow {

namespace {

class DecodedSource : public Source {
 public:
  DecodedSource(std::shared_ptr<Source> stored, const std::optional<HostArray>& missing, DType dtype)
      : stored_(std::move(stored)), info_(stored_->info()), stored_type_(info_.packing.type_read(info_.dtype)) {
    for (const formula::Compiled& step : decoding_of(info_, missing)) programs_.push_back(step.program);
    programs_.push_back(formula::conversion(0, decoded_type(info_, missing), dtype));
    info_.dtype = dtype;
  }

  const SourceInfo& info() const override { return info_; }

  void read(const Region& region, std::byte* to) const override {
    constexpr Index piece_elements = 1 << 14;
    constexpr Index alignment = 256;
    stored_->read(region, to);
    std::array<Buffer, 2> buffers;
    // The values are no narrower than the stored numbers, so going backwards overwrites none that is still needed.
    for (Index end = region.count.product(); end > 0; end -= piece_elements) {
      const Index first = std::max<Index>(end - piece_elements, 0);
      const Box piece = Box::whole({end - first});
      View values = View::dense(to + first * bytes_of(stored_type_), stored_type_, piece);
      for (size_t step = 0; step < programs_.size(); ++step) {
        const formula::Program& program = programs_[step];
        const View next =
            View::dense(buffers.at(step % 2).resize(piece.volume() * bytes_of(program.dtype)), program.dtype, piece);
        const Index bytes = round_up(formula::Kernel::workspace_bytes(program), alignment) + alignment;
        const std::unique_ptr<std::byte, void (*)(void*)> workspace(
            static_cast<std::byte*>(std::aligned_alloc(alignment, bytes)), std::free);
        formula::Kernel(program, piece.shape(), {}).run_on_cpu(std::array{values}, next, workspace.get());
        values = next;
      }
      std::memcpy(to + first * bytes_of(info_.dtype), values.data, values.bytes());
    }
  }

 private:
  std::shared_ptr<Source> stored_;
  SourceInfo info_;
  DType stored_type_;
  std::vector<formula::Program> programs_;
};

}  // namespace

DType decoded_type(const SourceInfo& info, const std::optional<HostArray>& missing) {
  const std::vector<formula::Compiled> steps = decoding_of(info, missing);
  return steps.empty() ? info.packing.type_read(info.dtype) : steps.back().program.dtype;
}

std::shared_ptr<Source> decoded(std::shared_ptr<Source> stored, const std::optional<HostArray>& missing, DType dtype) {
  return std::make_shared<DecodedSource>(std::move(stored), missing, dtype);
}

}  // namespace slabflow
