#include "backends/webgpu/queue.hpp"

#include <algorithm>
#include <bit>
#include <chrono>
#include <cstring>
#include <optional>

#include "backends/webgpu/abort_guard.hpp"
#include "dtype/sizes.hpp"

namespace frit::webgpu {
namespace {

// A batch is submitted at this many kernels, so that the device works while the host records more.
constexpr int batch_dispatches = 64;
constexpr std::size_t most_in_flight = 16;
constexpr std::size_t constant_bytes = 256 << 10;
// An upload up to this size travels with a batch's arguments.
constexpr std::size_t small_upload = 32 << 10;
// Transfers are cut into pieces, of which only a few hold staging memory at once.
constexpr std::size_t piece_bytes = 8 << 20;
constexpr std::size_t most_staged_bytes = 4 * piece_bytes;
constexpr std::size_t least_staging = 4 << 10;
constexpr std::size_t most_idle_of_a_size = 8;
// Of a query set.
constexpr std::size_t most_timestamps = 4096;

// Copies move whole words.
constexpr std::size_t word = 4;

}  // namespace

/// Bytes on their way through a buffer that the host can map.
struct Queue::Readback {
  std::span<std::byte> destination;
  std::vector<std::byte> own_bytes;  // The destination, if no caller waits with one.
  std::size_t skipped = 0;           // Before them in the staging buffer.
  Handle<WGPUBuffer> staging;
  std::optional<WGPUMapAsyncStatus> status;
  std::atomic<bool> is_done = false;

  std::size_t copied() const { return align_up(skipped + destination.size(), word); }
  std::size_t capacity() const { return std::bit_ceil(std::max(copied(), least_staging)); }
};

class Queue::PendingDownload final : public device::Download {
 public:
  PendingDownload(Queue& queue, std::shared_ptr<Readback> readback)
      : queue_(queue), readback_(std::move(readback)) {}

  bool is_done() const override { return readback_->is_done; }

  std::span<const std::byte> wait() const override {
    if (!is_done()) queue_.finish();
    return readback_->destination;
  }

 private:
  Queue& queue_;
  std::shared_ptr<Readback> readback_;
};

/// Waits, when a thread ends, for what has been submitted. A driver's threads must be idle before the process
/// destroys its statics, and only a thread's own objects are sure to be destroyed before all of those.
class Queue::ThreadEnd {
 public:
  explicit ThreadEnd(Queue& queue) : queue_(queue) {}
  ThreadEnd(const ThreadEnd&) = delete;
  ThreadEnd& operator=(const ThreadEnd&) = delete;

  ~ThreadEnd() {
    try {
      const auto held = queue_.lock();
      queue_.wait(nullptr);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a lost or forked device has no work.
    }
  }

