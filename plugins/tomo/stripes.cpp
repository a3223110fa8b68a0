// Vo, Atwood and Drakopoulos, Optics Express 26, 28396 (2018), algorithm 3. Sorted by value, neighbouring columns of a
// sinogram differ mostly by the response of their pixels, which a median across them evens out.
#include "operations.hpp"
#include "shuffle.cuh"

namespace tomo {
namespace {

Shuffling shuffling_of(const Call& call, bool goes_back) {
  const Block& from = call.input(0);
  const Block& order = call.input(1);
  const Block& to = call.output();
  return {from.data,
          static_cast<const int32_t*>(order.data),
          to.data,
          {from.strides[0], from.strides[1]},
          {order.strides[0], order.strides[1]},
          {to.strides[0], to.strides[1]},
          static_cast<uint32_t>(to.shape[0]),
          static_cast<uint32_t>(to.shape[1]),
          static_cast<uint32_t>(to.shape[2]),
          goes_back};
}

}  // namespace

Schema RemoveStripes::schema() {
  return {
      .name = "remove_stripes",
      .help = "Removes the stripes of sinograms, which become rings in slices, by Vo's sorting method.",
      .result_help = "The input's type.",
      .pattern = SLABFLOW_EXPANDED,
      .options =
          {{.name = "size",
            .kind = SLABFLOW_OPTION_INTEGER,
            .default_text = "21",
            .minimum = 1,
            .help =
                "The width of the median filter, in detector columns. It should be over twice the width of a stripe."}},
      .example = "{op: tomo.remove_stripes, input: projections, size: 11}"};
}

RemoveStripes::RemoveStripes(const Request& request, Signature& signature) {
  signature.keep_units();
  const Scan scan(request);
  const int order = signature.step("argsort", {0}, {{"axis", {0}}});
  const int sorted = signature.step("tomo._shuffle", {0, order}, {{"goes_back", {0}}});
  const int even = signature.step("median_filter", {sorted}, {Setting::list("size", {1, 1, request.number("size")})});
  signature.give(signature.step("tomo._shuffle", {even, order}, {{"goes_back", {1}}}));
}

Schema Shuffle::schema() {
  return {.name = "_shuffle",
          .pattern = SLABFLOW_DECLARED,
          .min_inputs = 2,
          .max_inputs = 2,
          .options = {{.name = "goes_back", .kind = SLABFLOW_OPTION_FLAG}}};
}

Shuffle::Shuffle(const Request& request, Signature& signature) : goes_back_(request.flag("goes_back")) {
  for (const int input : {0, 1})
    signature.access(InputAccess(input, request.input(input)).follow(0, 0).follow(1, 1).follow(2, 2));
  signature.granule(0, request.input().shape[0]);
  signature.result(request.input());
}

void Shuffle::run_cpu(const Call& call) const {
  const Shuffling own = shuffling_of(call, goes_back_);
  with_word(call.output().dtype, [&](auto word) {
    for (Index row = 0; row < own.rows; ++row) {
      for (Index first = 0; first < own.columns; first += strip_columns) {
        const Index end = std::min<Index>(first + strip_columns, own.columns);
        for (Index angle = 0; angle < own.angles; ++angle) {
          for (Index column = first; column < end; ++column) own.move<decltype(word)>(angle, row, column);
        }
      }
    }
  });
}

void Shuffle::run_cuda(const Call& call) const {
  const Shuffling own = shuffling_of(call, goes_back_);
  const Index threads = Index{own.angles} * own.rows * round_up(own.columns, strip_columns);
  call.launch({headers,
               text("#include \"shuffle.cuh\"\nextern \"C\" __global__ void shuffle_columns(const __grid_constant__ "
                    "tomo::Shuffling call) {\ntomo::shuffle<slabflow::",
                    cuda_word_of(call.output().dtype), ">(call);\n}\n"),
               "shuffle_columns",
               {ceil_div(threads, shuffle_threads), 1, 1},
               {shuffle_threads, 1, 1}},
              &own);
}

}  // namespace tomo
