// The C functions. No exception leaves them.
#include "core/base/sized_struct.hpp"
#include "core/base/text.hpp"
#include "library/session.hpp"

using namespace slabflow;

struct slabflow_job {
  library::Session session;
  /// The first failure of a call that has no status, which the next run reports.
  StickyError deferred{};
  Scalars scalars{};
  std::string message{};
};

namespace {

std::string required(const char* text, const char* what) {
  if (text == nullptr) refuse({}, "{} is NULL", what);
  return text;
}

template <class Body>
slabflow_job* new_job(Body&& body) noexcept {
  auto* job = new (std::nothrow) slabflow_job;
  if (job != nullptr) job->deferred.attempt([&] { body(job->session); });
  return job;
}

template <class Body>
void deferring(slabflow_job* job, Body&& body) noexcept {
  StickyError outcome;
  if (job != nullptr) outcome.attempt([&] { body(job->session); });
  if (outcome.failed() && !job->deferred.failed()) job->deferred = outcome;
}

template <class Body>
slabflow_status reporting(slabflow_job* job, Body&& body) noexcept {
  if (job == nullptr) return SLABFLOW_MISTAKE;
  job->message.clear();
  slabflow_status status = SLABFLOW_FAILED;
  StickyError().attempt([&] {
    try {
      body();
      status = SLABFLOW_OK;
    } catch (const std::exception& error) {
      const auto* agreed = dynamic_cast<const AgreedError*>(&error);
      if (agreed != nullptr ? agreed->is_mistake() : dynamic_cast<const UserError*>(&error) != nullptr)
        status = SLABFLOW_MISTAKE;
      job->message = error.what();
    }
  });
  return status;
}

library::Binding binding_of(const slabflow_block* box, slabflow_memory memory) {
  return {has_required_members(box) ? widened(box) : Block{}, memory};
}

void check_usable(MPI_Comm comm) {
  int started = 0;
  int ended = 0;
  MPI_Initialized(&started);
  MPI_Finalized(&ended);
  if (started == 0 || ended != 0) refuse({}, "a job runs between MPI_Init_thread and MPI_Finalize");
  int joins_two_groups = 0;
  if (comm != MPI_COMM_NULL) MPI_Comm_test_inter(comm, &joins_two_groups);
  if (comm == MPI_COMM_NULL || joins_two_groups != 0)
    refuse({}, "a job cannot run on MPI_COMM_NULL or on an intercommunicator");
}

const HostArray& scalar_named(const Scalars& scalars, const char* name, const void* place) {
  if (place == nullptr) refuse({}, "the place for the value is NULL");
  if (scalars.empty()) refuse({}, "no run has given scalar results");
  std::vector<std::string> names;
  for (const auto& scalar : scalars) {
    if (names.emplace_back(scalar.first) == required(name, "the name of a result")) return scalar.second;
  }
  throw UserError(unknown_name("scalar result", name, names));
}

}  // namespace

slabflow_job* slabflow_job_from_file(const char* path) {
  return new_job([&](library::Session& session) { session.file = required(path, "the path of the job"); });
}

slabflow_job* slabflow_job_from_text(const char* yaml) {
  return new_job([&](library::Session& session) { session = {"job", required(yaml, "the text of the job")}; });
}

void slabflow_job_free(slabflow_job* job) { delete job; }

void slabflow_job_set(slabflow_job* job, const char* param, const char* value) {
  deferring(job, [&](library::Session& session) {
    session.settings[required(param, "the name of a param")] = required(value, "the value of a param");
  });
}

void slabflow_job_option(slabflow_job* job, const char* option, const char* value) {
  deferring(job, [&](library::Session& session) {
    session.options[required(option, "the name of an option")] = required(value, "the value of an option");
  });
}

void slabflow_job_bind_input(slabflow_job* job, const char* name, const slabflow_block* box, slabflow_memory memory) {
  deferring(job, [&](library::Session& session) {
    session.inputs[required(name, "the name of an input")] = binding_of(box, memory);
  });
}

void slabflow_job_bind_output(slabflow_job* job, const char* name, const slabflow_block* box, slabflow_memory memory) {
  deferring(job, [&](library::Session& session) {
    session.outputs[required(name, "the name of an output")] = binding_of(box, memory);
  });
}

slabflow_status slabflow_job_run(slabflow_job* job, MPI_Comm comm) {
  return reporting(job, [&] {
    job->scalars.clear();
    check_usable(comm);
    const Communicator own(comm);
    own.agree(std::exchange(job->deferred, {}).error());
    std::vector<std::string> warnings;
    job->scalars = job->session.run(own, warnings).scalars;
    job->message = own.broadcast(fmt::to_string(fmt::join(warnings, "\n")));
  });
}

slabflow_status slabflow_job_real(slabflow_job* job, const char* name, double* value) {
  return reporting(job, [&] { *value = scalar_named(job->scalars, name, value).get<double>(); });
}

slabflow_status slabflow_job_integer(slabflow_job* job, const char* name, int64_t* value) {
  return reporting(job, [&] {
    const HostArray& scalar = scalar_named(job->scalars, name, value);
    if (!scalar.fits(SLABFLOW_INT64)) refuse({}, "'{}' is {}, which is no int64", name, scalar.text());
    *value = scalar.get<int64_t>();
  });
}

const char* slabflow_job_message(const slabflow_job* job) {
  return job != nullptr ? job->message.c_str() : "the job is NULL";
}
