#include "core/comm/communicator.hpp"

#include <chrono>
#include <numeric>
#include <thread>

#include "core/base/error.hpp"

#if __has_include(<mpi-ext.h>) && defined(OPEN_MPI)
#include <mpi-ext.h>
#endif

namespace slabflow {
namespace {

using namespace std::chrono_literals;

/// MPI counts in int.
constexpr size_t most_words_at_once = 1 << 26;

MPI_Comm duplicate(MPI_Comm comm) {
  MPI_Comm copy = MPI_COMM_NULL;
  MPI_Comm_dup(comm, &copy);
  MPI_Comm_set_errhandler(copy, MPI_ERRORS_ARE_FATAL);
  return copy;
}

void wait_politely(std::span<MPI_Request> requests) {
  const auto start = std::chrono::steady_clock::now();
  for (int done = 0;
       MPI_Testall(static_cast<int>(requests.size()), requests.data(), &done, MPI_STATUSES_IGNORE), done == 0;) {
    const auto waited = std::chrono::steady_clock::now() - start;
    if (waited > 2ms) {
      std::this_thread::sleep_for(50us);
    } else if (waited > 20us) {
      std::this_thread::yield();
    }
  }
}

/// For begin_totals, whose words are one element of `type`, so that MPI does not cut them apart.
// NOLINTNEXTLINE(readability-non-const-parameter): MPI gives this function its type.
void add_totals(void* theirs, void* own, int* count, MPI_Datatype* type) {
  int bytes = 0;
  MPI_Type_size(*type, &bytes);
  const Index words = bytes / Index{sizeof(Index)};
  for (int element = 0; element < *count; ++element) {
    const auto* from = static_cast<const Index*>(theirs) + element * words;
    auto* into = static_cast<Index*>(own) + element * words;
    for (Index i = 1; i < words; ++i)
      into[i] = i <= into[0] ? wrapping_add(into[i], from[i]) : std::max(into[i], from[i]);
  }
}

}  // namespace

Requests& Requests::operator=(Requests&& other) noexcept {
  std::swap(requests_, other.requests_);
  std::swap(operation_, other.operation_);
  std::swap(type_, other.type_);
  return *this;
}

void Requests::wait() {
  if (!requests_.empty()) wait_politely(requests_);
  requests_.clear();
  if (operation_ != MPI_OP_NULL) MPI_Op_free(&operation_);
  if (type_ != MPI_DATATYPE_NULL) MPI_Type_free(&type_);
}

Communicator::Communicator(MPI_Comm comm) : Communicator(duplicate(comm), Adopt{}) {}

Communicator::Communicator(MPI_Comm comm, Adopt /*tag*/) : comm_(comm) {
  MPI_Comm_rank(comm_, &rank_);
  MPI_Comm_size(comm_, &size_);
}

Communicator::~Communicator() {
  if (comm_ != MPI_COMM_NULL) MPI_Comm_free(&comm_);
}

Communicator Communicator::node() const {
  if (size_ == 1) return {};
  MPI_Comm local = MPI_COMM_NULL;
  MPI_Comm_split_type(comm_, MPI_COMM_TYPE_SHARED, rank_, MPI_INFO_NULL, &local);
  return {local, Adopt{}};
}

Communicator Communicator::by_node() const {
  if (size_ == 1) return {};
  MPI_Comm ordered = MPI_COMM_NULL;
  MPI_Comm_split(comm_, 0, static_cast<int>(node().all_reduce(rank_, Combine::min)), &ordered);
  return {ordered, Adopt{}};
}

Requests Communicator::begin_totals(std::span<Index> words) const {
  Requests totals;
  if (size_ == 1) return totals;
  MPI_Request* request = &totals.requests_.emplace_back();
  const auto count = static_cast<int>(words.size()) - 1;
  if (words[0] == 0 || words[0] == count) {
    // A network may do these two by itself.
    MPI_Iallreduce(MPI_IN_PLACE, &words[1], count, MPI_INT64_T, words[0] == 0 ? MPI_MAX : MPI_SUM, comm_, request);
    return totals;
  }
  MPI_Type_contiguous(count + 1, MPI_INT64_T, &totals.type_);
  MPI_Type_commit(&totals.type_);
  MPI_Op_create(add_totals, 1, &totals.operation_);
  MPI_Iallreduce(MPI_IN_PLACE, words.data(), 1, totals.type_, totals.operation_, comm_, request);
  return totals;
}

void Communicator::all_reduce(std::span<Index> words, Combine how) const {
  const std::array operations{MPI_SUM, MPI_MIN, MPI_MAX, MPI_BOR};
  for (size_t done = 0; size_ > 1 && done < words.size(); done += most_words_at_once) {
    std::array request{MPI_REQUEST_NULL};
    MPI_Iallreduce(MPI_IN_PLACE, words.data() + done,
                   static_cast<int>(std::min(most_words_at_once, words.size() - done)), MPI_INT64_T,
                   operations.at(static_cast<size_t>(how)), comm_, request.data());
    wait_politely(request);
  }
}

Index Communicator::all_reduce(Index word, Combine how) const {
  all_reduce({&word, 1}, how);
  return word;
}

void Communicator::all_reduce(std::span<Index> words, const std::function<void(Index*, const Index*)>& merge) const {
  std::vector<Index> received(words.size());
  for (int distance = 1; distance < size_; distance *= 2) {
    if (rank_ % (2 * distance) == distance)
      transfer(std::array{Message{rank_ - distance, std::as_writable_bytes(words)}}, {});
    if (rank_ % (2 * distance) != 0 || rank_ + distance >= size_) continue;
    transfer({}, std::array{Message{rank_ + distance, std::as_writable_bytes(std::span(received))}});
    merge(words.data(), received.data());
  }
  if (size_ > 1) MPI_Bcast(words.data(), static_cast<int>(words.size()), MPI_INT64_T, 0, comm_);
}

std::vector<std::vector<Index>> Communicator::all_gather(std::span<const Index> words) const {
  if (size_ == 1) return {{words.begin(), words.end()}};
  std::vector<int> counts(size_);
  const auto own = static_cast<int>(words.size());
  MPI_Allgather(&own, 1, MPI_INT, counts.data(), 1, MPI_INT, comm_);
  std::vector<int> offsets(size_ + 1);
  std::partial_sum(counts.begin(), counts.end(), offsets.begin() + 1);
  std::vector<Index> all(offsets.back() + 1);
  MPI_Allgatherv(words.data(), own, MPI_INT64_T, all.data(), counts.data(), offsets.data(), MPI_INT64_T, comm_);
  std::vector<std::vector<Index>> by_rank;
  by_rank.reserve(size_);
  for (int rank = 0; rank < size_; ++rank)
    by_rank.emplace_back(all.begin() + offsets[rank], all.begin() + offsets[rank + 1]);
  return by_rank;
}

std::vector<std::string> Communicator::all_gather(const std::string& bytes) const {
  std::vector<Index> own(bytes.size() / sizeof(Index) + 2);
  bytes.copy(reinterpret_cast<char*>(own.data()), bytes.size());
  own.back() = std::ssize(bytes);
  std::vector<std::string> by_rank;
  for (const std::vector<Index>& words : all_gather(own))
    by_rank.emplace_back(reinterpret_cast<const char*>(words.data()), words.back());
  return by_rank;
}

bool Communicator::all_have(uint64_t number) const {
  std::array<Index, 2> bounds{static_cast<Index>(number), static_cast<Index>(~number)};
  all_reduce(bounds, Combine::max);
  return bounds[0] == ~bounds[1];
}

std::string Communicator::broadcast(std::string text, int root) const {
  text.resize(all_reduce(rank_ == root ? std::ssize(text) : 0, Combine::max));
  if (size_ > 1) MPI_Bcast(text.data(), static_cast<int>(text.size()), MPI_CHAR, root, comm_);
  return text;
}

void Communicator::transfer(std::span<const Message> sends, std::span<const Message> receives) const {
  post(sends, receives, 0).wait();
}

Requests Communicator::begin_transfer(std::span<const Message> sends, std::span<const Message> receives) const {
  return post(sends, receives, 1);
}

Requests Communicator::post(std::span<const Message> sends, std::span<const Message> receives, int tag) const {
  Requests all;
  all.requests_.resize(sends.size() + receives.size());
  MPI_Request* request = all.requests_.data();
  for (const Message& in : receives)
    MPI_Irecv(in.bytes.data(), static_cast<int>(in.bytes.size()), MPI_BYTE, in.peer, tag, comm_, request++);
  for (const Message& out : sends)
    MPI_Isend(out.bytes.data(), static_cast<int>(out.bytes.size()), MPI_BYTE, out.peer, tag, comm_, request++);
  return all;
}

std::string Communicator::library_version() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  MPI_Get_library_version(text.data(), &length);
  return text.data();
}

