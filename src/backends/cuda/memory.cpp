#include "backends/cuda/memory.hpp"

#include <algorithm>
#include <bit>
#include <functional>

#include "device/counters.hpp"

namespace frit::cuda {
namespace {

constexpr std::size_t smallest_block = 512;
constexpr std::size_t classes_per_doubling = 8;
// Past this, a class's slack could be what keeps a tensor from fitting.
constexpr std::size_t largest_class_step = std::size_t{32} << 20;
// What may be idle in a program however little memory it uses.
constexpr std::size_t idle_allowance = std::size_t{256} << 20;

std::size_t capacity_for(std::size_t bytes) {
  const std::size_t step =
      std::clamp(std::bit_floor(bytes) / classes_per_doubling, smallest_block, largest_class_step);
  return std::max((bytes + step - 1) / step, std::size_t{1}) * step;
}

}  // namespace

class MemoryPool::Block final : public graph::Buffer {
 public:
  Block(MemoryPool& pool, std::size_t bytes)
      // NOLINTNEXTLINE(performance-no-int-to-ptr): the host never follows it.
      : Buffer(reinterpret_cast<void*>(pool.take(capacity_for(bytes))), bytes, true), pool_(pool) {
    device::counters().add_bytes(static_cast<std::int64_t>(bytes));
  }

  ~Block() override {
    device::counters().add_bytes(-static_cast<std::int64_t>(size()));
    pool_.give_back(address_of(*this), capacity_for(size()));
  }

 private:
  MemoryPool& pool_;
};

std::shared_ptr<graph::Buffer> MemoryPool::allocate(std::size_t bytes) {
  return std::make_shared<Block>(*this, bytes);
}

Address MemoryPool::take(std::size_t capacity) {
  const std::lock_guard lock(mutex_);
  std::vector<Address>& heap = idle_[capacity];
  Address address = 0;
  if (heap.empty()) {
    address = take_new(capacity);
  } else {
    std::ranges::pop_heap(heap, std::greater());
    address = heap.back();
    heap.pop_back();
    idle_bytes_ -= capacity;
  }
  used_bytes_ += capacity;
  peak_bytes_ = std::max(peak_bytes_, used_bytes_);
  return address;
}

Address MemoryPool::take_new(std::size_t capacity) {
  const Current current(context_);
  if (idle_bytes_ > 2 * peak_bytes_ + idle_allowance) free_idle();
  Address address = 0;
  Status status = driver().allocate(&address, capacity);
  if (status == Status::out_of_memory) {
    free_idle();
    status = driver().allocate(&address, capacity);
  }
  if (status == Status::out_of_memory) {
    std::size_t free = 0;
    std::size_t total = 0;
    driver().memory_info(&free, &total);
    detail::fail(ErrorKind::memory, "out of memory on ", device_name_, ": cannot allocate ", capacity,
                 " bytes; ", free, " of ", total, " are free, and tensors hold ", used_bytes_);
  }
  check(status, "allocate memory");
  return address;
}

void MemoryPool::give_back(Address address, std::size_t capacity) noexcept {
  const std::lock_guard lock(mutex_);
  std::vector<Address>& heap = idle_[capacity];
  heap.push_back(address);
  std::ranges::push_heap(heap, std::greater());
  used_bytes_ -= capacity;
  idle_bytes_ += capacity;
}

void MemoryPool::free_idle() {
  check(driver().wait_for_stream(context_.stream), "finish earlier work");
  for (auto& [capacity, heap] : idle_) {
    for (const Address address : heap) driver().free(address);
    heap.clear();
  }
  idle_bytes_ = 0;
}

}  // namespace frit::cuda
