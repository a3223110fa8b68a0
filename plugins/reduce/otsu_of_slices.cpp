#include "plugins/reduce/histogram.hpp"

namespace slabflow {

Schema OtsuOfSlices::schema() {
  return {.name = "_otsu_of_slices", .pattern = SLABFLOW_DECLARED, .options = Otsu::schema().options};
}

OtsuOfSlices::OtsuOfSlices(const Request& request, Signature& signature)
    : otsu_(request, signature, {}),
      axes_(request.input(), request.numbers("axes"), request.flag("keepdims"), ReducedAxes::always_folds),
      state_words_(signature->state_words),
      carry_words_(signature->carry_words) {
  axes_.declare(signature, SLABFLOW_FLOAT64);
}

Index OtsuOfSlices::workspace_bytes(const Index* /*shape*/, bool /*on_gpu*/) const {
  return (state_words_ + carry_words_) * Index{sizeof(Index)};
}

void OtsuOfSlices::run_cpu(const Call& call) const {
  const SlicedBlock sliced = axes_.slice(call);
  Block slice = call.input();
  slice.ndim = sliced.within.axes();
  for (int axis = 0; axis < slice.ndim; ++axis) {
    slice.shape[axis] = sliced.within.extent(axis);
    slice.strides[axis] = sliced.within.operands()[0].strides[axis];
  }
  const Block* input = &slice;
  auto* state = static_cast<Index*>(call->workspace);
  Index* carry = state + state_words_;
  sliced.for_each_slice([&](Index offset, Index place) {
    slice.data = static_cast<char*>(call.input().data) + offset * bytes_of(slice.dtype);
    void* threshold = static_cast<double*>(call.output().data) + place;
    for (const int round : {0, 1}) {
      std::fill_n(state, round == 0 ? 2 : otsu_.binning(carry).bins, 0);
      slabflow_call counting{};
      counting.input_count = 1;
      counting.inputs = &input;
      counting.state = state;
      counting.round = round;
      counting.carry = carry;
      if (axes_.terms() > 0) otsu_.run_cpu(Call(counting));
      otsu_.finish(Outcome({sizeof(slabflow_outcome), call->host, call->context, round, state, carry, &threshold}));
    }
  });
}

}  // namespace slabflow
