// The operations that move elements without changing them. They declare what they read, and all but take
// have the runtime's strided copy for their only kernel.
#pragma once

#include "plugins/shape/pieces.hpp"
#include "plugins/shape/take.cuh"
#include "slabflow/private/rows.hpp"

namespace slabflow {

struct Transpose : Pieces {
  static Schema schema();
  Transpose(const Request& request, Signature& signature);
};

struct Flip : Pieces {
  static Schema schema();
  Flip(const Request& request, Signature& signature);
};

struct Roll : Pieces {
  static Schema schema();
  Roll(const Request& request, Signature& signature);
};

struct Concatenate : Pieces {
  static Schema schema();
  Concatenate(const Request& request, Signature& signature);
};

struct Stack : Pieces {
  static Schema schema();
  Stack(const Request& request, Signature& signature);
};

class Pad : public Pieces {
 public:
  static Schema schema();
  Pad(const Request& request, Signature& signature);
  void run_cpu(const Call& call) const;
  void run_cuda(const Call& call) const { run_cpu(call); }
  static Index workspace_bytes(const Index* /*shape*/, bool /*on_gpu*/) { return bytes_of(SLABFLOW_COMPLEX128); }

 private:
  /// Indices of an axis that hold one value.
  struct Border {
    int axis;
    Index begin;
    Index end;
    double value;
  };

  std::vector<Border> borders_;  ///< a later one fills the corner that it shares with an earlier one
};

class Reshape {
 public:
  static Schema schema();
  Reshape(const Request& request, Signature& signature);
  void run_cpu(const Call& call) const;
  void run_cuda(const Call& call) const { run_cpu(call); }
  Index workspace_bytes(const Index* shape, bool on_gpu) const;

 private:
  /// Neighbouring axes of the input, and those of the result that hold the same elements. Neither begins with an axis
  /// of length 1, so a block can be cut along the first of each.
  struct Group {
    int input_begin;
    int input_end;
    int result_begin;
    int result_end;
  };

  void find_groups();
  /// The elements that one index of the group's first axis stands for.
  Index input_step(const Group& group) const;
  Index result_step(const Group& group) const;

  Array input_;
  Array result_;
  std::vector<Group> groups_;
};

class Take {
 public:
  static Schema schema();
  Take(const Request& request, Signature& signature);
  void run_cpu(const Call& call) const;
  void run_cuda(const Call& call) const;
  static Index workspace_bytes(const Index* /*shape*/, bool /*on_gpu*/) { return sizeof(Stray); }

 private:
  /// Over the result, the indices, and the table at the first position that the block holds.
  RowWalk walk_of(const Call& call) const;
  TakenAxis axis_of(const Call& call) const;
  void report(const Call& call, const Stray& stray) const;

  int axis_;
};

}  // namespace slabflow
