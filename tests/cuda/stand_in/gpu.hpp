#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <string>

namespace stand_in {

/// The driver's codes.
enum Status : int {  // NOLINT(performance-enum-size)
  success = 0,
  invalid_value = 1,
  out_of_memory = 2,
  not_initialized = 3,
  no_device = 100,
  invalid_device = 101,
  invalid_image = 200,
  invalid_context = 201,
  invalid_handle = 400,
  not_found = 500,
  not_ready = 600,
  launch_failed = 719,
};

/// A setting of the modelled machine, from the environment.
std::int64_t setting(const char* name, std::int64_t otherwise);

/// Says on the standard error which rule a call broke, and gives `status`.
Status refuse(Status status, const std::string& rule);

/// Memory that starts as NaNs, and ends at a page that cannot be touched.
class Allocations {
 public:
  std::byte* allocate(std::size_t bytes);
  bool free(std::byte* address);
  bool contains(const void* address, std::size_t bytes) const;
  std::size_t total() const { return total_; }

 private:
  std::map<const std::byte*, std::size_t> sizes_;
  std::size_t total_ = 0;
};

/// One GPU with its primary context and its one stream. Work waits in the stream until the host waits for it,
/// so whatever the host changes or frees too early does its damage.
struct Gpu {
  /// Runs the stream until `count` pieces of work have been done in all.
  Status run_until(std::uint64_t count);
  Status finish() { return run_until(submitted()); }
  std::uint64_t submitted() const { return done + queue.size(); }

  Allocations memory, pinned;
  std::deque<std::function<Status()>> queue;
  std::uint64_t done = 0;
  Status failure = success;  ///< Once a kernel has failed, so does everything else.
};

/// A second stream, for transfers. It makes the worst of what events leave open: a piece of work reads its
/// input as early as it may, and writes its output as late.
struct SideStream {
  Status run_until(std::uint64_t count);

  Gpu* gpu = nullptr;
  std::deque<std::function<Status()>> queue;
  std::atomic<std::uint64_t> done = 0;
};

}  // namespace stand_in
