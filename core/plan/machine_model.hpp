// A model of a machine, from which the time of a plan is predicted. `slabflow probe` fits one.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/base/resources.hpp"

namespace slabflow {

/// The rates that a thread has hold while all threads of its node are at work.
struct MachineModel {
  /// An element of a result that reads n elements takes seconds * n^growth, on a GPU or on one thread.
  struct Kernel {
    double seconds = 0;
    double growth = 0;
  };

  std::string name;
  std::string hardware;
  // These three describe one node.
  int cores = 1;
  int gpus = 0;
  Index host_bytes = 0;
  /// The memory of one GPU.
  Index device_bytes = 0;
  bool device_messages = false;

  // The seconds that each of these takes.
  double start = 0;       ///< of a job
  double sweep = 0;       ///< of a pass that the host waits for
  double launch = 0;      ///< of a kernel
  double message = 0;     ///< of one wait for halos
  double collective = 0;  ///< for each doubling of the ranks

  // Seconds for each byte.
  double memory = 0;   ///< that a kernel loads or stores
  double bus = 0;      ///< between the host and a GPU
  double network = 0;  ///< that a rank receives
  double copy = 0;     ///< that a thread moves to or from a file in the page cache
  double decode = 0;   ///< of gzip, on a thread
  double encode = 0;   ///< by level 4 of gzip, on a thread
  double read = 0;     ///< from the file system, by all ranks together
  double write = 0;    ///< to it
  double spill = 0;    ///< to a rank's scratch file while the page cache has room; its threads take turns

  /// The time that a thread needs while the others rest, over that while they work. Threads may share a core.
  double lone_thread = 1;

  /// By operation. `formula` is one plain instruction, `exp` one of its kin, and `random` that function.
  std::map<std::string, Kernel> kernels{};
  /// The names of the rates that were not measured.
  std::vector<std::string> assumed{};

  /// What a job would get with one rank for each GPU or, without GPUs, with the cores divided among its ranks.
  Resources resources_for(int ranks) const;

  /// Gives the models that come with slabflow.
  static const std::vector<MachineModel>& built_in();
  static const MachineModel& typical(bool on_gpu);
};

}  // namespace slabflow
