// The operations that resample. Each finds its map, and expands into the same steps.
#pragma once

#include "plugins/resample/interpolation.hpp"

namespace slabflow {

/// The schema of such an operation, whose own options come first.
Schema resampling_schema(const char* name, const char* help, std::vector<Option> options, const char* default_mode,
                         const char* example);
void add_resampling(const Request& request, Signature& signature, AffineMap map);

struct Shift {
  static Schema schema();
  Shift(const Request& request, Signature& signature);
};

struct Zoom {
  static Schema schema();
  Zoom(const Request& request, Signature& signature);
};

struct Rotate {
  static Schema schema();
  Rotate(const Request& request, Signature& signature);
};

struct AffineTransform {
  static Schema schema();
  AffineTransform(const Request& request, Signature& signature);
};

}  // namespace slabflow
