#include "core/machine/device_messages.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <numeric>

namespace slabflow {
namespace {

/// Transports have one protocol for short messages, and one or two for longer ones.
constexpr std::array<Index, 3> message_bytes{64, 32 << 10, 1 << 20};
constexpr Index longest = message_bytes.back();

/// CUDA reserves the host's addresses of device memory, and bars the CPU from them, so a transport that takes them for
/// the host's crashes. While this lives, they hold pages of zeros instead. Such a transport then copies those, and
/// leaves the device's memory as it was.
class HostShadow {
 public:
  explicit HostShadow(std::span<std::byte> pages)
      : pages_(pages), is_open_(mprotect(pages.data(), pages.size(), PROT_READ | PROT_WRITE) == 0) {}
  HostShadow(const HostShadow&) = delete;
  HostShadow& operator=(const HostShadow&) = delete;
  ~HostShadow() {
    if (!is_open_) return;
    madvise(pages_.data(), pages_.size(), MADV_DONTNEED);
    mprotect(pages_.data(), pages_.size(), PROT_NONE);
  }

  bool is_open() const { return is_open_; }

 private:
  std::span<std::byte> pages_;
  bool is_open_;
};

/// No two messages of a trial are alike.
std::vector<Index> words_of(int sender, Index bytes, int ring) {
  std::vector<Index> words(bytes / sizeof(Index));
  std::iota(words.begin(), words.end(), (Index{sender} << 32) + (Index{ring} << 28) + bytes);
  return words;
}

/// Each rank sends to the next. `pages` are the device's, with room for two messages.
bool passes_around(const Communicator& ranks, int ring, Queue& queue, std::span<std::byte> pages, StickyError& error) {
  const int next = (ranks.rank() + 1) % ranks.size();
  const int before = (ranks.rank() + ranks.size() - 1) % ranks.size();
  bool arrived = true;
  for (const Index bytes : ranks.size() > 1 ? std::span(message_bytes) : std::span<const Index>()) {
    std::vector<Index> words = words_of(ranks.rank(), bytes, ring);
    error.attempt([&] {
      queue.upload(pages.data(), words.data(), bytes);
      queue.finish();
    });
    ranks.transfer(std::array{Message{next, pages.first(bytes)}},
                   std::array{Message{before, pages.subspan(longest, bytes)}});
    error.attempt([&] {
      queue.download(words.data(), pages.data() + longest, bytes);
      queue.finish();
    });
    arrived = arrived && words == words_of(before, bytes, ring);
  }
  return arrived;
}

}  // namespace

bool can_send_device_memory(const Communicator& comm, Device& device) {
  const Index page_bytes = sysconf(_SC_PAGESIZE);
  Meter meter;
  Memory memory;
  std::unique_ptr<Queue> queue;
  comm.together([&] {
    memory = device.allocate(2 * longest + page_bytes);
    queue = device.make_queue(meter, false);
  });
  const auto address = reinterpret_cast<Index>(memory.get());
  const std::span pages(memory.get() + (round_up(address, page_bytes) - address), 2 * longest);
  const HostShadow shadow(pages);
  if (comm.all_reduce(shadow.is_open() ? 1 : 0, Combine::min) == 0) return false;
  StickyError error;
  const bool among_all = passes_around(comm, 0, *queue, pages, error);
  const bool within_nodes = passes_around(comm.node(), 1, *queue, pages, error);
  comm.agree(error.error());
  return comm.all_reduce(among_all && within_nodes ? 1 : 0, Combine::min) == 1;
}

}  // namespace slabflow
