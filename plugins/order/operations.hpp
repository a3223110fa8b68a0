// The operations that work on whole lines along one axis.
#pragma once

#include "plugins/order/lines.cuh"
#include "slabflow/plugin.hpp"

namespace slabflow {

extern const slabflow_source order_headers[];

class AlongLines {
 protected:
  AlongLines(const Request& request, Signature& signature, DType result);
  Lines lines_of(const Call& call) const;

  int axis_ = 0;
};

class Cumsum : AlongLines {
 public:
  static Schema schema();
  Cumsum(const Request& request, Signature& signature);
  void run_cpu(const Call& call) const;
  void run_cuda(const Call& call) const;
};

class Sort : AlongLines {
 public:
  static Schema schema();
  Sort(const Request& request, Signature& signature);
  void run_cpu(const Call& call) const;
  void run_cuda(const Call& call) const;
  Index workspace_bytes(const Index* shape, bool on_gpu) const {
    return on_gpu ? 0 : shape[axis_] * Index{sizeof(int64_t)};
  }
};

}  // namespace slabflow
