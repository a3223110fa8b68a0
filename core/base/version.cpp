#include "core/base/version.hpp"

const char* const slabflow::version = SLABFLOW_VERSION;
