// The CUDA back end. A build without CUDA has these functions too, and finds no GPU.
#pragma once

#include <vector>

#include "core/device/device.hpp"

namespace slabflow {

struct GpuInfo {
  std::string name;
  std::string uuid;
  Index bytes = 0;
  int capability = 0;  ///< 90 for sm_90
  int ordinal = 0;
  std::string pci_address{};
};

struct GpuSurvey {
  std::vector<GpuInfo> usable;
  std::string why_none;
};

GpuSurvey survey_gpus();

/// The version of the toolkit that this was built with, or an empty string.
std::string cuda_version();

/// The ordinal of the GPU that holds this memory, once all work on it has ended. Throws UserError if none does.
int gpu_holding(const void* data);

std::unique_ptr<Device> open_gpu(const GpuInfo& gpu);

}  // namespace slabflow
