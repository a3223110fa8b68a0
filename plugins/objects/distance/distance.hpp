// The exact Euclidean distance transform, as a pass over whole lines for each axis.
#pragma once

#include "plugins/objects/connectivity.hpp"
#include "plugins/objects/distance/envelope.hpp"

namespace slabflow {

/// Squared distances as steps of an expansion. They are added up from the last axis to the first. With equal spacing
/// they count elements, and so are exact.
class SquaredDistances {
 public:
  static Option spacing_option();
  SquaredDistances(const Request& request, AxisFlags axes);

  /// Gives the array of the squared distances in the operation's input.
  int add_steps(Signature& signature) const;
  /// Adds the step that turns such squares into distances times `factor`, and gives its array.
  int add_root(Signature& signature, int squares, double factor) const;
  /// The spacing in the unit of the squares.
  const std::vector<double>& spacing() const { return spacing_; }

 private:
  AxisFlags axes_;
  std::vector<double> spacing_;
  double unit_ = 1;
  bool fits_int32_ = false;
};

struct DistanceTransform {
  static Schema schema();
  DistanceTransform(const Request& request, Signature& signature);
};

/// One axis of the transform: element i of a line becomes the minimum over j of element j plus ((i - j) × spacing)².
class DistanceAlong {
 public:
  static Schema schema();
  DistanceAlong(const Request& request, Signature& signature);
  void run_cpu(const Call& call) const;
  void run_cuda(const Call& call) const;
  Index workspace_bytes(const Index* shape, bool on_gpu) const;

 private:
  template <class From, class T>
  void transform(const Call& call) const;
  Index gpu_workspace_bytes(const Index* shape) const;
  bool is_along_rows() const { return axis_ == ndim_ - 1; }

  int axis_;
  int ndim_;
  double spacing_;
};

}  // namespace slabflow
