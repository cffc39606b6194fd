#include "device/block_pool.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstdlib>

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

BlockPool::BlockPool(std::size_t limit) : limit_(limit), idle_(class_of(limit) + 1) {}

void* BlockPool::take(std::size_t bytes) {
  if (bytes > limit_ - used_bytes_) {
    detail::fail(ErrorKind::memory, "out of memory: cannot allocate ", bytes, " bytes with ", used_bytes_,
                 " of ", limit_, " in use");
  }
  const std::size_t size_class = class_of(bytes);
  std::deque<IdleBlock>& idle = idle_[size_class];
  void* address = nullptr;
  if (idle.empty()) {
    address = take_new(bytes);
  } else {
    address = idle.back().address;
    idle.pop_back();
    idle_bytes_ -= class_bytes(size_class);
  }
  poison(address, class_bytes(size_class));
  unpoison(address, bytes);
  used_bytes_ += bytes;
  peak_bytes_ = std::max(peak_bytes_, used_bytes_);
  return address;
}

void* BlockPool::take_new(std::size_t bytes) {
  // The phases of a loop use different classes, so the pool needs some room beyond the peak.
  const std::size_t used = used_bytes_ + bytes;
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
  used_bytes_ -= bytes;
  poison(address, class_bytes(size_class));
  try {
    idle_[size_class].push_back({address, ++clock_});
  } catch (const std::bad_alloc&) {
    return release(address, class_bytes(size_class));
  }
  idle_bytes_ += class_bytes(size_class);
  trim(limit_ / 4);
}

void BlockPool::trim(std::size_t bytes) noexcept {
  const auto age = [](const std::deque<IdleBlock>& blocks) {
    return blocks.empty() ? UINT64_MAX : blocks[0].since;
  };
  while (idle_bytes_ > bytes) {
    const auto oldest = std::ranges::min_element(idle_, {}, age);
    const std::size_t capacity = class_bytes(oldest - idle_.begin());
    release(oldest->front().address, capacity);
    oldest->pop_front();
    idle_bytes_ -= capacity;
  }
}

}  // namespace frit::device
