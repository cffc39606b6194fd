#include "backends/vulkan/queue.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <limits>

namespace frit::vulkan {
namespace {

// The host runs ahead of the device by at most this many submissions.
constexpr std::size_t batch_count = 8;

constexpr VkPipelineStageFlags device_stages =
    VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
constexpr VkAccessFlags device_writes = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
constexpr VkAccessFlags device_reads = VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT;

constexpr std::string_view finishing = "finish the work that a value needs";

void record_barrier(VkCommandBuffer commands, VkPipelineStageFlags later_stages,
                    VkAccessFlags later_accesses) {
  const VkMemoryBarrier barrier{.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                                .srcAccessMask = device_writes,
                                .dstAccessMask = later_accesses};
  vk().CmdPipelineBarrier(commands, device_stages, later_stages, 0, 1, &barrier, 0, nullptr, 0, nullptr);
}

}  // namespace

Queue::Queue(const Adapter& adapter, VkDevice device)
    : adapter_(adapter), device_(device), uploads_(adapter, device, Heap::Purpose::uploads) {
  vk().GetDeviceQueue(device, adapter.queue_family, 0, &queue_);
  const VkSemaphoreTypeCreateInfo type{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO,
                                       .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE};
  timeline_ = create(device, vk().CreateSemaphore, vk().DestroySemaphore,
                     {.sType = VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, .pNext = &type}, "open the device");
  while (batches_.size() < batch_count) batches_.emplace_back(adapter, device, uploads_);
}

void Queue::run(std::span<const Dispatch> dispatches) {
  locked([&] {
    for (const Dispatch& dispatch : dispatches) record(dispatch);
    submit_if_idle();
  });
}

std::vector<double> Queue::run_timed(std::span<const Dispatch> dispatches) {
  if (adapter_.timestamp_bits == 0 || dispatches.empty()) return time_on_host(dispatches);
  std::vector<std::uint64_t> ticks(2 * dispatches.size());
  const auto count = static_cast<std::uint32_t>(ticks.size());
  const auto queries = create(device_, vk().CreateQueryPool, vk().DestroyQueryPool,
                              {.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                               .queryType = VK_QUERY_TYPE_TIMESTAMP,
                               .queryCount = count},
                              "time a kernel");
  locked([&] {
    vk().CmdResetQueryPool(batch_with_room().commands(), queries.get(), 0, count);
    std::uint32_t query = 0;
    const auto mark = [&] {
      barrier();
      vk().CmdWriteTimestamp(open_batch().commands(), VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, queries.get(),
                             query++);
    };
    for (const Dispatch& dispatch : dispatches) {
      batch_with_room(std::span(dispatch.arguments).size_bytes(), dispatch.ranges.size());
      mark();
      record(dispatch);
      mark();
    }
  });
  wait_for_all();
  check(
      vk().GetQueryPoolResults(device_, queries.get(), 0, count, std::span(ticks).size_bytes(), ticks.data(),
                               sizeof(std::uint64_t), VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT),
      "time a kernel");
  const std::uint64_t mask = std::numeric_limits<std::uint64_t>::max() >> (64 - adapter_.timestamp_bits);
  std::vector<double> seconds;
  for (std::size_t i = 0; i < ticks.size(); i += 2) {
    seconds.push_back(static_cast<double>((ticks[i + 1] - ticks[i]) & mask) *
                      adapter_.properties.limits.timestampPeriod / 1e9);
  }
  return seconds;
}

std::vector<double> Queue::time_on_host(std::span<const Dispatch> dispatches) {
  wait_for_all();
  std::vector<double> seconds;
  for (const Dispatch& dispatch : dispatches) {
    const auto start = std::chrono::steady_clock::now();
    run({&dispatch, 1});
    wait_for_all();
    seconds.push_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  return seconds;
}

void Queue::upload(Block& destination, std::span<const std::byte> bytes) {
  if (destination.address != nullptr && is_done(destination.last_use)) {
    std::ranges::copy(bytes, destination.address);
    return;
  }
  for (std::size_t first = 0; first < bytes.size(); first += Batch::staging_bytes) {
    const auto piece = bytes.subspan(first, std::min(Batch::staging_bytes, bytes.size() - first));
    locked([&] {
      Batch& batch = batch_with_room(piece.size());
      order(std::array{Access{&destination, true}});
      batch.upload(destination, first, piece);
    });
  }
}

void Queue::download(Block& source, std::size_t offset, Block& destination, std::size_t size) {
  if (size == 0) return;
  locked([&] {
    Batch& batch = batch_with_room();
    order(std::array{Access{&source, false}, Access{&destination, true}});
    batch.download(source, offset, destination, size);
    submit_if_idle();
  });
}

bool Queue::is_done(std::uint64_t submission) {
  if (submission <= finished_ && !has_failed_) return true;
  locked([&] { submission > submitted_ ? submit_if_idle() : static_cast<void>(poll()); });
  return submission <= finished_;
}

void Queue::wait(std::uint64_t submission) {
  if (submission <= finished_ && !has_failed_) return;
  locked([&] {
    if (submission > submitted_) submit();
  });
  const VkResult result = await(submission);
  locked([&] {
    check(result, finishing);
    poll();
  });
}

void Queue::wait_for_all() {
  locked([&] { submit(); });
  wait(submitted_);
}

void Queue::drain() const noexcept { await(submitted_); }

void Queue::locked(const std::function<void()>& body) {
  const std::lock_guard lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
  try {
    body();
  } catch (...) {
    failure_ = std::current_exception();
    has_failed_ = true;
    throw;
  }
}

std::uint64_t Queue::poll() {
  if (finished_ == submitted_) return finished_;
  std::uint64_t count = 0;
  check(vk().GetSemaphoreCounterValue(device_, timeline_.get(), &count), finishing);
  return finished_ = count;
}

VkResult Queue::await(std::uint64_t submission) const {
  VkSemaphore timeline = timeline_.get();
  const VkSemaphoreWaitInfo info{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO,
                                 .semaphoreCount = 1,
                                 .pSemaphores = &timeline,
                                 .pValues = &submission};
  return vk().WaitSemaphores(device_, &info, std::numeric_limits<std::uint64_t>::max());
}

Batch& Queue::batch_with_room(std::size_t staged_bytes, std::size_t buffers) {
  if (is_open_ && !open_batch().has_room(staged_bytes, buffers)) submit();
  if (!is_open_) {
    if (submitted_ >= finished_ + batch_count) {
      check(await(submitted_ + 1 - batch_count), "finish earlier work");
      poll();
    }
    open_batch().begin();
    is_open_ = true;
  }
  return open_batch();
}

void Queue::record(const Dispatch& dispatch) {
  Batch& batch = batch_with_room(std::span(dispatch.arguments).size_bytes(), dispatch.ranges.size());
  detail::SmallVector<Access, 16> accesses;
  for (const device::BufferRange& range : dispatch.ranges)
    accesses.push_back({&block_of(*range.buffer), range.is_written});
  order({accesses.data(), accesses.size()});
  batch.dispatch(dispatch);
}

// Commands that share no written buffer may overlap, so a barrier comes only where one is needed.
void Queue::order(std::span<const Access> accesses) {
  const auto conflicts = [&](const Access& access) {
    return (access.writes ? access.block->barriers_at_use : access.block->barriers_at_write) == barriers_;
  };
  if (std::ranges::any_of(accesses, conflicts)) barrier();
  for (const auto [block, writes] : accesses) {
    block->barriers_at_use = barriers_;
    block->last_use = submitted_ + 1;
    if (!writes) continue;
    block->barriers_at_write = barriers_;
    block->last_write = submitted_ + 1;
  }
}

void Queue::barrier() {
  record_barrier(open_batch().commands(), device_stages, device_reads | device_writes);
  ++barriers_;
}

void Queue::submit() {
  if (!is_open_) return;
  VkCommandBuffer commands = open_batch().commands();
  record_barrier(commands, VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT | VK_ACCESS_HOST_WRITE_BIT);
  check(vk().EndCommandBuffer(commands), "record work");
  const std::uint64_t number = submitted_ + 1;
  VkSemaphore timeline = timeline_.get();
  const VkTimelineSemaphoreSubmitInfo values{.sType = VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
                                             .signalSemaphoreValueCount = 1,
                                             .pSignalSemaphoreValues = &number};
  const VkSubmitInfo info{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                          .pNext = &values,
                          .commandBufferCount = 1,
                          .pCommandBuffers = &commands,
                          .signalSemaphoreCount = 1,
                          .pSignalSemaphores = &timeline};
  check(vk().QueueSubmit(queue_, 1, &info, nullptr), "submit work");
  is_open_ = false;
  submitted_ = number;
}

void Queue::submit_if_idle() {
  if (poll() == submitted_) submit();
}

}  // namespace frit::vulkan
