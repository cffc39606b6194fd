#include "backends/cuda/transfers.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace frit::cuda {
namespace {

constexpr std::size_t smallest_piece = 4096, largest_piece = std::size_t{2} << 20;
// The host runs ahead of the GPU by at most this much, in pieces of one capacity.
constexpr std::size_t most_pieces = 64, most_bytes = 4 * largest_piece;

}  // namespace

/// Pinned memory for one copy.
class Transfers::Piece final : public device::Download {
 public:
  Piece(Transfers& owner, std::size_t size) : owner_(owner), pinned_(owner.take(size)), size_(size) {}
  Piece(const Piece&) = delete;
  Piece& operator=(const Piece&) = delete;
  ~Piece() override { owner_.give_back(pinned_); }

  void send(Address destination, const std::byte* bytes) const {
    std::copy_n(bytes, size_, pinned_.address);
    mark(driver().copy_to_device(destination, pinned_.address, size_, owner_.context_.stream));
  }

  void fetch(Address source) const {
    mark(driver().copy_to_host(pinned_.address, source, size_, owner_.context_.stream));
  }

  bool is_done() const override {
    const Current current(owner_.context_);
    return driver().query_event(pinned_.last_use) == Status::success;
  }

  std::span<const std::byte> wait() const override {
    const Current current(owner_.context_);
    check(driver().wait_for_event(pinned_.last_use), "finish the work that a value needs");
    return {pinned_.address, size_};
  }

 private:
  void mark(Status copied) const {
    check(copied, "copy between the host and the GPU");
    check(driver().record_event(pinned_.last_use, owner_.context_.stream), "record an event");
  }

  Transfers& owner_;
  Pinned pinned_;
  std::size_t size_;
};

void Transfers::upload(Address destination, std::span<const std::byte> bytes) {
  const Current current(context_);
  for (std::size_t first = 0; first < bytes.size(); first += largest_piece) {
    Piece(*this, std::min(largest_piece, bytes.size() - first))
        .send(destination + first, bytes.data() + first);
  }
}

void Transfers::download(Address source, std::span<std::byte> bytes) {
  const auto start = [&](std::size_t first) {
    return first < bytes.size()
               ? start_download(source + first, std::min(largest_piece, bytes.size() - first))
               : nullptr;
  };
  std::unique_ptr<device::Download> next = start(0);
  for (std::size_t first = 0; next != nullptr; first += largest_piece) {
    const std::unique_ptr<device::Download> piece = std::exchange(next, start(first + largest_piece));
    std::ranges::copy(piece->wait(), bytes.data() + first);
  }
}

std::unique_ptr<device::Download> Transfers::start_download(Address source, std::size_t size) {
  const Current current(context_);
  auto piece = std::make_unique<Piece>(*this, size);
  piece->fetch(source);
  return piece;
}

Transfers::Pinned Transfers::take(std::size_t size) {
  const std::size_t capacity = std::max(std::bit_ceil(size), smallest_piece);
  std::unique_lock lock(mutex_);
  std::deque<Pinned>& idle = idle_[capacity];
  const bool has_enough = idle.size() >= most_pieces || idle.size() * capacity >= most_bytes;
  const bool is_free = !idle.empty() && driver().query_event(idle.front().last_use) == Status::success;
  if (is_free || has_enough) {
    const Pinned oldest = idle.front();
    idle.pop_front();
    lock.unlock();
    if (!is_free) check(driver().wait_for_event(oldest.last_use), "finish earlier work");
    return oldest;
  }
  lock.unlock();
  void* address = nullptr;
  Event event = nullptr;
  check(driver().allocate_pinned(&address, capacity, 0), "allocate pinned host memory");
  check(driver().create_event(&event, untimed_event), "create an event");
  return {static_cast<std::byte*>(address), capacity, event};
}

void Transfers::give_back(const Pinned& pinned) noexcept {
  const std::lock_guard lock(mutex_);
  idle_[pinned.capacity].push_back(pinned);
}

}  // namespace frit::cuda
