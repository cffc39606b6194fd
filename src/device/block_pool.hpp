#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <unordered_map>
#include <vector>

namespace frit::device {

inline constexpr std::size_t cache_line = 64;

/// Host memory in size classes. Blocks that are given back are kept for reuse, so that a loop in its steady
/// state has no page faults. Only one thread may use a pool at a time.
///
/// The limit is on the pages that may have been written, in idle blocks too. The rest of a large block's
/// class is only addresses, and so costs nothing.
class BlockPool {
 public:
  explicit BlockPool(std::size_t limit) : limit_(limit) {}
  BlockPool(const BlockPool&) = delete;
  BlockPool& operator=(const BlockPool&) = delete;
  ~BlockPool() { trim(0); }

  /// Blocks in use stay valid even if they pass it.
  void set_limit(std::size_t limit) noexcept;

  /// At least `bytes`, aligned to a cache line. Throws an `Error` if there is not that much.
  void* take(std::size_t bytes);
  /// Takes back what `take(bytes)` gave.
  void give_back(void* address, std::size_t bytes) noexcept;

  /// Counts `bytes` that lie elsewhere as in use. Throws an `Error` if there is not that much.
  void reserve(std::size_t bytes);
  void end_reservation(std::size_t bytes) noexcept { used_bytes_ -= bytes; }

  std::size_t idle_bytes() const noexcept { return idle_bytes_; }
  /// All that counts against the limit.
  std::size_t held_bytes() const noexcept { return used_bytes_ + surplus_bytes_ + idle_bytes_; }

 private:
  struct IdleBlock {
    void* address;
    std::size_t bytes;  // That may have been written.
    std::uint64_t since;
  };
  /// The pages of a block in use that only an earlier, larger user wrote.
  struct Surplus {
    std::size_t offset, bytes;
  };

  void check_room(std::size_t bytes, std::size_t cost) const;
  void* take_idle(std::deque<IdleBlock>& idle, std::size_t cost);
  void* take_new(std::size_t bytes, std::size_t cost);
  /// Returns the blocks that have been idle longest to the system, until at most `bytes` are idle.
  void trim(std::size_t bytes) noexcept;
  /// Returns idle blocks, and then surplus pages, until the limit holds.
  void keep_to_limit() noexcept;

  std::size_t limit_;
  std::vector<std::deque<IdleBlock>> idle_;  // By size class, oldest first.
  std::unordered_map<void*, Surplus> surplus_;
  std::size_t idle_bytes_ = 0;
  std::size_t surplus_bytes_ = 0;
  std::size_t used_bytes_ = 0;
  std::size_t peak_bytes_ = 0;
  std::uint64_t clock_ = 0;
};

}  // namespace frit::device
