#include "backends/common/transfers.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace frit::device {
namespace {

constexpr std::size_t smallest_piece = 4096, largest_piece = std::size_t{2} << 20;
// The host runs ahead of the GPU by at most this much, in pieces of one capacity.
constexpr std::size_t most_pieces = 64, most_bytes = 4 * largest_piece;

std::size_t capacity_for(std::size_t size) { return std::max(std::bit_ceil(size), smallest_piece); }

}  // namespace

/// Staging memory for one copy.
class Transfers::Piece final : public Download {
 public:
  Piece(Transfers& owner, std::size_t size)
      : owner_(owner), staging_(owner.take(capacity_for(size))), size_(size) {}
  Piece(const Piece&) = delete;
  Piece& operator=(const Piece&) = delete;
  ~Piece() override { owner_.give_back(std::move(staging_), capacity_for(size_)); }

  void send(const Buffer& buffer, std::size_t offset, const std::byte* bytes) const {
    std::copy_n(bytes, size_, staging_->address());
    staging_->send(buffer, offset, size_);
  }

  void fetch(const Buffer& buffer, std::size_t offset) const { staging_->fetch(buffer, offset, size_); }

  bool is_done() const override { return staging_->is_done(); }

  std::span<const std::byte> wait() const override {
    staging_->wait();
    return {staging_->address(), size_};
  }

 private:
  Transfers& owner_;
  std::unique_ptr<Staging> staging_;
  std::size_t size_;
};

void Transfers::upload(const Buffer& buffer, std::span<const std::byte> bytes) {
  for (std::size_t first = 0; first < bytes.size(); first += largest_piece) {
    Piece(*this, std::min(largest_piece, bytes.size() - first)).send(buffer, first, bytes.data() + first);
  }
}

void Transfers::download(const Buffer& buffer, std::size_t offset, std::span<std::byte> bytes) {
  const auto start = [&](std::size_t first) {
    return first < bytes.size()
               ? start_download(buffer, offset + first, std::min(largest_piece, bytes.size() - first))
               : nullptr;
  };
  std::unique_ptr<Download> next = start(0);
  for (std::size_t first = 0; next != nullptr; first += largest_piece) {
    const std::unique_ptr<Download> piece = std::exchange(next, start(first + largest_piece));
    std::ranges::copy(piece->wait(), bytes.data() + first);
  }
}

std::unique_ptr<Download> Transfers::start_download(const Buffer& buffer, std::size_t offset,
                                                    std::size_t size) {
  auto piece = std::make_unique<Piece>(*this, size);
  piece->fetch(buffer, offset);
  return piece;
}

std::unique_ptr<Staging> Transfers::take(std::size_t capacity) {
  std::unique_lock lock(mutex_);
  std::deque<std::unique_ptr<Staging>>& idle = idle_[capacity];
  const bool has_enough = idle.size() >= most_pieces || idle.size() * capacity >= most_bytes;
  const bool is_free = !idle.empty() && idle.front()->is_done();
  if (!is_free && !has_enough) {
    lock.unlock();
    return make_staging_(capacity);
  }
  std::unique_ptr<Staging> oldest = std::move(idle.front());
  idle.pop_front();
  lock.unlock();
  if (!is_free) oldest->wait();
  return oldest;
}

void Transfers::give_back(std::unique_ptr<Staging> staging, std::size_t capacity) noexcept {
  const std::lock_guard lock(mutex_);
  idle_[capacity].push_back(std::move(staging));
}

}  // namespace frit::device
