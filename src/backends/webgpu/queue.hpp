#pragma once

#include <array>
#include <deque>
#include <map>
#include <span>

#include "backends/webgpu/context.hpp"
#include "device/backend.hpp"

namespace frit::webgpu {

/// One launch, ready to be recorded.
struct Dispatch {
  WGPUComputePipeline pipeline;
  std::shared_ptr<WGPUBindGroupImpl> bindings;
  std::vector<std::uint64_t> arguments;
  std::array<std::uint32_t, 2> grid;
};

/// A device's work, in order. Kernels and copies are recorded into a batch, which is submitted when it is
/// full or when the host needs a result. Any thread may call it.
class Queue {
 public:
  explicit Queue(Context& context);

  /// Holds the arguments of a batch's kernels. Each binds it with a dynamic offset.
  WGPUBuffer arguments() const { return constants_.get(); }

  void run(std::span<const Dispatch> dispatches);
  /// Runs them likewise, waits for them, and gives the seconds that each took.
  std::vector<double> run_timed(std::span<const Dispatch> dispatches);

  void upload(WGPUBuffer buffer, std::span<const std::byte> bytes);
  void download(WGPUBuffer buffer, std::size_t offset, std::span<std::byte> bytes);
  std::unique_ptr<device::Download> start_download(WGPUBuffer buffer, std::size_t size);

  /// Waits for all work.
  void finish();

 private:
  struct Readback;
  class PendingDownload;
  class ThreadEnd;

  std::unique_lock<std::mutex> lock();
  WGPUCommandEncoder encoder();
  void end_pass();
  std::uint32_t stage(std::span<const std::byte> bytes);
  void record(const Dispatch& dispatch, const WGPUComputePassTimestampWrites* timestamps = nullptr);
  void read_back(WGPUBuffer buffer, std::size_t offset, const std::shared_ptr<Readback>& readback);
  void read(WGPUBuffer buffer, std::size_t offset, std::span<std::byte> bytes);
  void time_on_device(std::span<const Dispatch> dispatches, std::vector<double>& seconds);
  void submit();
  void wait(const WGPUSubmissionIndex* submission);
  void drain();
  void check_batch(std::string_view doing);

  Context& context_;
  WGPUQueue queue_;
  Handle<WGPUBuffer> constants_;
  std::mutex mutex_;

  // The batch that is being recorded.
  Handle<WGPUCommandEncoder> encoder_;
  Handle<WGPUComputePassEncoder> pass_;
  std::vector<std::byte> staged_;  // What `constants_` is to hold while it runs.
  int dispatch_count_ = 0;
  std::size_t written_bytes_ = 0;  // Uploaded since the last wait, and so still in staging memory.

  std::deque<WGPUSubmissionIndex> in_flight_;
  std::vector<std::shared_ptr<Readback>> recorded_readbacks_, mapping_readbacks_;
  std::multimap<std::size_t, Handle<WGPUBuffer>> idle_staging_;  // By size.
};

}  // namespace frit::webgpu
