#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "frit/device.hpp"
#include "graph/program.hpp"
#include "graph/storage.hpp"

namespace frit::device {

using graph::Buffer;

/// Bytes on their way to the host.
class Download {
 public:
  virtual ~Download() = default;
  virtual bool is_done() const = 0;
  virtual std::span<const std::byte> wait() const = 0;
};

/// One device. It lives until the process ends, and any thread may call it.
/// A back end derives from `LibraryBackend` or `KernelBackend`.
class Backend {
 public:
  explicit Backend(std::string name) : name_(std::move(name)) {}
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  const std::string& name() const noexcept { return name_; }
  virtual std::string description() const = 0;
  virtual DTypeSupport support(DType dtype) const = 0;
  virtual DeviceDefaults defaults() const { return {}; }

  // The defaults below serve devices that compute in the host's memory.

  /// Whether buffers' addresses are host pointers.
  virtual bool shares_host_memory() const { return true; }
  virtual std::shared_ptr<Buffer> allocate(std::size_t bytes);
  virtual void upload(Buffer& buffer, std::span<const std::byte> bytes);
  /// Waits for the work that writes `buffer`, and copies from `offset` on.
  virtual void download(const Buffer& buffer, std::size_t offset, std::span<std::byte> bytes);
  /// Starts to copy the first `size` bytes of `buffer` as the work submitted so far leaves them. A device
  /// that never makes its caller wait for long gives none.
  virtual std::unique_ptr<Download> start_download(const Buffer& /*buffer*/, std::size_t /*size*/) {
    return nullptr;
  }
  /// Waits for all work that was submitted.
  virtual void synchronize() {}

 private:
  std::string name_;
};

/// What one `check_index` instruction found.
struct IndexReport {
  std::int64_t failed = 0;
  std::int64_t index = 0;  ///< An index that was out of range, as it was given.
};

/// A device that takes graph operations as they are.
class LibraryBackend : public Backend {
 public:
  using Backend::Backend;

  /// Computes each required output of `program`, which has no `call`, and leaves the others without a buffer.
  /// `reports` has an entry for each `check_index` instruction, in order.
  virtual std::vector<graph::Storage> run(const graph::Program& program,
                                          std::span<const graph::Storage> inputs,
                                          std::span<const std::uint64_t> scalars,
                                          std::span<IndexReport> reports) = 0;
};

}  // namespace frit::device

/// What a back end's library exports. It appends its devices, or throws an `Error` that says why it has none.
extern "C" [[gnu::visibility("default")]] void frit_open_backend(
    std::vector<std::unique_ptr<frit::device::Backend>>& devices);
