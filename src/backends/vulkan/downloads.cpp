#include "backends/vulkan/downloads.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace frit::vulkan {
namespace {

constexpr std::size_t smallest_piece = 256, largest_piece = std::size_t{4} << 20;

}  // namespace

class Downloads::Piece final : public device::Download {
 public:
  Piece(Downloads& owner, std::size_t size) : owner_(owner), size_(size) {
    const std::size_t capacity = std::max(std::bit_ceil(size), smallest_piece);
    const std::lock_guard lock(owner.mutex_);
    const auto idle = owner.idle_.find(capacity);
    entry_ = owner.idle_.extract(
        idle != owner.idle_.end() ? idle : owner.idle_.emplace(capacity, owner.heap_.allocate(capacity)));
  }
  Piece(const Piece&) = delete;
  Piece& operator=(const Piece&) = delete;
  ~Piece() override {
    const std::lock_guard lock(owner_.mutex_);
    owner_.idle_.insert(std::move(entry_));
  }

  Block& block() const { return *entry_.mapped(); }
  bool is_done() const override { return owner_.queue_.is_done(block().last_write); }

  std::span<const std::byte> wait() const override {
    owner_.queue_.wait(block().last_write);
    return {block().address, size_};
  }

 private:
  Downloads& owner_;
  std::size_t size_;
  decltype(idle_)::node_type entry_;
};

std::unique_ptr<device::Download> Downloads::start(Block& source, std::size_t offset, std::size_t size) {
  auto piece = std::make_unique<Piece>(*this, size);
  queue_.download(source, offset, piece->block(), size);
  return piece;
}

void Downloads::read(Block& source, std::size_t offset, std::span<std::byte> bytes) {
  const auto start_at = [&](std::size_t first) {
    return first < bytes.size() ? start(source, offset + first, std::min(largest_piece, bytes.size() - first))
                                : nullptr;
  };
  std::unique_ptr<device::Download> next = start_at(0);
  for (std::size_t first = 0; next != nullptr; first += largest_piece) {
    const std::unique_ptr<device::Download> piece = std::move(next);
    const std::span<const std::byte> arrived = piece->wait();
    next = start_at(first + largest_piece);
    std::ranges::copy(arrived, bytes.data() + first);
  }
}

}  // namespace frit::vulkan
