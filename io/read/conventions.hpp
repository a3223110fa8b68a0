// What files say of the meaning of their numbers, and how much of it an input's `decode` asks for.
#pragma once

#include "core/base/source.hpp"

namespace slabflow {

/// A number as the metadata of files spell it, also `nan`, `inf` and `-999.f`.
std::optional<HostArray> parse_stated_number(std::string_view text);

/// Fills in the Packing and the remarks of one array.
class Conventions {
 public:
  /// `place` names the array in messages.
  Conventions(Decoding decoding, std::string place, SourceInfo& info)
      : decoding_(decoding), place_(std::move(place)), info_(info) {}

  Decoding decoding() const { return decoding_; }
  SourceInfo& info() const { return info_; }
  Packing& packing() const { return info_.packing; }

  /// Whether to apply a convention that only `decode: all` applies. If the job says nothing, the user is warned of it.
  bool asks_for(const std::string& convention) const;
  /// Reports a convention that slabflow cannot apply. With `decode: all`, that is an error.
  void cannot_apply(const std::string& convention, const std::string& reason) const;
  /// Warns of what the file states in a way that makes no sense.
  void ignore(const std::string& statement, const std::string& reason) const;
  /// Has the formula in `x` applied to the numbers, after any that came before.
  void calibrate(const std::string& formula) const;

 private:
  Decoding decoding_;
  std::string place_;
  SourceInfo& info_;
};

}  // namespace slabflow
