// A stand-in for CUDA's driver: devices, contexts, streams, events and memory. It refuses calls that break
// the documented rules. STAND_IN_GPUS, STAND_IN_CAPABILITY, STAND_IN_MULTIPROCESSORS and STAND_IN_MEMORY
// describe the machine; it has few multiprocessors so that small tensors reach the kernels meant for large
// ones.

#include "driver.hpp"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <mutex>
#include <string_view>
#include <vector>

#include "machine.hpp"

namespace stand_in {
namespace {

struct Event {
  Gpu* gpu;  // Null once it is destroyed.
  bool timed;
  std::uint64_t position = 0;
  std::chrono::steady_clock::time_point reached;
  SideStream* side = nullptr;  // Where it was last recorded, if not in the GPU's own stream.
};

struct State {
  std::mutex mutex;
  std::deque<Gpu> gpus;
  std::deque<SideStream> sides;
  std::deque<Event> events;
  std::map<std::string, std::int64_t, std::less<>> calls;
};

State& state() {
  static auto* const instance = new State;
  return *instance;
}

thread_local std::vector<Gpu*> context_stack;

std::size_t memory_bytes() { return setting("STAND_IN_MEMORY", std::int64_t{2} << 30); }

SideStream* as_side(const void* stream) {
  const auto found =
      std::ranges::find(state().sides, stream, [](const SideStream& side) -> const void* { return &side; });
  return found != state().sides.end() ? &*found : nullptr;
}

int number_of(const Gpu& gpu) {
  const auto found = std::ranges::find(state().gpus, &gpu, [](const Gpu& other) { return &other; });
  return static_cast<int>(found - state().gpus.begin());
}

Status copy(const char* name, void* to, const void* from, std::size_t bytes, Gpu* stream,
            Allocations Gpu::* to_kind, Allocations Gpu::* from_kind) {
  return in_stream(name, stream, [=](Gpu& gpu) {
    if (!(gpu.*to_kind).contains(to, bytes) || !(gpu.*from_kind).contains(from, bytes)) {
      return refuse(invalid_value, "a copy reaches outside this GPU's memory or its pinned memory");
    }
    gpu.queue.emplace_back([=] {
      std::memcpy(to, from, bytes);
      return success;
    });
    return success;
  });
}

}  // namespace

Status in_context(const char* name, const std::function<Status(Gpu&)>& call) {
  const std::lock_guard lock(state().mutex);
  ++state().calls[name];
  if (context_stack.empty()) return refuse(invalid_context, std::string(name) + " has no current context");
  Gpu& gpu = *context_stack.back();
  return gpu.failure != success ? gpu.failure : call(gpu);
}

Status in_stream(const char* name, const Gpu* stream, const std::function<Status(Gpu&)>& call) {
  return in_context(name, [&](Gpu& gpu) {
    return &gpu == stream ? call(gpu)
                          : refuse(invalid_handle, std::string(name) + " is given another context's handle");
  });
}

// NOLINTBEGIN(readability-identifier-naming): the driver's names.
extern "C" {

/// For tests: how often a function that needs a context has been called.
std::int64_t stand_in_calls(const char* name) {
  const std::lock_guard lock(state().mutex);
  return state().calls[name];
}

Status cuInit(unsigned flags) {
  state().gpus.resize(setting("STAND_IN_GPUS", 1));
  return flags != 0 ? invalid_value : state().gpus.empty() ? no_device : success;
}

Status cuDriverGetVersion(int* version) {
  *version = 13000;
  return success;
}

Status cuGetErrorString(Status status, const char** text) {
  *text = status == no_device ? "no CUDA-capable device is detected" : "the stand-in refused";
  return success;
}

Status cuDeviceGetCount(int* count) {
  *count = static_cast<int>(state().gpus.size());
  return *count == 0 ? not_initialized : success;
}

Status cuDeviceGet(int* device, int number) {
  *device = number;
  return number >= 0 && number < std::ssize(state().gpus) ? success : invalid_device;
}

Status cuDeviceGetName(char* name, int room, int /*device*/) {
  std::string_view("Stand-in\0", 9).copy(name, room);
  return success;
}

Status cuDeviceGetAttribute(int* value, int attribute, int /*device*/) {
  const auto capability = static_cast<int>(setting("STAND_IN_CAPABILITY", 90));
  switch (attribute) {
    case 16: *value = static_cast<int>(setting("STAND_IN_MULTIPROCESSORS", 2)); return success;
    case 75: *value = capability / 10; return success;
    case 76: *value = capability % 10; return success;
    case 97: *value = shared_limit(); return success;
    default: return refuse(invalid_value, "this attribute is not modelled");
  }
}

Status cuDeviceTotalMem_v2(std::size_t* bytes, int /*device*/) {
  *bytes = memory_bytes();
  return success;
}

Status cuDevicePrimaryCtxRetain(Gpu** context, int device) {
  *context = &state().gpus.at(device);
  return success;
}

Status cuCtxPushCurrent_v2(Gpu* context) {
  context_stack.push_back(context);
  return success;
}

Status cuCtxPopCurrent_v2(Gpu** context) {
  if (context_stack.empty()) return refuse(invalid_context, "there is no context to pop");
  *context = context_stack.back();
  context_stack.pop_back();
  return success;
}

Status cuStreamCreate(Gpu** stream, unsigned /*flags*/) {
  return in_context(__func__, [&](Gpu& gpu) {
    *stream = &gpu;
    return success;
  });
}

Status cuStreamCreateWithPriority(SideStream** stream, unsigned /*flags*/, int /*priority*/) {
  return in_context(__func__, [&](Gpu& gpu) {
    *stream = &state().sides.emplace_back();
    (*stream)->gpu = &gpu;
    return success;
  });
}

Status cuStreamGetCtx(Gpu* stream, Gpu** context) {
  *context = stream;
  return success;
}

Status cuCtxGetDevice(int* device) {
  return in_context(__func__, [&](Gpu& gpu) {
    *device = number_of(gpu);
    return success;
  });
}

Status cuDeviceGetUuid(char* uuid, int device) {
  std::memset(uuid, device + 1, 16);
  return success;
}

Status cuStreamSynchronize(Gpu* stream) { return in_stream(__func__, stream, &Gpu::finish); }

Status cuCtxSynchronize() { return in_context(__func__, &Gpu::finish); }

// Any other stream stands for another library's, which runs its work as soon as it may.
Status cuStreamWaitEvent(Gpu* stream, Event* event, unsigned /*flags*/) {
  return in_stream(__func__, event->gpu, [&](Gpu& gpu) {
    if (event->side == nullptr) return gpu.run_until(event->position);
    if (stream == &gpu)
      gpu.queue.emplace_back(
          [side = event->side, count = event->position] { return side->run_until(count); });
    return success;
  });
}

Status cuEventCreate(Event** event, unsigned flags) {
  constexpr unsigned disable_timing = 2;
  return in_context(__func__, [&](Gpu& gpu) {
    *event = &state().events.emplace_back(Event{&gpu, (flags & disable_timing) == 0});
    return success;
  });
}

Status cuEventRecord(Event* event, Gpu* stream) {
  return in_stream(__func__, event->gpu, [&](Gpu& gpu) {
    event->side = as_side(stream);
    if ((event->side != nullptr ? event->side->gpu : stream) != &gpu)
      return refuse(invalid_handle, "an event is recorded in another context's stream");
    if (event->side != nullptr) {
      event->position = event->side->done + event->side->queue.size();
      return success;
    }
    if (event->timed) {
      gpu.queue.emplace_back([event] {
        event->reached = std::chrono::steady_clock::now();
        return success;
      });
    }
    event->position = gpu.submitted();
    return success;
  });
}

Status cuEventQuery(Event* event) {
  // A transfer that is stuck holds the driver's lock.
  if (event->side != nullptr) return event->side->done >= event->position ? success : not_ready;
  return in_stream(__func__, event->gpu,
                   [&](Gpu& gpu) { return gpu.done >= event->position ? success : not_ready; });
}

Status cuEventSynchronize(Event* event) {
  return in_stream(__func__, event->gpu, [&](Gpu& gpu) {
    if (event->side == nullptr) return gpu.run_until(event->position);
    return gpu.finish() != success ? gpu.failure : event->side->run_until(event->position);
  });
}

Status cuEventElapsedTime(float* milliseconds, Event* start, Event* end) {
  return in_stream(__func__, start->gpu == end->gpu ? end->gpu : nullptr, [&](Gpu& gpu) {
    for (const Event* event : {start, end}) {
      if (!event->timed || event->position == 0) return refuse(invalid_handle, "an event has no time");
      if (gpu.done < event->position) return not_ready;
    }
    *milliseconds = std::chrono::duration<float, std::milli>(end->reached - start->reached).count();
    return success;
  });
}

Status cuEventDestroy_v2(Event* event) {
  return in_stream(__func__, event->gpu, [&](Gpu&) {
    event->gpu = nullptr;
    return success;
  });
}

Status cuMemAlloc_v2(std::byte** address, std::size_t bytes) {
  return in_context(__func__, [&](Gpu& gpu) {
    if (bytes == 0) return refuse(invalid_value, "an allocation has no bytes");
    if (bytes > memory_bytes() - gpu.memory.total()) return out_of_memory;
    *address = gpu.memory.allocate(bytes);
    return success;
  });
}

Status cuMemFree_v2(std::byte* address) {
  return in_context(__func__, [&](Gpu& gpu) {
    return gpu.memory.free(address) ? success : refuse(invalid_value, "what is freed was not allocated here");
  });
}

Status cuMemGetInfo_v2(std::size_t* free, std::size_t* total) {
  return in_context(__func__, [&](Gpu& gpu) {
    *total = memory_bytes();
    *free = *total - gpu.memory.total();
    return success;
  });
}

Status cuMemHostAlloc(std::byte** address, std::size_t bytes, unsigned /*flags*/) {
  return in_context(__func__, [&](Gpu& gpu) {
    *address = gpu.pinned.allocate(bytes);
    return success;
  });
}

Status cuMemcpyHtoDAsync_v2(void* to, const void* from, std::size_t bytes, Gpu* stream) {
  return copy(__func__, to, from, bytes, stream, &Gpu::memory, &Gpu::pinned);
}

Status cuMemcpyDtoHAsync_v2(void* to, const void* from, std::size_t bytes, Gpu* stream) {
  return copy(__func__, to, from, bytes, stream, &Gpu::pinned, &Gpu::memory);
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)

int shared_limit() {
  const std::int64_t capability = setting("STAND_IN_CAPABILITY", 90);
  return capability == 90   ? most_shared_bytes
         : capability == 80 ? 163 << 10
         : capability > 80  ? 99 << 10
                            : 64 << 10;
}

}  // namespace stand_in
