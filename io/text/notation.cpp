#include "io/text/notation.hpp"

#include "core/base/error.hpp"
#include "core/base/text.hpp"

namespace slabflow::text_file {

void Notation::Reading::add(const Number& number) {
  all_whole = all_whole && number.whole;
  exceeds_float64 = exceeds_float64 || number.magnitude > uint64_t{1} << 53;
  exceeds_int64 = exceeds_int64 || number.magnitude > uint64_t{highest<int64_t>} + (number.negative ? 1 : 0);
  has_negative = has_negative || number.negative;
}

/// float64, as in NumPy, unless that would lose digits of whole numbers.
DType Notation::Reading::dtype() const {
  if (!all_whole || !exceeds_float64 || (exceeds_int64 && has_negative)) return SLABFLOW_FLOAT64;
  return exceeds_int64 ? SLABFLOW_UINT64 : SLABFLOW_INT64;
}

Notation::Notation(const TextAddress& address, char separator) : address_(address), separator_(separator) {
  for (Reading& reading : readings_) reading.holds = address.text.decimal.value_or(reading.decimal) == reading.decimal;
}

std::optional<std::string> Notation::add(const Field& field, const TextPlace& place) {
  const auto* mark = std::ranges::find_if(field.text, [](char c) { return c == '.' || c == ','; });
  if (mark == field.text.end()) {
    has_plain_ = true;
  } else if (std::optional<Sighting>& first = *mark == ',' ? first_comma_ : first_point_; !first) {
    first = {place.line, excerpt(field.text)};
  }
  has_quotes_ = has_quotes_ || field.quoted;
  for (Reading& reading : readings_) {
    const std::optional<Number> number = reading.holds ? read_number(field, reading.decimal, separator_) : std::nullopt;
    reading.holds = number.has_value();
    if (number) reading.add(*number);
  }
  if (readings_[0].holds || readings_[1].holds) return std::nullopt;
  return fmt::format("'{}' in column {} is not a number{}", excerpt(field.text), place.field + 1,
                     is_number(field, separator_) ? " with the decimal mark of the others" : "");
}

Notation::Choice Notation::choose(bool has_one_column) const {
  const auto at = [&](const Sighting& seen) { return Location{fmt::format("{}:{}", address_.file, seen.line)}; };
  const bool either = readings_[0].holds && readings_[1].holds;
  // Semicolons go with decimal commas, and there a mark before three digits may as well set off thousands.
  const bool with_semicolons = separator_ == ';';
  const bool is_clear =
      first_comma_ ? with_semicolons && !has_plain_ && !first_point_ : !(with_semicolons && has_plain_);
  if (const std::optional<Sighting>& seen = first_comma_ ? first_comma_ : first_point_; either && seen && !is_clear)
    refuse(at(*seen),
           R"(the mark in '{}' could be a decimal mark or separate thousands; )"
           R"(say which is the decimal mark with decimal: "." or decimal: ",")",
           seen->text);
  if (first_comma_ && separator_ == ' ' && has_one_column && !has_quotes_ && !address_.text.decimal) {
    refuse(at(*first_comma_),
           R"('{}' could be one number or two; )"
           R"(if it is one number, give the input decimal: ",", and otherwise skip this line with skip_rows)",
           first_comma_->text);
  }
  const Reading& reading = readings_[0].holds && !(either && first_comma_) ? readings_[0] : readings_[1];
  return {reading.decimal, reading.dtype()};
}

}  // namespace slabflow::text_file
