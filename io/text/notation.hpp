#pragma once

#include "io/text/numbers.hpp"
#include "io/text/options.hpp"

namespace slabflow::text_file {

/// Learns from all the numbers of a text which mark is the decimal one, and which type holds them.
class Notation {
 public:
  Notation(const TextAddress& address, char separator);

  /// Takes a field that is not empty. Gives a message if no mark makes numbers of it and of all before it.
  std::optional<std::string> add(const Field& field, const TextPlace& place);

  struct Choice {
    char decimal;
    DType dtype;
  };
  /// Throws UserError if the text could be read in two ways.
  Choice choose(bool has_one_column) const;

 private:
  /// What the numbers would be if one mark were the decimal one.
  struct Reading {
    char decimal;
    bool holds = true;
    bool all_whole = true;
    bool exceeds_float64 = false;
    bool exceeds_int64 = false;
    bool has_negative = false;

    void add(const Number& number);
    DType dtype() const;
  };

  /// The first field that has a mark.
  struct Sighting {
    Index line = 0;
    std::string text;
  };

  const TextAddress& address_;
  char separator_;
  std::array<Reading, 2> readings_{Reading{'.'}, Reading{','}};
  std::optional<Sighting> first_point_;
  std::optional<Sighting> first_comma_;
  bool has_plain_ = false;
  bool has_quotes_ = false;
};

}  // namespace slabflow::text_file
