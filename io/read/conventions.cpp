#include "io/read/conventions.hpp"

#include <cmath>

#include "core/base/error.hpp"
#include "core/base/text.hpp"

namespace slabflow {

std::optional<HostArray> parse_stated_number(std::string_view text) {
  std::string word = lower_case(trimmed(text));
  if (word == "nan" || word == "-nan" || word == "nanf") return HostArray::scalar(quiet_nan<double>());
  const std::string magnitude = word.substr(word.starts_with('-') || word.starts_with('+') ? 1 : 0);
  if (magnitude == "inf" || magnitude == "infinity") return HostArray::scalar(word[0] == '-' ? -HUGE_VAL : HUGE_VAL);
  if (word.ends_with('f')) word.pop_back();
  return parse_number(word);
}

bool Conventions::asks_for(const std::string& convention) const {
  if (decoding_ == Decoding::unstated) {
    info_.remark(Remark::Kind::warning, place_,
                 convention +
                     " is not applied; add 'decode: all' to the input to apply it, or 'decode: true' to go without it "
                     "and silence this warning");
  }
  return decoding_ == Decoding::all;
}

void Conventions::cannot_apply(const std::string& convention, const std::string& reason) const {
  const std::string text =
      fmt::format("{} cannot be applied, since {}; give the input 'decode: true' to read the values without it",
                  convention, reason);
  if (decoding_ == Decoding::all) throw UserError(place_ + ": " + text);
  if (decoding_ == Decoding::unstated) info_.remark(Remark::Kind::warning, place_, text);
}

void Conventions::ignore(const std::string& statement, const std::string& reason) const {
  if (decoding_ == Decoding::unstated || decoding_ == Decoding::all)
    info_.remark(Remark::Kind::warning, place_, fmt::format("{} is ignored, since {}", statement, reason));
}

void Conventions::calibrate(const std::string& formula) const { packing().calibrations.push_back(formula); }

}  // namespace slabflow