 private:
  Queue& queue_;
};

Queue::Queue(Context& context)
    : context_(context),
      queue_(wgpu().DeviceGetQueue(context.device())),
      constants_(context.buffer(
          constant_bytes, WGPUBufferUsage_Uniform | WGPUBufferUsage_CopySrc | WGPUBufferUsage_CopyDst)) {}

void Queue::run(std::span<const Dispatch> dispatches) {
  const auto held = lock();
  for (const Dispatch& dispatch : dispatches) {
    record(dispatch);
    if (dispatch_count_ >= batch_dispatches) submit();
  }
}

std::vector<double> Queue::run_timed(std::span<const Dispatch> dispatches) {
  const auto held = lock();
  drain();
  std::vector<double> seconds;
  while (seconds.size() < dispatches.size()) {
    const std::span rest = dispatches.subspan(seconds.size());
    if (context_.adapter().has_timestamps) {
      time_on_device(rest.first(std::min(rest.size(), most_timestamps / 2)), seconds);
      continue;
    }
    const auto start = std::chrono::steady_clock::now();
    record(rest.front());
    drain();
    seconds.push_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  return seconds;
}

void Queue::time_on_device(std::span<const Dispatch> dispatches, std::vector<double>& seconds) {
  std::vector<std::uint64_t> ticks(2 * dispatches.size());
  const std::span bytes = std::as_writable_bytes(std::span(ticks));
  const auto count = static_cast<std::uint32_t>(ticks.size());
  const WGPUQuerySetDescriptor descriptor{.type = WGPUQueryType_Timestamp, .count = count};
  const Handle<WGPUQuerySet> queries(wgpu().DeviceCreateQuerySet(context_.device(), &descriptor));
  context_.check("time kernels");
  const auto results = context_.buffer(bytes.size(), WGPUBufferUsage_QueryResolve | WGPUBufferUsage_CopySrc);
  for (std::uint32_t i = 0; i < count; i += 2) {
    const WGPUComputePassTimestampWrites timestamps{queries.get(), i, i + 1};
    record(dispatches[i / 2], &timestamps);
    end_pass();
  }
  wgpu().CommandEncoderResolveQuerySet(encoder(), queries.get(), 0, count, results.get(), 0);
  read(results.get(), 0, bytes);
  const double tick = wgpu().QueueGetTimestampPeriod(queue_) * 1e-9;
  for (std::size_t i = 0; i < count; i += 2) {
    seconds.push_back(static_cast<double>(std::max(ticks[i + 1], ticks[i]) - ticks[i]) * tick);
  }
}

void Queue::upload(WGPUBuffer buffer, std::span<const std::byte> bytes) {
  if (bytes.empty()) return;
  const auto held = lock();
  if (bytes.size() <= small_upload) {
    const std::uint32_t offset = stage(bytes);
    end_pass();
    wgpu().CommandEncoderCopyBufferToBuffer(encoder(), constants_.get(), offset, buffer, 0,
                                            align_up(bytes.size(), word));
    return;
  }
  // The queue's own writes would do, but lose the device if there is no room to stage them.
  for (std::size_t offset = 0; offset < bytes.size(); offset += piece_bytes) {
    const std::span piece = bytes.subspan(offset, std::min(piece_bytes, bytes.size() - offset));
    const std::size_t size = align_up(piece.size(), word);
    const Handle<WGPUBuffer> staging =
        context_.buffer(size, WGPUBufferUsage_MapWrite | WGPUBufferUsage_CopySrc);
    std::memcpy(wgpu().BufferGetMappedRange(staging.get(), 0, size), piece.data(), piece.size());
    wgpu().BufferUnmap(staging.get());
    end_pass();
    wgpu().CommandEncoderCopyBufferToBuffer(encoder(), staging.get(), 0, buffer, offset, size);
    written_bytes_ += size;
    if (written_bytes_ >= most_staged_bytes) drain();
  }
}

void Queue::download(WGPUBuffer buffer, std::size_t offset, std::span<std::byte> bytes) {
  const auto held = lock();
  read(buffer, offset, bytes);
}

void Queue::read(WGPUBuffer buffer, std::size_t offset, std::span<std::byte> bytes) {
  try {
    for (std::size_t done = 0; done < bytes.size();) {
      const auto readback = std::make_shared<Readback>();
      readback->destination =
          bytes.subspan(done, std::min(bytes.size() - done, piece_bytes - (offset + done) % word));
      read_back(buffer, offset + done, readback);
      done += readback->destination.size();
      if (recorded_readbacks_.size() * piece_bytes >= most_staged_bytes) drain();
    }
  } catch (const Error&) {
    drain();  // No piece may reach `bytes` once the caller has gone.
    throw;
  }
  drain();
}

std::unique_ptr<device::Download> Queue::start_download(WGPUBuffer buffer, std::size_t size) {
  auto readback = std::make_shared<Readback>();
  readback->own_bytes.resize(size);
  readback->destination = readback->own_bytes;
  const auto held = lock();
  read_back(buffer, 0, readback);
  return std::make_unique<PendingDownload>(*this, std::move(readback));
}

void Queue::finish() {
  const auto held = lock();
  drain();
}

std::unique_lock<std::mutex> Queue::lock() {
  context_.check_usable();  // In a forked process the mutex may be held for ever.
  std::unique_lock held(mutex_);
  context_.check_usable();
  return held;
}

WGPUCommandEncoder Queue::encoder() {
  if (encoder_) return encoder_.get();
  Handle<WGPUCommandEncoder> fresh(wgpu().DeviceCreateCommandEncoder(context_.device(), nullptr));
  check_batch("record work");
  encoder_ = std::move(fresh);
  return encoder_.get();
}

void Queue::end_pass() {
  if (pass_) wgpu().ComputePassEncoderEnd(pass_.get());
  pass_.reset();
}

// Gives where in `constants_` the batch finds them.
std::uint32_t Queue::stage(std::span<const std::byte> bytes) {
  const std::size_t size = align_up(bytes.size(), context_.adapter().limits.minUniformBufferOffsetAlignment);
  if (staged_.size() + size > constant_bytes) submit();
  const std::size_t offset = staged_.size();
  staged_.resize(offset + size);
  std::memcpy(&staged_[offset], bytes.data(), bytes.size());
  return static_cast<std::uint32_t>(offset);
}

void Queue::record(const Dispatch& dispatch, const WGPUComputePassTimestampWrites* timestamps) {
  const std::uint32_t offset = stage(std::as_bytes(std::span(dispatch.arguments)));
  if (!pass_) {
    const WGPUComputePassDescriptor descriptor{.timestampWrites = timestamps};
    pass_.reset(wgpu().CommandEncoderBeginComputePass(encoder(), &descriptor));
  }
  wgpu().ComputePassEncoderSetPipeline(pass_.get(), dispatch.pipeline);
  wgpu().ComputePassEncoderSetBindGroup(pass_.get(), 0, dispatch.bindings.get(), 1, &offset);
  wgpu().ComputePassEncoderDispatchWorkgroups(pass_.get(), dispatch.grid[0], dispatch.grid[1], 1);
  ++dispatch_count_;
  check_batch("launch a kernel");
}

void Queue::read_back(WGPUBuffer buffer, std::size_t offset, const std::shared_ptr<Readback>& readback) {
  readback->skipped = offset % word;
  if (auto idle = idle_staging_.extract(readback->capacity())) {
    readback->staging = std::move(idle.mapped());
  } else {
    readback->staging =
        context_.buffer(readback->capacity(), WGPUBufferUsage_MapRead | WGPUBufferUsage_CopyDst);
  }
  end_pass();
  wgpu().CommandEncoderCopyBufferToBuffer(encoder(), buffer, offset - readback->skipped,
                                          readback->staging.get(), 0, readback->copied());
  recorded_readbacks_.push_back(readback);
}

void Queue::submit() {
  if (!encoder_) return;
  end_pass();
  const Handle<WGPUCommandBuffer> commands(wgpu().CommandEncoderFinish(encoder_.get(), nullptr));
  encoder_.reset();
  // The write is in the queue's order too, so earlier batches still read their own.
  if (!staged_.empty()) wgpu().QueueWriteBuffer(queue_, constants_.get(), 0, staged_.data(), staged_.size());
  staged_.clear();
  dispatch_count_ = 0;
  check_batch("submit work");
  WGPUCommandBuffer batch = commands.get();
  WGPUSubmissionIndex submission = 0;
  if (!survives([&] { submission = wgpu().QueueSubmitForIndex(queue_, 1, &batch); }))
    context_.lose("a submission failed");
  context_.check_usable();
  in_flight_.push_back(submission);
  thread_local std::map<Queue*, ThreadEnd> thread_ends;
  thread_ends.try_emplace(this, *this);

  const auto on_mapped = [](WGPUMapAsyncStatus status, WGPUStringView, void* readback, void*) {
    static_cast<Readback*>(readback)->status = status;
  };
  for (std::shared_ptr<Readback>& readback : recorded_readbacks_) {
    wgpu().BufferMapAsync(
        readback->staging.get(), WGPUMapMode_Read, 0, readback->copied(),
        {.mode = WGPUCallbackMode_AllowSpontaneous, .callback = on_mapped, .userdata1 = readback.get()});
    mapping_readbacks_.push_back(std::move(readback));
  }
  recorded_readbacks_.clear();
  if (in_flight_.size() > most_in_flight) {
    wait(&in_flight_.front());
    in_flight_.pop_front();
  }
}

// Waits for one submission, or else for all, and delivers what has been read back.
void Queue::wait(const WGPUSubmissionIndex* submission) {
  check_batch("wait for work");
  if (!survives([&] { wgpu().DevicePoll(context_.device(), 1, submission); })) context_.lose("a wait failed");
  context_.check_usable();
  for (const std::shared_ptr<Readback>& readback : mapping_readbacks_) {
    if (submission != nullptr && !readback->status) continue;
    if (readback->status != WGPUMapAsyncStatus_Success) context_.lose("it did not give a result back");
    check_batch("read a result");
    WGPUBuffer staging = readback->staging.get();
    const void* bytes = wgpu().BufferGetConstMappedRange(staging, 0, readback->copied());
    std::memcpy(readback->destination.data(), static_cast<const std::byte*>(bytes) + readback->skipped,
                readback->destination.size());
    wgpu().BufferUnmap(staging);
    if (idle_staging_.count(readback->capacity()) < most_idle_of_a_size) {
      idle_staging_.emplace(readback->capacity(), std::move(readback->staging));
    }
    readback->staging.reset();
    readback->is_done = true;
  }
  std::erase_if(mapping_readbacks_, [](const auto& readback) { return readback->is_done.load(); });
}

void Queue::drain() {
  context_.check_usable();
  submit();
  if (in_flight_.empty()) return;
  wait(nullptr);
  in_flight_.clear();
  written_bytes_ = 0;
}

// A batch that fails takes with it values that tensors already stand for, so nothing later can be trusted.
void Queue::check_batch(std::string_view doing) {
  try {
    context_.check(doing);
  } catch (const Error& error) {
    context_.lose(error.what());
    context_.check_usable();
  }
}

}  // namespace frit::webgpu
