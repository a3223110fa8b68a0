#include "plugins/filter/morphology.hpp"

#include "plugins/filter/expansions.hpp"

namespace slabflow {
namespace {

Footprint footprint_of(Morphology kind, const Request& request) {
  const Footprint footprint = Footprint::of(request);
  return kind == Morphology::dilation ? footprint.mirrored() : footprint;
}

Join join_of(Morphology kind) { return kind == Morphology::minimum ? Join::least : Join::greatest; }

const char* name_of(Morphology kind) { return morphology_schema(kind).name; }

/// A NaN becomes the value that never wins, and comes back where the window has nothing else.
void expand_without_nan(Morphology kind, const Request& request, Signature& signature) {
  const double loser = kind == Morphology::minimum ? HUGE_VAL : -HUGE_VAL;
  std::vector<Setting> settings = Footprint::own_settings();
  const WithoutNan parts(request, signature, loser, SLABFLOW_BOOL);
  settings.back() = parts.numbers_cval;
  const int extreme = signature.step(name_of(kind), {parts.numbers}, settings);
  settings.back() = parts.marks_cval;
  const int any = signature.step(name_of(std::max(kind, Morphology::maximum)), {parts.marks}, settings);
  signature.give(signature.formula("where(b, a, nan)", {extreme, any}, request.input().dtype));
}

}  // namespace

Schema morphology_schema(Morphology kind) {
  constexpr std::array<std::array<const char*, 3>, 6> texts{{
      {"minimum_filter", "Replaces each element by the minimum of a window around it. On a bool mask, this is erosion.",
       "{op: minimum_filter, input: mask, size: 3}"},
      {"maximum_filter",
       "Replaces each element by the maximum of a window around it. On a bool mask, this is dilation.",
       "{op: maximum_filter, input: volume, size: [1, 5, 5]}"},
      {"_dilation", "", nullptr},
      {"opening", "Erodes and then dilates, which removes bright details that are smaller than the window.",
       "{op: opening, input: mask, size: 3, footprint: ball}"},
      {"closing", "Dilates and then erodes, which fills dark details that are smaller than the window.",
       "{op: closing, input: mask, size: [1, 3, 3]}"},
      {"top_hat",
       "Subtracts the opening from the input, which leaves the bright details that are smaller than the window.",
       "{op: top_hat, input: image, size: 9}"},
  }};
  const auto& [name, help, example] = texts.at(static_cast<size_t>(kind));
  return {.name = name,
          .help = help,
          .result_help = kind == Morphology::top_hat
                             ? "The input's type. An integer that would overflow stays at the limit of that type."
                             : "The input's type.",
          .pattern = SLABFLOW_WINDOW,
          .options = Footprint::options(),
          .example = example};
}

ExtremeFilter::ExtremeFilter(Morphology kind, const Request& request, Signature& signature)
    : Cascade(request.input(), footprint_of(kind, request).extreme(request.input(), join_of(kind))) {
  signature.keep_units();
  if (request.flag("skip_nan") && is_real(request.input().dtype)) {
    expand_without_nan(kind, request, signature);
    return;
  }
  declare(signature);
  signature.result(request.input());
  unstable(signature).spreads_nan = reach().volume() > 1 ? 1 : 0;
  if (!request.given("footprint")) split_large_window(request, signature, reach(), name_of(kind), "size", 1, {}, false);
  if (request.given("footprint") && request.input().dtype == SLABFLOW_BOOL)
    in_bits_ = BitMorphology::of(footprint_of(kind, request), request.input().ndim, join_of(kind));
}

CompoundFilter::CompoundFilter(Morphology kind, const Request& request, Signature& signature) {
  signature.keep_units();
  // This only checks the window's options.
  Footprint::of(request);
  std::vector<Setting> settings = Footprint::own_settings();
  settings.push_back(Setting::own("skip_nan"));
  std::array order{Morphology::minimum, Morphology::dilation};
  if (kind == Morphology::closing) std::ranges::reverse(order);
  int array = 0;
  for (const Morphology step : order) array = signature.step(name_of(step), {array}, settings);
  const DType dtype = request.input().dtype;
  if (kind == Morphology::top_hat)
    array = signature.formula(dtype == SLABFLOW_BOOL ? "a != b" : "a - b", {0, array}, dtype);
  signature.give(array);
}

}  // namespace slabflow
