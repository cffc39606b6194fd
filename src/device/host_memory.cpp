#include "device/host_memory.hpp"

#include <array>
#include <cstdint>

#include "device/block_pool.hpp"
#include "device/counters.hpp"
#include "device/fork_safe_mutex.hpp"
#include "device/host_limit.hpp"
#include "device/poison.hpp"
#include "frit/detail/message.hpp"
#include "frit/settings.hpp"

namespace frit::device {
namespace {

using graph::Buffer;

/// The pool of the process, at the present limit. Its mutex must be held.
BlockPool& pool() {
  const auto limit = static_cast<std::size_t>(memory_limit());
  static auto& instance = *new BlockPool(limit);  // Never destroyed: static tensors may outlive it.
  instance.set_limit(limit);
  return instance;
}

void* take_block(std::size_t bytes) {
  const std::lock_guard lock(fork_safe_mutex<BlockPool>());
  return pool().take(bytes);
}

class CountedBuffer : public Buffer {
 public:
  CountedBuffer(void* address, std::size_t bytes) noexcept : Buffer(address, bytes, true) {
    counters().add_bytes(static_cast<std::int64_t>(bytes));
  }
  ~CountedBuffer() override { counters().add_bytes(-static_cast<std::int64_t>(size())); }
};

/// Room for `Capacity` aligned bytes. Aligning by hand keeps to the allocator's fast path.
template <std::size_t Capacity>
struct InlineBytes {
  void* aligned() noexcept {
    return bytes.data() + -reinterpret_cast<std::uintptr_t>(bytes.data()) % cache_line;
  }

  std::array<std::byte, Capacity + cache_line> bytes;
};

/// A buffer that lies in one allocation with its reference count.
template <std::size_t Capacity>
class TinyBuffer final : private InlineBytes<Capacity>, public CountedBuffer {
 public:
  explicit TinyBuffer(std::size_t size) noexcept : CountedBuffer(this->aligned(), size) {
    poison(this->bytes.data(), this->bytes.size());
    unpoison(address(), size);
  }
};

class PooledBuffer final : public CountedBuffer {
 public:
  PooledBuffer(std::size_t bytes, std::size_t room) : CountedBuffer(take_block(room), bytes), room_(room) {}
  ~PooledBuffer() override {
    const std::lock_guard lock(fork_safe_mutex<BlockPool>());
    pool().give_back(address(), room_);
  }

 private:
  std::size_t room_;
};

class BorrowedBuffer final : public Buffer {
 public:
  BorrowedBuffer(const void* address, std::size_t bytes, std::shared_ptr<const void> owner) noexcept
      : Buffer(const_cast<void*>(address), bytes, false), owner_(std::move(owner)) {}

 private:
  std::shared_ptr<const void> owner_;
};

}  // namespace

std::shared_ptr<Buffer> allocate_host(std::size_t bytes) { return allocate_host(bytes, bytes); }

std::shared_ptr<Buffer> allocate_host(std::size_t bytes, std::size_t room) {
  try {
    if (bytes <= 64) return std::make_shared<TinyBuffer<64>>(bytes);
    if (bytes <= 256) return std::make_shared<TinyBuffer<256>>(bytes);
    if (bytes <= 768) return std::make_shared<TinyBuffer<768>>(bytes);
    return std::make_shared<PooledBuffer>(bytes, room);
  } catch (const std::bad_alloc&) {
    detail::fail(ErrorKind::memory, "out of memory: the system refused ", bytes, " bytes");
  }
}

std::shared_ptr<Buffer> borrow_host(const void* address, std::size_t bytes,
                                    std::shared_ptr<const void> owner) {
  return std::make_shared<BorrowedBuffer>(address, bytes, std::move(owner));
}

HostReservation::HostReservation(std::size_t bytes) : bytes_(bytes) {
  const std::lock_guard lock(fork_safe_mutex<BlockPool>());
  pool().reserve(bytes);
}

HostReservation::~HostReservation() {
  const std::lock_guard lock(fork_safe_mutex<BlockPool>());
  pool().end_reservation(bytes_);
}

void apply_memory_limit() {
  const std::lock_guard lock(fork_safe_mutex<BlockPool>());
  pool();
}

}  // namespace frit::device
