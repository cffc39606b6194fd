#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <vector>

namespace frit::device {

inline constexpr std::size_t cache_line = 64;

/// Host memory in size classes. Blocks that are given back are kept for reuse, so that a loop in its steady
/// state has no page faults. Only one thread may use a pool at a time.
class BlockPool {
 public:
  /// Blocks in use never total more than `limit` bytes.
  explicit BlockPool(std::size_t limit);
  BlockPool(const BlockPool&) = delete;
  BlockPool& operator=(const BlockPool&) = delete;
  ~BlockPool() { trim(0); }

  /// At least `bytes`, aligned to a cache line. Throws an `Error` if there is not that much.
  void* take(std::size_t bytes);
  /// Takes back what `take(bytes)` gave.
  void give_back(void* address, std::size_t bytes) noexcept;

  std::size_t idle_bytes() const noexcept { return idle_bytes_; }

 private:
  struct IdleBlock {
    void* address;
    std::uint64_t since;
  };

  void* take_new(std::size_t bytes);
  /// Returns the blocks that have been idle longest to the system, until at most `bytes` are idle.
  void trim(std::size_t bytes) noexcept;

  std::size_t limit_;
  std::vector<std::deque<IdleBlock>> idle_;  // By size class, oldest first.
  std::size_t idle_bytes_ = 0;
  std::size_t used_bytes_ = 0;
  std::size_t peak_bytes_ = 0;
  std::uint64_t clock_ = 0;
};

}  // namespace frit::device
