#pragma once

#include <exception>
#include <functional>

#include "backends/vulkan/batch.hpp"

namespace frit::vulkan {

/// A device's one queue. Work takes effect in the order of the calls, from any thread. It is submitted at
/// once if the device is idle, and otherwise gathers until a batch is full or a value is read. Submissions
/// are numbered from 1.
///
/// Once recording or submitting has failed, some work has not run, so every later call throws that error.
class Queue {
 public:
  Queue(const Adapter& adapter, VkDevice device);

  void run(std::span<const Dispatch> dispatches);
  /// Runs each alone, waits, and gives the seconds that each took.
  std::vector<double> run_timed(std::span<const Dispatch> dispatches);

  /// Copies `bytes` to the start of `destination`. They are not needed after the call.
  void upload(Block& destination, std::span<const std::byte> bytes);
  void download(Block& source, std::size_t offset, Block& destination, std::size_t size);

  bool is_done(std::uint64_t submission);
  void wait(std::uint64_t submission);
  void wait_for_all();
  /// Waits for what has been submitted, if the device still works.
  void drain() const noexcept;

 private:
  struct Access {
    Block* block;
    bool writes;
  };

  std::vector<double> time_on_host(std::span<const Dispatch> dispatches);
  void locked(const std::function<void()>& body);
  VkResult await(std::uint64_t submission) const;

  // These need the lock.
  std::uint64_t poll();
  Batch& batch_with_room(std::size_t staged_bytes = 0, std::size_t buffers = 0);
  Batch& open_batch() { return batches_[submitted_ % batches_.size()]; }
  void record(const Dispatch& dispatch);
  void order(std::span<const Access> accesses);
  void barrier();
  void submit();
  void submit_if_idle();

  const Adapter& adapter_;
  VkDevice device_;
  VkQueue queue_ = nullptr;
  Owned<VkSemaphore> timeline_;  // It counts the submissions that have finished.
  Heap uploads_;
  std::vector<Batch> batches_;  // A ring.

  std::mutex mutex_;
  bool is_open_ = false;
  std::uint64_t barriers_ = 1;
  std::exception_ptr failure_;
  std::atomic<bool> has_failed_ = false;
  std::atomic<std::uint64_t> submitted_ = 0;
  std::atomic<std::uint64_t> finished_ = 0;  // At least this many have.
};

}  // namespace frit::vulkan
