#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

/// The parts of NCCL and of CUDA's driver that transfers use. They are declared here so that building needs
/// no toolkit.
namespace frit::distributed::nccl {

using Context = struct OpaqueContext*;
using Stream = struct OpaqueStream*;
using Event = struct OpaqueEvent*;
using Handle = struct OpaqueCommunicator*;
using Uuid = std::array<char, 16>;
using UniqueId = std::array<char, 128>;

// NOLINTBEGIN(performance-enum-size): they are the libraries' types.
enum class Status : int { success = 0, not_ready = 600 };
enum class Result : int { success = 0, in_progress = 7 };
enum class Number : int { uint8 = 1, uint32 = 3, uint64 = 5, float32 = 7, float64 = 8 };
enum class Operator : int { sum = 0 };
// NOLINTEND(performance-enum-size)

inline constexpr unsigned non_blocking_stream = 1, untimed_event = 2;

/// A function of a shared library, which converts to a pointer of whatever type it is assigned to.
struct Function {
  Function(const char* library, const char* name);

  template <class Signature>
  operator Signature*() const {
    return reinterpret_cast<Signature*>(address);
  }

  void* address;
};

struct Library {
  static Function in_driver(const char* name) { return {"libcuda.so.1", name}; }
  static Function in_nccl(const char* name) { return {"libnccl.so.2", name}; }

  // clang-format off
  Status (*describe_status)(Status, const char**) = in_driver("cuGetErrorString");
  Status (*context_of)(Stream, Context*) = in_driver("cuStreamGetCtx");
  Status (*push_context)(Context) = in_driver("cuCtxPushCurrent_v2");
  Status (*pop_context)(Context*) = in_driver("cuCtxPopCurrent_v2");
  Status (*current_device)(int*) = in_driver("cuCtxGetDevice");
  // Unlike its successor, this gives all parts of a divided GPU one name. NCCL takes them for one, too.
  Status (*device_uuid)(Uuid*, int) = in_driver("cuDeviceGetUuid");
  Status (*create_stream)(Stream*, unsigned, int) = in_driver("cuStreamCreateWithPriority");
  Status (*order_after)(Stream, Event, unsigned) = in_driver("cuStreamWaitEvent");
  Status (*create_event)(Event*, unsigned) = in_driver("cuEventCreate");
  Status (*record_event)(Event, Stream) = in_driver("cuEventRecord");
  Status (*query_event)(Event) = in_driver("cuEventQuery");
  Status (*wait_for_event)(Event) = in_driver("cuEventSynchronize");

  const char* (*describe_result)(Result) = in_nccl("ncclGetErrorString");
  Result (*make_id)(UniqueId*) = in_nccl("ncclGetUniqueId");
  Result (*join)(Handle*, int, UniqueId, int) = in_nccl("ncclCommInitRank");
  Result (*late_error)(Handle, Result*) = in_nccl("ncclCommGetAsyncError");
  Result (*abort)(Handle) = in_nccl("ncclCommAbort");
  Result (*destroy)(Handle) = in_nccl("ncclCommDestroy");
  Result (*all_reduce)(const void*, void*, std::size_t, Number, Operator, Handle, Stream) = in_nccl("ncclAllReduce");
  Result (*reduce_scatter)(const void*, void*, std::size_t, Number, Operator, Handle, Stream) =
      in_nccl("ncclReduceScatter");
  Result (*all_gather)(const void*, void*, std::size_t, Number, Handle, Stream) = in_nccl("ncclAllGather");
  Result (*broadcast)(const void*, void*, std::size_t, Number, int, Handle, Stream) = in_nccl("ncclBroadcast");
  // clang-format on
};

/// Whether both libraries are here, with all of those functions.
bool is_installed();
/// Loads them on the first call, or throws.
const Library& library();

/// These throw an `Error` unless they are given success.
void check(Status status, std::string_view action);
void check(Result result);

/// Makes a context the thread's current one, and afterwards puts the earlier one back.
class Current {
 public:
  explicit Current(Context context) { check(library().push_context(context), "use the GPU"); }
  Current(const Current&) = delete;
  Current& operator=(const Current&) = delete;
  ~Current() {
    Context popped = nullptr;
    pop_(&popped);
  }

 private:
  Status (*pop_)(Context*) = library().pop_context;
};

}  // namespace frit::distributed::nccl
