#include "device/block_pool.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <utility>

#include "device/poison.hpp"
#include "frit/detail/message.hpp"

namespace frit::device {
namespace {

constexpr std::size_t smallest_block = 1024;
constexpr std::size_t classes_per_doubling = 4;
// From here on every class is a whole number of pages, even of 64 KiB ones.
constexpr std::size_t smallest_mapping = std::size_t{256} << 10;
constexpr std::size_t huge_page = std::size_t{2} << 20;
// What may be idle in a program however little memory it uses.
constexpr std::size_t idle_allowance = std::size_t{32} << 20;
// A block goes once so many others have been given back after it, so that one large step is not paid for
// ever.
constexpr std::uint64_t longest_idleness = 1 << 15;
constexpr std::uint64_t sweep_interval = 1 << 10;

std::size_t class_bytes(std::size_t size_class) {
  const std::size_t base = smallest_block << (size_class / classes_per_doubling);
  return base + base / classes_per_doubling * (size_class % classes_per_doubling);
}

/// The smallest class that holds `bytes`.
std::size_t class_of(std::size_t bytes) {
  if (bytes <= smallest_block) return 0;
  const std::size_t doublings = std::bit_width((bytes - 1) / smallest_block) - 1;
  const std::size_t quarters = (bytes - 1) >> doublings;
  return doublings * classes_per_doubling +
         (quarters - smallest_block) / (smallest_block / classes_per_doubling) + 1;
}

/// What a user of `bytes` can make resident.
std::size_t cost_of(std::size_t bytes) {
  static const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  const std::size_t capacity = class_bytes(class_of(bytes));
  return capacity < smallest_mapping ? capacity : (bytes + page - 1) / page * page;
}

/// A block of `capacity` bytes whose first user needs `bytes` of them, or null.
void* acquire(std::size_t capacity, [[maybe_unused]] std::size_t bytes) {
  if (capacity < smallest_mapping) return std::aligned_alloc(cache_line, capacity);
  const std::size_t slack = capacity >= huge_page ? huge_page : 0;
  void* mapping = mmap(nullptr, capacity + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  if (slack == 0) return mapping;

  const std::size_t before = -reinterpret_cast<std::uintptr_t>(mapping) % huge_page;
  std::byte* block = static_cast<std::byte*>(mapping) + before;
  if (before != 0) munmap(mapping, before);
  munmap(block + capacity, slack - before);
#if defined(MADV_HUGEPAGE)
  // A huge page over the tail would make memory resident that nobody asked for.
  madvise(block, bytes / huge_page * huge_page, MADV_HUGEPAGE);
#endif
  return block;
}

void release(void* address, std::size_t capacity) {
  unpoison(address, capacity);
  if (capacity < smallest_mapping) return std::free(address);
  munmap(address, capacity);
}

}  // namespace

void BlockPool::set_limit(std::size_t limit) noexcept {
  if (std::exchange(limit_, limit) == limit) return;
  trim(limit_ / 4);
  keep_to_limit();
}

void BlockPool::check_room(std::size_t bytes, std::size_t cost) const {
  if (cost <= limit_ && used_bytes_ <= limit_ - cost) return;
  detail::fail(ErrorKind::memory, "out of memory: cannot allocate ", bytes, " bytes with ", used_bytes_,
               " in use, and a memory_limit of ", limit_);
}

void* BlockPool::take(std::size_t bytes) {
  const std::size_t cost = bytes > limit_ ? bytes : cost_of(bytes);  // Rounding a vast size would overflow.
  check_room(bytes, cost);
  const std::size_t size_class = class_of(bytes);
  if (size_class >= idle_.size()) idle_.resize(size_class + 1);
  void* address = idle_[size_class].empty() ? take_new(bytes, cost) : take_idle(idle_[size_class], cost);
  poison(address, class_bytes(size_class));
  unpoison(address, bytes);
  used_bytes_ += cost;
  peak_bytes_ = std::max(peak_bytes_, used_bytes_);
  keep_to_limit();
  return address;
}

void* BlockPool::take_idle(std::deque<IdleBlock>& idle, std::size_t cost) {
  const IdleBlock block = idle.back();
  if (block.bytes > cost) {
    surplus_.emplace(block.address, Surplus{cost, block.bytes - cost});
    surplus_bytes_ += block.bytes - cost;
  }
  idle.pop_back();
  idle_bytes_ -= block.bytes;
  return block.address;
}

void* BlockPool::take_new(std::size_t bytes, std::size_t cost) {
  // The phases of a loop use different classes, so the pool needs some room beyond the peak.
  const std::size_t used = used_bytes_ + cost;
  const std::size_t peak = std::max(peak_bytes_, used);
  trim(std::min(peak + peak / 2 + idle_allowance - used, (limit_ - used) / 2));

  const std::size_t capacity = class_bytes(class_of(bytes));
  if (void* address = acquire(capacity, bytes)) return address;
  trim(0);
  if (void* address = acquire(capacity, bytes)) return address;
  detail::fail(ErrorKind::memory, "out of memory: the system refused ", bytes, " bytes with ", used_bytes_,
               " in use");
}

void BlockPool::give_back(void* address, std::size_t bytes) noexcept {
  const std::size_t size_class = class_of(bytes);
  std::size_t written = cost_of(bytes);
  used_bytes_ -= written;
  if (const auto surplus = surplus_.extract(address)) {
    written += surplus.mapped().bytes;
    surplus_bytes_ -= surplus.mapped().bytes;
  }
  poison(address, class_bytes(size_class));
  try {
    idle_[size_class].push_back({address, written, ++clock_});
  } catch (const std::bad_alloc&) {
    return release(address, class_bytes(size_class));
  }
  idle_bytes_ += written;
  if (clock_ % sweep_interval == 0) {
    const auto is_stale = [&](const std::deque<IdleBlock>& blocks) {
      return !blocks.empty() && clock_ - blocks[0].since > longest_idleness;
    };
    while (std::ranges::any_of(idle_, is_stale)) trim(idle_bytes_ - 1);
  }
  trim(limit_ / 4);
  keep_to_limit();
}

void BlockPool::reserve(std::size_t bytes) {
  check_room(bytes, bytes);
  used_bytes_ += bytes;
  keep_to_limit();
}

void BlockPool::keep_to_limit() noexcept {
  if (held_bytes() <= limit_) return;
  trim(limit_ - std::min(limit_, used_bytes_ + surplus_bytes_));
  while (held_bytes() > limit_ && !surplus_.empty()) {
    const auto block = surplus_.extract(surplus_.begin());
    madvise(static_cast<std::byte*>(block.key()) + block.mapped().offset, block.mapped().bytes,
            MADV_DONTNEED);
    surplus_bytes_ -= block.mapped().bytes;
  }
}

void BlockPool::trim(std::size_t bytes) noexcept {
  const auto age = [](const std::deque<IdleBlock>& blocks) {
    return blocks.empty() ? UINT64_MAX : blocks[0].since;
  };
  while (idle_bytes_ > bytes) {
    const auto oldest = std::ranges::min_element(idle_, {}, age);
    release(oldest->front().address, class_bytes(oldest - idle_.begin()));
    idle_bytes_ -= oldest->front().bytes;
    oldest->pop_front();
  }
}

}  // namespace frit::device
