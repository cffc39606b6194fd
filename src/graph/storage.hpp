#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>

#include "graph/operation.hpp"

namespace frit::graph {

/// A run of memory on one device. Subclasses give it back in their destructors.
class Buffer {
 public:
  Buffer(void* address, std::size_t size, bool owned) noexcept
      : address_(address), size_(size), reusable_(owned) {}
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  virtual ~Buffer() = default;

  /// A host pointer on devices that share the host's memory; otherwise it means something to the back end
  /// alone.
  void* address() const noexcept { return address_; }
  std::size_t size() const noexcept { return size_; }

  /// Whether an operation may overwrite it once nothing else reads it. Mapped and borrowed memory may not be.
  bool reusable() const noexcept { return reusable_.load(std::memory_order_relaxed); }
  /// Records that other code has seen the address.
  void mark_exported() noexcept { reusable_.store(false, std::memory_order_relaxed); }

 private:
  void* address_;
  std::size_t size_;
  std::atomic<bool> reusable_;
};

/// An index check that a value depends on, and that failed or has yet to finish.
class Fault {
 public:
  virtual ~Fault() = default;
  /// Whether the check is known to have passed, without waiting for it.
  virtual bool cleared() const = 0;
  /// Waits for the check, and gives the error's message if it failed.
  virtual std::optional<std::string> message() const = 0;
};

/// A computed value.
struct Storage {
  std::shared_ptr<Buffer> buffer;
  Layout layout;
  std::shared_ptr<const Fault> fault;
};

}  // namespace frit::graph
