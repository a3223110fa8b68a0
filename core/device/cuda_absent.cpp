// Stands in for the CUDA back end where there is no nvcc.
#include "core/base/error.hpp"
#include "core/device/cuda.hpp"

namespace slabflow {

GpuSurvey survey_gpus() { return {{}, "this slabflow was built without CUDA"}; }

std::string cuda_version() { return {}; }

int gpu_holding(const void* /*data*/) { refuse({}, "it is bound as device memory, but {}", survey_gpus().why_none); }

std::unique_ptr<Device> open_gpu(const GpuInfo& /*gpu*/) { fail("{}", survey_gpus().why_none); }

}  // namespace slabflow
