// Preloaded, this makes one machine behave as a cluster does. Each part is off unless its variable is set.
//
//   SITE_LATENCY_US   A message arrives so much later, and a collective once for each doubling of the ranks.
//   SITE_COUNTS       Each rank appends its numbers of messages and collectives to this file when it ends.
//   SITE_LUSTRE       Every folder is on Lustre, and the stripes that are asked for are appended to this file.
//
// A delayed request has a twin that carries the time at which it was sent, by the clock that all ranks share.
#include <dlfcn.h>
#include <mpi.h>
#include <sys/ioctl.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstdarg>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <list>
#include <span>
#include <string>

namespace {

constexpr int twin_tags = 1000;

struct Twin {
  MPI_Request of = MPI_REQUEST_NULL;
  MPI_Request own = MPI_REQUEST_NULL;
  double sent = 0;
  double delay = 0;
};

std::list<Twin> twins;
long messages = 0;
long collectives = 0;

double now() { return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count(); }

double latency() {
  static const char* text = std::getenv("SITE_LATENCY_US");
  return text == nullptr ? 0 : 1e-6 * std::strtod(text, nullptr);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name): MPI and libc name
// these.
extern "C" {

int MPI_Isend(const void* data, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm, MPI_Request* request) {
  ++messages;
  const int status = PMPI_Isend(data, count, type, peer, tag, comm, request);
  Twin& twin = twins.emplace_back(Twin{*request, MPI_REQUEST_NULL, now(), 0});
  PMPI_Isend(&twin.sent, 1, MPI_DOUBLE, peer, tag + twin_tags, comm, &twin.own);
  return status;
}

int MPI_Irecv(void* data, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm, MPI_Request* request) {
  const int status = PMPI_Irecv(data, count, type, peer, tag, comm, request);
  Twin& twin = twins.emplace_back(Twin{*request, MPI_REQUEST_NULL, 0, latency()});
  PMPI_Irecv(&twin.sent, 1, MPI_DOUBLE, peer, tag + twin_tags, comm, &twin.own);
  return status;
}

int MPI_Iallreduce(const void* from, void* to, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm,
                   MPI_Request* request) {
  ++collectives;
  int ranks = 1;
  PMPI_Comm_size(comm, &ranks);
  const int status = PMPI_Iallreduce(from, to, count, type, op, comm, request);
  Twin& twin = twins.emplace_back(Twin{*request, MPI_REQUEST_NULL, now(), latency() * std::ceil(std::log2(ranks))});
  PMPI_Iallreduce(MPI_IN_PLACE, &twin.sent, 1, MPI_DOUBLE, MPI_MAX, comm, &twin.own);
  return status;
}

int MPI_Testall(int count, MPI_Request* requests, int* done, MPI_Status* statuses) {
  const std::span waited(requests, count);
  const auto is_waited = [&](const Twin& twin) { return std::ranges::count(waited, twin.of) > 0; };
  bool are_due = true;
  for (Twin& twin : twins) {
    int has_come = 1;
    if (is_waited(twin)) PMPI_Test(&twin.own, &has_come, MPI_STATUS_IGNORE);
    are_due = are_due && (!is_waited(twin) || (has_come != 0 && now() >= twin.sent + twin.delay));
  }
  *done = 0;
  if (!are_due) return PMPI_Request_get_status(requests[0], std::array<int, 1>().data(), MPI_STATUS_IGNORE);
  twins.remove_if(is_waited);
  return PMPI_Testall(count, requests, done, statuses);
}

int MPI_Finalize() {
  if (const char* path = std::getenv("SITE_COUNTS"))
    std::ofstream(path, std::ios::app) << std::to_string(messages) + ' ' + std::to_string(collectives) + '\n';
  return PMPI_Finalize();
}

int statfs(const char* path, struct statfs* system) noexcept {
  const int status = reinterpret_cast<decltype(&statfs)>(dlsym(RTLD_NEXT, "statfs"))(path, system);
  if (std::getenv("SITE_LUSTRE") != nullptr && std::strstr(path, ".unfinished") != nullptr) system->f_type = 0x0bd00bd0;
  return status;
}

int ioctl(int descriptor, unsigned long request, ...) noexcept {
  std::va_list arguments;
  va_start(arguments, request);
  void* argument = va_arg(arguments, void*);
  va_end(arguments);
  const char* log = std::getenv("SITE_LUSTRE");
  if (log == nullptr || request != 0x4008669a)
    return reinterpret_cast<decltype(&ioctl)>(dlsym(RTLD_NEXT, "ioctl"))(descriptor, request, argument);
  constexpr int layout_bytes = 32;
  std::ofstream(log, std::ios::app | std::ios::binary).write(static_cast<const char*>(argument), layout_bytes);
  return 0;
}
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
