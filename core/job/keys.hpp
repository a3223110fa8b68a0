// The keys of a job file that belong to no operation and no format. Validation and the schema for editors both come
// from here.
#pragma once

#include <string>
#include <vector>

namespace slabflow::keys {

using List = std::vector<std::string>;

inline const List job{"version", "params", "plugins", "inputs", "steps", "outputs", "slurm"};
inline const List slurm{"nodes",     "gpus_per_node", "ranks_per_node", "cpus_per_rank", "time",
                        "partition", "account",       "memory",         "options",       "setup",
                        "mpi",       "stop_before",   "requeues",       "srun",          "wrapper"};
inline const List file_input{"file", "dataset", "select", "dtype",   "missing", "decode",
                             "join", "formula", "dims",   "spacing", "unit"};
inline const List generated_input{"formula", "shape", "dtype", "dims", "spacing", "unit"};
inline const List any_output{"save", "dims", "spacing", "unit", "stripes"};
inline const List formula_step{"formula", "dtype"};

}  // namespace slabflow::keys