bool Communicator::claims_cuda_support() {
#if defined(MPIX_CUDA_AWARE_SUPPORT) || defined(MPIX_GPU_SUPPORT_CUDA)
  return MPIX_Query_cuda_support() == 1;
#else
  return false;
#endif
}

uint64_t Communicator::wrapping_sum(uint64_t share) const {
  // Sums wrap around, which MPI promises only for its unsigned types; so the halves are added apart.
  std::array<Index, 2> halves{static_cast<Index>(share & 0xffffffffU), static_cast<Index>(share >> 32)};
  all_reduce(halves, Combine::sum);
  return static_cast<uint64_t>(halves[0]) + (static_cast<uint64_t>(halves[1]) << 32);
}

void Communicator::agree(const std::exception_ptr& error, bool names_rank) const {
  // The first rank that failed, and whether all did.
  std::array<Index, 2> verdict{error ? rank_ : size_, error ? 1 : 0};
  all_reduce(verdict, Combine::min);
  if (verdict[0] == size_) return;
  std::string message;
  ErrorKind kind = ErrorKind::failure;
  try {
    if (error) std::rethrow_exception(error);
  } catch (const UserError& mistake) {
    message = mistake.what();
    kind = mistake.kind();
  } catch (const std::bad_alloc&) {
    message = "out of host memory; try a smaller --memory or fewer --threads, or ask for more memory";
  } catch (const std::exception& failure) {
    message = failure.what();
  } catch (...) {
    message = "an exception of an unknown type";
  }
  const std::string report = broadcast(static_cast<char>(kind) + message, static_cast<int>(verdict[0]));
  throw AgreedError(report.substr(1) + (verdict[1] == 1 || !names_rank ? "" : fmt::format(" (on rank {})", verdict[0])),
                    static_cast<ErrorKind>(report[0]));
}

}  // namespace slabflow
