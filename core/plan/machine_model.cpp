#include "core/plan/machine_model.hpp"

#include <algorithm>

namespace slabflow {
namespace {

// These are the rates that `slabflow probe` has found, rounded. In h100, those of the host's threads and disk, and of
// laplace, argsort and tomo._shuffle, were found on an H200 with the same kind of host.
MachineModel h100() {
  return {.name = "h100",
          .hardware = "NVIDIA H100 80GB HBM3, with 16 cores",
          .cores = 16,
          .gpus = 1,
          .host_bytes = Index{125} << 30,
          .device_bytes = Index{68} << 30,
          .start = 0.0022,
          .sweep = 8.4e-06,
          .launch = 1.4e-05,
          .message = 3e-05,
          .collective = 5e-06,
          .memory = 1 / 3.06e12,
          .bus = 1 / 27.5e9,
          .network = 1 / 12.5e9,
          .copy = 1 / 10.4e9,
          .decode = 1 / 0.513e9,
          .encode = 1 / 0.0628e9,
          .read = 1 / 3.18e9,
          .write = 1 / 1.95e9,
          .spill = 1 / 4.14e9,
          .lone_thread = 0.83,
          .kernels = {{"_correlate_tiles", {2.3e-13, 0.85}},
                      {"_transform_lines", {8.3e-12}},
                      {"argsort", {5e-11}},
                      {"dot", {9.9e-13}},
                      {"exp", {5.8e-13}},
                      {"formula", {5.5e-15}},
                      {"gaussian_filter", {6.4e-13, 0.33}},
                      {"label", {5.4e-12}},
                      {"laplace", {6e-14, 1.02}},
                      {"max", {2.3e-13}},
                      {"mean_filter", {3.9e-13, 0.44}},
                      {"median", {4.5e-11}},
                      {"median_filter", {2.7e-13, 0.96}},
                      {"random", {1.2e-12}},
                      {"sort", {3e-11}},
                      {"sum", {9.1e-13}},
                      {"tomo._backproject", {2.3e-13, 0.43}},
                      {"tomo._shuffle", {1.9e-11}}},
          .assumed = {"message", "collective", "network"}};
}

MachineModel xeon() {
  return {.name = "xeon",
          .hardware = "two cores of a 2.0 GHz Xeon",
          .cores = 2,
          .host_bytes = Index{23} << 30,
          .start = 0.0014,
          .sweep = 3.5e-06,
          .launch = 2e-06,
          .message = 2e-05,
          .collective = 5e-06,
          .memory = 1 / 3.31e9,
          .network = 1 / 2e9,
          .copy = 1 / 7.45e9,
          .decode = 1 / 0.438e9,
          .encode = 1 / 0.0523e9,
          .read = 1 / 1.09e9,
          .write = 1 / 0.637e9,
          .spill = 1 / 1.04e9,
          .lone_thread = 0.76,
          .kernels = {{"_correlate_tiles", {6.2e-09}},
                      {"_transform_lines", {1.3e-08}},
                      {"argsort", {1.9e-08}},
                      {"dot", {1.1e-09}},
                      {"exp", {1.8e-09}},
                      {"formula", {1.2e-10}},
                      {"gaussian_filter", {3.5e-10, 0.42}},
                      {"label", {1.3e-08}},
                      {"laplace", {2.8e-11, 1.02}},
                      {"max", {1.5e-09}},
                      {"mean_filter", {2.8e-09, 0.09}},
                      {"median", {1.7e-08}},
                      {"median_filter", {3.2e-11, 1.57}},
                      {"random", {2.5e-09}},
                      {"sort", {2.6e-08}},
                      {"sum", {5.3e-10}},
                      {"tomo._backproject", {4.9e-09, 0.29}},
                      {"tomo._shuffle", {1.4e-08}}},
          .assumed = {"message", "collective", "network"}};
}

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
