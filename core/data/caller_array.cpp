#include "core/data/caller_array.hpp"

#include "slabflow/private/rows.hpp"

namespace slabflow {
namespace {

/// A caller's memory has no slack at its ends, and its rows are not padded.
class CallerStore : public Store {
 public:
  CallerStore(Place place, const View& view, bool on_gpu) : Store(place, view), view_(view) {
    if (place != Place::backend || view.box.axes() == 0 || !view.is_dense() || view.strides.back() != 1) return;
    const Index length = view.box.shape().back();
    const Index alignment = on_gpu ? row_alignment(length) : 1;
    suits_kernels_ = (view.box.axes() == 1 || length % alignment == 0) &&
                     reinterpret_cast<uintptr_t>(view.data) % (alignment * bytes_of(view.dtype)) == 0;
  }

  bool lends(const Box& box) const override {
    if (!suits_kernels_ || box.empty() || !view_.box.contains(box)) return false;
    Box last = box;
    for (int axis = 0; axis < box.axes(); ++axis) last.lo[axis] = box.hi[axis] - 1;
    return view_.at(box).data - view_.data >= SLABFLOW_READ_SLACK &&
           view_.at(last).data + bytes_of(view_.dtype) - view_.data <= view_.bytes() - SLABFLOW_READ_SLACK;
  }

 private:
  View view_;
  bool suits_kernels_ = false;
};

}  // namespace

std::unique_ptr<Store> CallerArray::store(const Device& device) const {
  return std::make_unique<CallerStore>(on_device || !device.is_gpu() ? Place::backend : Place::host, own,
                                       device.is_gpu());
}

}  // namespace slabflow
