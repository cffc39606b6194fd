#pragma once

#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <span>

#include "backends/cuda/driver.hpp"
#include "device/backend.hpp"

namespace frit::cuda {

/// Copies between the host and a GPU, in the stream's order. They pass through pinned memory in pieces, so
/// the host fills or empties one piece while the GPU moves another.
class Transfers {
 public:
  explicit Transfers(const Context& context) : context_(context) {}

  /// Returns once `bytes` have been read, which does not wait for the GPU unless much is under way.
  void upload(Address destination, std::span<const std::byte> bytes);
  void download(Address source, std::span<std::byte> bytes);
  std::unique_ptr<device::Download> start_download(Address source, std::size_t size);

 private:
  struct Pinned {
    std::byte* address;
    std::size_t capacity;
    Event last_use;
  };
  class Piece;

  Pinned take(std::size_t size);
  void give_back(const Pinned& pinned) noexcept;

  const Context& context_;
  std::mutex mutex_;
  std::map<std::size_t, std::deque<Pinned>>
      idle_;  // By capacity, oldest first. The GPU may still be using them.
};

}  // namespace frit::cuda
