#include "backends/common/memory_pool.hpp"

#include <algorithm>
#include <bit>
#include <optional>

#include "device/counters.hpp"
#include "device/host_limit.hpp"
#include "dtype/sizes.hpp"
#include "frit/detail/message.hpp"
#include "frit/settings.hpp"

namespace frit::device {
namespace {

constexpr std::size_t smallest_block = 512;
constexpr std::size_t classes_per_doubling = 8;
// Past this, a class's slack could be what keeps a tensor from fitting.
constexpr std::size_t largest_class_step = std::size_t{32} << 20;
// What may be idle in a program however little memory it uses.
constexpr std::size_t idle_allowance = std::size_t{256} << 20;

/// A block's part of `memory_limit`, if it has one. As a base, it is taken before the block.
class HostShare {
 protected:
  HostShare(const MemorySource& source, std::size_t capacity) {
    if (source.is_host_memory) reservation_.emplace(capacity);
  }

 private:
  std::optional<HostReservation> reservation_;
};

}  // namespace

class MemoryPool::Block final : private HostShare, public graph::Buffer {
 public:
  Block(MemoryPool& pool, std::size_t bytes)
      : HostShare(pool.source_, pool.capacity_for(bytes)),
        Buffer(pool.take(pool.capacity_for(bytes)), bytes, true),
        pool_(pool) {
    counters().add_bytes(static_cast<std::int64_t>(bytes));
  }

  ~Block() override {
    counters().add_bytes(-static_cast<std::int64_t>(size()));
    pool_.give_back(address(), pool_.capacity_for(size()));
  }

 private:
  MemoryPool& pool_;
};

std::shared_ptr<graph::Buffer> MemoryPool::allocate(std::size_t bytes) {
  const std::size_t largest = source_.largest_block / smallest_block * smallest_block;
  if (bytes > largest) {
    detail::fail(ErrorKind::memory, "out of memory on ", device_name_, ": cannot allocate ", bytes,
                 " bytes; its largest buffer has ", largest);
  }
  return std::make_shared<Block>(*this, bytes);
}

std::size_t MemoryPool::capacity_for(std::size_t bytes) const {
  const std::size_t step =
      std::clamp(std::bit_floor(bytes) / classes_per_doubling, smallest_block, largest_class_step);
  return std::min(std::max(align_up(bytes, step), step),
                  source_.largest_block / smallest_block * smallest_block);
}

void* MemoryPool::take(std::size_t capacity) {
  const std::lock_guard lock(mutex_);
  std::vector<void*>& heap = idle_[capacity];
  void* block = nullptr;
  if (heap.empty()) {
    block = take_new(capacity);
  } else {
    std::ranges::pop_heap(heap, std::greater());
    block = heap.back();
    heap.pop_back();
    idle_bytes_ -= capacity;
  }
  used_bytes_ += capacity;
  peak_bytes_ = std::max(peak_bytes_, used_bytes_);
  return block;
}

void* MemoryPool::take_new(std::size_t capacity) {
  if (idle_bytes_ > 2 * peak_bytes_ + idle_allowance) free_idle();
  if (void* block = ask_source(capacity)) return block;
  free_idle();
  if (void* block = ask_source(capacity)) return block;
  detail::fail(ErrorKind::memory, "out of memory on ", device_name_, ": cannot allocate ", capacity,
               " bytes; ", source_.describe ? source_.describe() + ", and " : "", "tensors hold ",
               used_bytes_);
}

void* MemoryPool::ask_source(std::size_t capacity) const {
  std::size_t total = source_.total_bytes;
  if (source_.is_host_memory) total = std::min(total, static_cast<std::size_t>(memory_limit()));
  const std::size_t held = used_bytes_ + idle_bytes_;
  return held <= total && capacity <= total - held ? source_.allocate(capacity) : nullptr;
}

void MemoryPool::give_back(void* block, std::size_t capacity) noexcept {
  const std::lock_guard lock(mutex_);
  std::vector<void*>& heap = idle_[capacity];
  heap.push_back(block);
  std::ranges::push_heap(heap, std::greater());
  used_bytes_ -= capacity;
  idle_bytes_ += capacity;
}

void MemoryPool::free_idle() {
  std::vector<void*> blocks;
  for (const auto& [capacity, heap] : idle_) blocks.insert(blocks.end(), heap.begin(), heap.end());
  source_.free(blocks);
  for (auto& [capacity, heap] : idle_) heap.clear();
  idle_bytes_ = 0;
}

}  // namespace frit::device
