#pragma once

#include <memory>
#include <span>

#include "slabflow/dtype.hpp"

namespace slabflow {

/// Bytes that are used again and again, and so are neither cleared nor given back.
class Buffer {
 public:
  /// The contents survive only if there was room already.
  std::byte* resize(Index size) {
    if (size > capacity_ || !memory_) {
      memory_.reset();
      capacity_ = 0;
      memory_.reset(new std::byte[size]);
      capacity_ = size;
    }
    size_ = size;
    return data();
  }

  std::byte* data() const { return memory_.get(); }
  Index size() const { return size_; }
  std::span<const std::byte> bytes() const { return {data(), static_cast<size_t>(size_)}; }

 private:
  std::unique_ptr<std::byte[]> memory_;
  Index size_ = 0;
  Index capacity_ = 0;
};

/// The buffers of one thread while it decodes a chunk.
using DecodeBuffers = std::array<Buffer, 2>;

}  // namespace slabflow
