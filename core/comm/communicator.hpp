// The MPI calls of a run. All but the point-to-point ones are collective, and all are made by one thread.
#pragma once

#include <mpi.h>

#include <exception>
#include <functional>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "core/base/error.hpp"
#include "slabflow/dtype.hpp"

namespace slabflow {

/// An error that every rank throws at once, with the same message.
class AgreedError : public std::runtime_error {
 public:
  AgreedError(const std::string& message, ErrorKind kind) : std::runtime_error(message), kind_(kind) {}

  ErrorKind kind() const { return kind_; }
  bool is_mistake() const { return kind_ != ErrorKind::failure; }

 private:
  ErrorKind kind_;
};

/// Keeps a rank's first error while it goes on taking part in communication, until the ranks can agree on it.
class StickyError {
 public:
  /// Runs `body` unless there has been an error.
  template <class Body>
  void attempt(Body&& body) noexcept {
    try {
      if (!error_) body();
    } catch (...) {
      error_ = std::current_exception();
    }
  }
  bool failed() const { return static_cast<bool>(error_); }
  const std::exception_ptr& error() const { return error_; }

 private:
  std::exception_ptr error_;
};

enum class Combine { sum, min, max, bitwise_or };

struct Message {
  int peer = 0;
  std::span<std::byte> bytes;
};

/// Messages or a collective that are under way. Their memory must last until wait(), which the destructor calls too.
class Requests {
 public:
  Requests() = default;
  Requests(Requests&& other) noexcept { *this = std::move(other); }
  Requests& operator=(Requests&& other) noexcept;
  ~Requests() { wait(); }

  /// A rank that waits long for the others sleeps, and leaves its core to threads that work.
  void wait();

 private:
  friend class Communicator;
  std::vector<MPI_Request> requests_;
  MPI_Op operation_ = MPI_OP_NULL;
  MPI_Datatype type_ = MPI_DATATYPE_NULL;
};

class Communicator {
 public:
  /// For a process that works alone. It never calls MPI, which therefore need not have started.
  Communicator() = default;
  /// Works on a duplicate of `comm`.
  explicit Communicator(MPI_Comm comm);
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  ~Communicator();

  int rank() const { return rank_; }
  int size() const { return size_; }
  MPI_Comm handle() const { return comm_; }
  /// The ranks that share this one's memory.
  Communicator node() const;

  /// All ranks, numbered so that those of a node follow one another. The first stays the first.
  Communicator by_node() const;

  void all_reduce(std::span<Index> words, Combine how) const;
  Index all_reduce(Index word, Combine how) const;
  void barrier() const { all_reduce(0, Combine::sum); }
  /// `merge(into, from)` is exactly associative and commutative.
  void all_reduce(std::span<Index> words, const std::function<void(Index*, const Index*)>& merge) const;
  /// Begins one collective for sums and maxima. The first word says how many after it are summed, and the rest take
  /// their greatest.
  Requests begin_totals(std::span<Index> words) const;
  std::vector<std::vector<Index>> all_gather(std::span<const Index> words) const;
  std::vector<std::string> all_gather(const std::string& bytes) const;
  /// The sum over all ranks, modulo 2^64.
  uint64_t wrapping_sum(uint64_t share) const;
  /// Whether every rank gives the same number.
  bool all_have(uint64_t number) const;
  std::string broadcast(std::string text, int root = 0) const;

  /// Returns when all are done. Messages between two ranks keep their order.
  void transfer(std::span<const Message> sends, std::span<const Message> receives) const;
  /// Begins the messages and returns at once. They are never matched with those of transfer().
  Requests begin_transfer(std::span<const Message> sends, std::span<const Message> receives) const;

  /// Not collective. Whether the library says that the bytes of a Message may lie on a GPU. Open MPI 4 says so whenever
  /// it was built with CUDA, whatever its transports can do.
  static bool claims_cuda_support();
  /// Not collective, and it works before MPI has started.
  static std::string library_version();

  /// Throws an AgreedError everywhere if any rank has an error: that of the first such rank.
  void agree(const std::exception_ptr& error) const { agree(error, true); }

  /// Runs `body`, which does not communicate, and agrees on its failure.
  template <class Body>
  void together(Body&& body) const {
    StickyError outcome;
    outcome.attempt(body);
    agree(outcome.error());
  }

  /// Runs `body` on rank 0 alone, on behalf of all ranks, and agrees on its failure.
  template <class Body>
  void on_first_rank(Body&& body) const {
    StickyError outcome;
    if (rank_ == 0) outcome.attempt(body);
    agree(outcome.error(), false);
  }

 private:
  void agree(const std::exception_ptr& error, bool names_rank) const;
  Requests post(std::span<const Message> sends, std::span<const Message> receives, int tag) const;
  struct Adopt {};
  Communicator(MPI_Comm comm, Adopt);

  MPI_Comm comm_ = MPI_COMM_NULL;
  int rank_ = 0;
  int size_ = 1;
};

}  // namespace slabflow
