#include <pthread.h>
#include <unistd.h>

#include <algorithm>

#include "backends/common/compile_each.hpp"
#include "backends/common/memory_pool.hpp"
#include "backends/common/on_first_use.hpp"
#include "backends/vulkan/downloads.hpp"
#include "frit/detail/message.hpp"

namespace frit::vulkan {
namespace {

using device::Buffer;

/// What a device needs once it is used. Listing devices opens none.
struct Session {
  Session(const Adapter& adapter, const std::string& name)
      : device(adapter.open()),
        heap(adapter, device.get(), Heap::Purpose::tensors),
        queue(adapter, device.get()),
        downloads(adapter, device.get(), queue),
        pool(name, memory_source(adapter)) {}

  device::MemorySource memory_source(const Adapter& adapter) {
    const auto free = [this](std::span<void* const> blocks) {
      queue.wait_for_all();
      for (void* block : blocks) delete static_cast<Block*>(block);
    };
    return {
        .allocate = [this](std::size_t bytes) -> void* { return heap.try_allocate(bytes).release(); },
        .free = free,
        .largest_block = std::min<std::size_t>(adapter.properties_1_1.maxMemoryAllocationSize, heap.size()),
        // The heap of a driver that runs on the CPU is only a figure.
        .total_bytes = adapter.target.is_software ? std::numeric_limits<std::size_t>::max() : heap.size(),
        .is_host_memory = adapter.target.is_software};
  }

  OwnedDevice device;
  Heap heap;
  Queue queue;
  Downloads downloads;
  device::MemoryPool pool;
};

bool is_main_thread() {
#if defined(__APPLE__)
  return pthread_main_np() != 0;
#else
  return gettid() == getpid();
#endif
}

/// A driver's threads may still be at work when the process starts to destroy the statics that they use. The
/// main thread's own objects go before any of those.
class DrainAtExit {
 public:
  static void watch(const Queue& queue) {
    thread_local DrainAtExit watcher;
    if (std::ranges::find(watcher.queues_, &queue) == watcher.queues_.end())
      watcher.queues_.push_back(&queue);
  }

  ~DrainAtExit() {
    // A forked child has none of the driver's threads.
    if (!is_main_thread() || getpid() != process_) return;
    for (const Queue* queue : queues_) queue->drain();
  }

 private:
  pid_t process_ = getpid();
  std::vector<const Queue*> queues_;
};

class VulkanBackend final : public device::KernelBackend {
 public:
  VulkanBackend(std::size_t number, const Adapter& adapter)
      : KernelBackend(number == 0 ? "vulkan" : detail::text("vulkan:", number)), adapter_(adapter) {}

  std::string description() const override { return adapter_.description(); }

  DTypeSupport support(DType dtype) const override {
    const bool works = adapter_.has_f64 || (dtype != float64 && dtype != complex128);
    return {.store = works, .compute = works};
  }

  const device::Target& target() const override { return adapter_.target; }
  bool shares_host_memory() const override { return false; }

  std::shared_ptr<Buffer> allocate(std::size_t bytes) override { return session().pool.allocate(bytes); }

  void upload(Buffer& buffer, std::span<const std::byte> bytes) override {
    session().queue.upload(block_of(buffer), bytes);
  }

  void download(const Buffer& buffer, std::size_t offset, std::span<std::byte> bytes) override {
    Block& block = block_of(buffer);
    if (!session().heap.is_cached()) return session().downloads.read(block, offset, bytes);
    session().queue.wait(block.last_write);
    std::copy_n(block.address + offset, bytes.size(), bytes.data());
  }

  std::unique_ptr<device::Download> start_download(const Buffer& buffer, std::size_t size) override {
    return session().downloads.start(block_of(buffer), 0, size);
  }

  void synchronize() override { session().queue.wait_for_all(); }

  std::vector<std::shared_ptr<const device::CompiledKernel>> compile(
      std::span<const kernel::Kernel> kernels) override {
    VkDevice device = session().device.get();
    return device::compile_each(kernels, [&](const kernel::Kernel& kernel) {
      return std::make_shared<Code>(adapter_, device, kernel);
    });
  }

  void run(const device::CommandList& list, const device::Bindings& bindings) override {
    session().queue.run(bind(list, bindings));
  }

  std::vector<double> run_timed(const device::CommandList& list, const device::Bindings& bindings) override {
    return session().queue.run_timed(bind(list, bindings));
  }

 private:
  // All that may fail, such as compiling a variant, comes before the first launch is recorded.
  static std::span<const Dispatch> bind(const device::CommandList& list, const device::Bindings& bindings) {
    thread_local std::vector<Dispatch> dispatches;
    const std::size_t count = list.commands.size();
    if (dispatches.size() < count) dispatches.resize(count);
    for (std::size_t i = 0; i < count; ++i) {
      static_cast<const Code&>(*list.commands[i].kernel).bind(list.commands[i], bindings, dispatches[i]);
    }
    return {dispatches.data(), count};
  }

  Session& session() {
    Session& session = session_.get(adapter_, name());
    DrainAtExit::watch(session.queue);
    return session;
  }

  Adapter adapter_;
  device::OnFirstUse<Session> session_;
};

}  // namespace
}  // namespace frit::vulkan

void frit_open_backend(std::vector<std::unique_ptr<frit::device::Backend>>& devices) {
  using namespace frit::vulkan;
  for (const Adapter& adapter : Adapter::find_all()) {
    devices.push_back(std::make_unique<VulkanBackend>(devices.size(), adapter));
  }
}
