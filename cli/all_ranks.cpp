#include "cli/all_ranks.hpp"

#include "cli/commands.hpp"
#include "cli/log.hpp"
#include "cli/mpi_session.hpp"
#include "cli/signals.hpp"
#include "core/session/checkpoints.hpp"
#include "io/formats.hpp"

namespace slabflow::cli {
namespace {

/// Gives the status, which is the same on every rank.
int run_and_report(const Communicator& comm, const Formats& formats,
                   const std::function<void(const Communicator&, const Formats&)>& command) {
  const auto report = [&](const std::string& message, int status) {
    if (comm.rank() == 0) say("{}\n", message);
    // A launcher ends all ranks as soon as one exits with an error, so none may leave before the first has spoken.
    comm.barrier();
    return status;
  };
  try {
    command(comm, formats);
    return done;
  } catch (const Stopped& stop) {
    return report(fmt::format("slabflow: {}", stop.what()), stopped);
  } catch (const AgreedError& error) {
    return report(error.what(), error.is_mistake() ? mistake : failed);
  } catch (const std::exception& error) {
    say("{} (on rank {})\n", error.what(), comm.rank());
    if (comm.size() > 1) MPI_Abort(MPI_COMM_WORLD, failed);
    return failed;
  }
}

}  // namespace

int on_all_ranks(const std::function<void(const Communicator&, const Formats&)>& command) {
  handle_signals();
  const FileFormats formats;
  MpiSession session;
  // MPI may load drivers, such as those of OpenCL, that install handlers of their own.
  handle_signals();
  const int status = run_and_report(Communicator(MPI_COMM_WORLD).by_node(), formats, command);
  set_cleanup_paths({});
  return session.end_with(status);
}

}  // namespace slabflow::cli
