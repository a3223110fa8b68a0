#include "core/plan/machine_model.hpp"

#include <algorithm>

namespace slabflow {
namespace {

// MODELS
MachineModel h100() {
  return {.name = "h100",
          .hardware = "NVIDIA H100 80GB HBM3, with 16 cores",
          .cores = 16,
          .gpus = 1,
          .host_bytes = Index{128} << 30,
          .device_bytes = Index{68} << 30,
          .start = 0.03,
          .sweep = 3e-5,
          .launch = 5e-6,
          .message = 3e-5,
          .collective = 5e-6,
          .memory = 1 / 2.9e12,
          .bus = 1 / 39e9,
          .network = 1 / 12.5e9,
          .copy = 1 / 1.2e9,
          .decode = 1 / 0.45e9,
          .encode = 1 / 0.06e9,
          .read = 1 / 1.5e9,
          .write = 1 / 1.3e9,
          .kernels = {{"formula", {3e-14}}, {"exp", {5e-13}}, {"random", {5e-13}}, {"laplace", {4.9e-13}}},
          .assumed = {"message", "collective", "network", "read"}};
}

MachineModel xeon() {
  return {.name = "xeon",
          .hardware = "two cores of a 2.0 GHz Xeon",
          .cores = 2,
          .host_bytes = Index{24} << 30,
          .start = 0.002,
          .sweep = 2e-5,
          .launch = 2e-6,
          .message = 2e-5,
          .collective = 5e-6,
          .memory = 1 / 7e9,
          .network = 1 / 2e9,
          .copy = 1 / 2e9,
          .decode = 1 / 0.4e9,
          .encode = 1 / 0.05e9,
          .read = 1 / 0.5e9,
          .write = 1 / 0.5e9,
          .kernels = {{"formula", {2e-10}}, {"exp", {1.5e-9}}, {"random", {2e-9}}}};
}
// END

}  // namespace

Resources MachineModel::resources_for(int ranks) const {
  const int on_node = std::min(ranks, gpus > 0 ? gpus : cores);
  Resources resources{ranks, std::max(cores / on_node, 1), gpus > 0, host_bytes / on_node / 2, device_bytes};
  resources.rank_bytes = host_bytes / on_node;
  resources.device_messages = device_messages && ranks > 1;
  resources.ranks_per_node = ranks % on_node == 0 ? on_node : 1;
  return resources;
}

const std::vector<MachineModel>& MachineModel::built_in() {
  static const std::vector<MachineModel> models{h100(), xeon()};
  return models;
}

const MachineModel& MachineModel::typical(bool on_gpu) { return built_in()[on_gpu ? 0 : 1]; }

}  // namespace slabflow
