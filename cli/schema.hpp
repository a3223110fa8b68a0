#pragma once

#include "core/load/manual.hpp"

namespace slabflow::cli {

/// A JSON Schema of job files with these operations. It accepts every valid job; `check` refuses more.
std::string job_schema(const std::vector<OperationManual>& manuals);

}  // namespace slabflow::cli
