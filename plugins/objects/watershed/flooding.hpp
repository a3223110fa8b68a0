// The kernels of watershed. Each takes a block as far as its neighbours' present values allow, and is repeated until
// nothing changes. The result does not depend on the blocks. The number of rounds depends on how many blocks a path
// crosses.
//
// The greatest integer of a type stands for an element outside the mask, or for a value that is not yet known.
#pragma once

#include "plugins/objects/connectivity.hpp"
#include "slabflow/private/launcher.hpp"

namespace slabflow {

/// A window over the neighbours of each element. The CPU works on copies of the blocks that share their strides.
class NeighbourWindow {
 public:
  Index workspace_bytes(const Index* shape, bool on_gpu) const;

 protected:
  static Schema schema_of(const char* name, const char* help);
  NeighbourWindow(const Request& request, Signature& signature);

  /// Copies an input with its halo to the workspace, and gives the block inside that halo.
  Block padded(const Call& call, int input) const;
  /// Sets the halo of such a block.
  template <class T>
  void fill_halo(const Block& block, T value) const;
  /// The distances to the neighbours, in C order.
  std::vector<Index> offsets_in(const Block& block) const;
  /// Gives a launcher for the functions of fronts.cuh.
  Launcher launcher_for(const Call& call) const;

 private:
  Index gpu_workspace_bytes(const Index* shape) const;
  Index padded_bytes(const Index* shape, int input) const;

  Connectivity connectivity_;
  std::array<DType, 2> dtypes_;
};

/// Lowers the levels in input 0, given the heights in input 1; or the steps, given the levels.
class Flood : public NeighbourWindow {
 public:
  static Schema schema();
  Flood(const Request& request, Signature& signature);
  void run_cpu(const Call& call) const;
  void run_cuda(const Call& call) const;

 private:
  template <class T, bool CountsSteps>
  void flood(const Call& call) const;

  bool counts_steps_;
};

/// From levels and steps, gives the number of the neighbour whose label an element takes, or -1.
class Downhill : public NeighbourWindow {
 public:
  static Schema schema();
  Downhill(const Request& request, Signature& signature);
  void run_cpu(const Call& call) const;
  void run_cuda(const Call& call) const;

 private:
  template <class T>
  void point(const Call& call) const;
};

/// Gives the elements that have no label in input 0 the first label on their way downhill.
class Descend : public NeighbourWindow {
 public:
  static Schema schema();
  Descend(const Request& request, Signature& signature);
  void run_cpu(const Call& call) const;
  void run_cuda(const Call& call) const;

 private:
  template <class Label>
  void descend(const Call& call) const;
};

}  // namespace slabflow
