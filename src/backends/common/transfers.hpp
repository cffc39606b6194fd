#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <span>

#include "device/backend.hpp"

namespace frit::device {

/// Host memory that a GPU copies to and from, in the order of its other work.
class Staging {
 public:
  virtual ~Staging() = default;

  virtual std::byte* address() const = 0;
  /// Starts to copy its first `size` bytes into `buffer` at `offset`, or from there.
  virtual void send(const Buffer& buffer, std::size_t offset, std::size_t size) = 0;
  virtual void fetch(const Buffer& buffer, std::size_t offset, std::size_t size) = 0;
  /// Whether the last copy has ended, and a wait for that.
  virtual bool is_done() const = 0;
  virtual void wait() const = 0;
};

/// Copies between the host and a GPU. They pass through staging memory in pieces, so the host fills or
/// empties one piece while the GPU moves another.
class Transfers {
 public:
  using MakeStaging = std::function<std::unique_ptr<Staging>(std::size_t capacity)>;

  explicit Transfers(MakeStaging make_staging) : make_staging_(std::move(make_staging)) {}

  /// Returns once `bytes` have been read, which does not wait for the GPU unless much is under way.
  void upload(const Buffer& buffer, std::span<const std::byte> bytes);
  void download(const Buffer& buffer, std::size_t offset, std::span<std::byte> bytes);
  std::unique_ptr<Download> start_download(const Buffer& buffer, std::size_t offset, std::size_t size);

 private:
  class Piece;

  std::unique_ptr<Staging> take(std::size_t capacity);
  void give_back(std::unique_ptr<Staging> staging, std::size_t capacity) noexcept;

  MakeStaging make_staging_;
  std::mutex mutex_;
  // By capacity, oldest first. The GPU may still be using them.
  std::map<std::size_t, std::deque<std::unique_ptr<Staging>>> idle_;
};

}  // namespace frit::device
