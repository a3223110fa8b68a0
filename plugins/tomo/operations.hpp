// Parallel-beam tomography. Projections are angle × row × column.
#pragma once

#include <sstream>

#include "slabflow/plugin.hpp"

namespace tomo {

using namespace slabflow;  // NOLINT(google-build-using-namespace)

extern const slabflow_source headers[];

/// Writes words and numbers one after another. Reals keep all their digits.
template <class... Parts>
std::string text(const Parts&... parts) {
  std::ostringstream stream;
  stream.imbue(std::locale::classic());
  stream.precision(17);
  (stream << ... << parts);
  return stream.str();
}

struct Scan {
  Index angles;
  Index rows;
  Index columns;

  /// Refuses an input that does not have three axes of known lengths, or is empty.
  explicit Scan(const Request& request);
};

/// The option `angles`, and the array of its values or of its default.
Option angles_option();
int add_angles(const Request& request, Signature& signature);

struct RemoveStripes {
  static Schema schema();
  RemoveStripes(const Request& request, Signature& signature);
};

/// Moves each column's elements along the angles: into the order that the second input lists, or back from it.
class Shuffle {
 public:
  static Schema schema();
  Shuffle(const Request& request, Signature& signature);
  void run_cpu(const Call& call) const;
  void run_cuda(const Call& call) const;

 private:
  bool goes_back_;
};

struct FindCenter {
  static Schema schema();
  FindCenter(const Request& request, Signature& signature);
};

struct Paganin {
  static Schema schema();
  Paganin(const Request& request, Signature& signature);
};

struct Fbp {
  static Schema schema();
  Fbp(const Request& request, Signature& signature);
};

/// Smears filtered projections over the slices. They have three more columns than the slices, and the axis is at column
/// columns // 2 + 1 plus the fraction of `center`.
class Backprojection {
 public:
  static constexpr Index extra_columns = 3;

  static Schema schema();
  Backprojection(const Request& request, Signature& signature);
  Index workspace_bytes(const Index* shape, bool on_gpu) const;
  void run_cpu(const Call& call) const;
  void run_cuda(const Call& call) const;

 private:
  std::vector<Complex<double>> directions_;  ///< the cosine and the sine of each angle
  double axis_ = 0;
};

}  // namespace tomo
