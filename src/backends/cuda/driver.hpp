#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

#include "backends/common/shared_library.hpp"

/// The part of CUDA's driver API that frit uses. It is declared here so that building needs no toolkit.
namespace frit::cuda {

inline constexpr std::string_view oldest_release = "CUDA 12.1";

enum class Status : int { success = 0, out_of_memory = 2, not_ready = 600 };  // NOLINT(performance-enum-size)

using Address = std::uint64_t;
using ContextHandle = struct OpaqueContext*;
using Stream = struct OpaqueStream*;
using Event = struct OpaqueEvent*;
using Module = struct OpaqueModule*;
using Function = struct OpaqueFunction*;
using Graph = struct OpaqueGraph*;
using GraphNode = struct OpaqueGraphNode*;
using ExecutableGraph = struct OpaqueExecutableGraph*;

// Of `CUdevice_attribute`, `CUfunction_attribute`, and the flags of streams and events.
inline constexpr int multiprocessor_count = 16, capability_major = 75, capability_minor = 76,
                     most_shared_bytes = 97;
inline constexpr int dynamic_shared_limit = 8;
inline constexpr unsigned non_blocking_stream = 1, untimed_event = 2;

/// `CUDA_KERNEL_NODE_PARAMS_v2`.
struct KernelCall {
  Function function = nullptr;
  unsigned grid_x = 1, grid_y = 1, grid_z = 1;
  unsigned block_x = 1, block_y = 1, block_z = 1;
  unsigned shared_bytes = 0;
  void** arguments = nullptr;
  void** extra = nullptr;
  void* library_kernel = nullptr;
  ContextHandle context = nullptr;
};

struct Driver {
  void* library;
  device::Symbol find(const char* name) const { return {library, name, oldest_release}; }

  // clang-format off
  Status (*initialize)(unsigned) = find("cuInit");
  Status (*version)(int*) = find("cuDriverGetVersion");
  Status (*describe_error)(Status, const char**) = find("cuGetErrorString");

  Status (*count_devices)(int*) = find("cuDeviceGetCount");
  Status (*get_device)(int*, int) = find("cuDeviceGet");
  Status (*device_name)(char*, int, int) = find("cuDeviceGetName");
  Status (*device_attribute)(int*, int, int) = find("cuDeviceGetAttribute");
  Status (*device_memory)(std::size_t*, int) = find("cuDeviceTotalMem_v2");
  Status (*retain_context)(ContextHandle*, int) = find("cuDevicePrimaryCtxRetain");
  Status (*push_context)(ContextHandle) = find("cuCtxPushCurrent_v2");
  Status (*pop_context)(ContextHandle*) = find("cuCtxPopCurrent_v2");

  Status (*create_stream)(Stream*, unsigned) = find("cuStreamCreate");
  Status (*wait_for_stream)(Stream) = find("cuStreamSynchronize");
  Status (*wait_for_context)() = find("cuCtxSynchronize");
  Status (*order_after)(Stream, Event, unsigned) = find("cuStreamWaitEvent");
  Status (*create_event)(Event*, unsigned) = find("cuEventCreate");
  Status (*record_event)(Event, Stream) = find("cuEventRecord");
  Status (*query_event)(Event) = find("cuEventQuery");
  Status (*wait_for_event)(Event) = find("cuEventSynchronize");
  Status (*time_between)(float*, Event, Event) = find("cuEventElapsedTime");
  Status (*destroy_event)(Event) = find("cuEventDestroy_v2");

  Status (*allocate)(Address*, std::size_t) = find("cuMemAlloc_v2");
  Status (*free)(Address) = find("cuMemFree_v2");
  Status (*memory_info)(std::size_t*, std::size_t*) = find("cuMemGetInfo_v2");
  Status (*allocate_pinned)(void**, std::size_t, unsigned) = find("cuMemHostAlloc");
  Status (*copy_to_device)(Address, const void*, std::size_t, Stream) = find("cuMemcpyHtoDAsync_v2");
  Status (*copy_to_host)(void*, Address, std::size_t, Stream) = find("cuMemcpyDtoHAsync_v2");

  Status (*load_module)(Module*, const void*) = find("cuModuleLoadData");
  Status (*unload_module)(Module) = find("cuModuleUnload");
  Status (*get_function)(Function*, Module, const char*) = find("cuModuleGetFunction");
  Status (*set_function_attribute)(Function, int, int) = find("cuFuncSetAttribute");
  Status (*launch)(Function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Stream,
                   void**, void**) = find("cuLaunchKernel");

  Status (*create_graph)(Graph*, unsigned) = find("cuGraphCreate");
  Status (*destroy_graph)(Graph) = find("cuGraphDestroy");
  Status (*add_kernel)(GraphNode*, Graph, const GraphNode*, std::size_t, const KernelCall*) =
      find("cuGraphAddKernelNode_v2");
  Status (*instantiate)(ExecutableGraph*, Graph, std::uint64_t) = find("cuGraphInstantiateWithFlags");
  Status (*destroy_executable)(ExecutableGraph) = find("cuGraphExecDestroy");
  Status (*update_kernel)(ExecutableGraph, GraphNode, const KernelCall*) =
      find("cuGraphExecKernelNodeSetParams_v2");
  Status (*launch_graph)(ExecutableGraph, Stream) = find("cuGraphLaunch");
  // clang-format on
};

/// Loads the driver on the first call. Throws an `Error` that says why if there is none.
const Driver& driver();

/// The newest release of CUDA that the driver runs, such as 13.
int driver_major();

/// Opens `name`.so.N of the toolkit, no newer than the driver. Null if there is none.
void* open_toolkit_library(std::string_view name);

/// Throws an `Error` that names `action`, unless `status` is success.
void check(Status status, std::string_view action);

using OwnedEvent = std::unique_ptr<OpaqueEvent, Status (*)(Event)>;
/// An event of the current context.
OwnedEvent make_event(unsigned flags);

/// A GPU's primary context, which other libraries in the process share, and the one stream that all of frit's
/// work on it runs in.
struct Context {
  explicit Context(int device);

  ContextHandle handle = nullptr;
  Stream stream = nullptr;
};

/// Makes a context the thread's current one, and afterwards puts the earlier one back. If that fails, so does
/// the next call to the driver.
class Current {
 public:
  explicit Current(const Context& context) noexcept
      : pushed_(driver().push_context(context.handle) == Status::success) {}
  Current(const Current&) = delete;
  Current& operator=(const Current&) = delete;
  ~Current() {
    ContextHandle popped = nullptr;
    if (pushed_) driver().pop_context(&popped);
  }

 private:
  bool pushed_;
};

}  // namespace frit::cuda
