#pragma once

#include <cstdint>
#include <memory>

#include "graph/storage.hpp"

namespace frit::device {

/// What a back end also derives from if other libraries can use its buffers' addresses and its stream.
class Exchange {
 public:
  virtual ~Exchange() = default;

  virtual std::uintptr_t stream() = 0;
  /// Makes later work in `other` wait for all that has been submitted here.
  virtual void order_before(std::uintptr_t other) = 0;
  /// Waits for the work of every library on the device.
  virtual void wait_for_everyone() noexcept = 0;
  /// Keeps `owner` until the buffer has died and the work that reads it is done.
  virtual std::shared_ptr<graph::Buffer> borrow(const void* address, std::size_t bytes,
                                                std::shared_ptr<const void> owner) = 0;
};

}  // namespace frit::device
