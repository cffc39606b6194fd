// An OpenCL layer that alters what the installed driver does, to stand for devices and faults that a test
// machine lacks. The loader puts it before the driver if OPENCL_LAYERS names it. It reads:
//
//   ALTERED_GPU     if set, the device is a small GPU with no f64, no fma and no exact division
//   ALTERED_MEMORY  the bytes that it really has, whatever it reports
//   ALTERED_LOST    while set, all work fails

#include <CL/cl_layer.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <string_view>

namespace {

constexpr std::size_t gpu_workgroup = 256;
constexpr cl_ulong gpu_shared_bytes = 16 << 10;

cl_icd_dispatch driver;
cl_icd_dispatch layer;

std::mutex mutex;

bool is_set(const char* name) { return std::getenv(name) != nullptr; }

std::map<cl_mem, std::size_t>& resident() {
  static std::map<cl_mem, std::size_t> sizes;
  return sizes;
}

cl_int answer(const void* value, std::size_t bytes, void* result, std::size_t* result_bytes) {
  if (result != nullptr) std::memcpy(result, value, bytes);
  if (result_bytes != nullptr) *result_bytes = bytes;
  return CL_SUCCESS;
}

cl_int platform_info(cl_platform_id platform, cl_platform_info which, std::size_t room, void* result,
                     std::size_t* bytes) {
  constexpr std::string_view name = "Altered";
  if (which == CL_PLATFORM_NAME && is_set("ALTERED_GPU"))
    return answer(name.data(), name.size() + 1, result, bytes);
  return driver.clGetPlatformInfo(platform, which, room, result, bytes);
}

cl_int device_info(cl_device_id device, cl_device_info which, std::size_t room, void* result,
                   std::size_t* bytes) {
  const auto give = [&](auto value) { return answer(&value, sizeof(value), result, bytes); };
  switch (is_set("ALTERED_GPU") ? which : 0) {
    case CL_DEVICE_TYPE: return give(cl_device_type{CL_DEVICE_TYPE_GPU});
    case CL_DEVICE_EXTENSIONS: return give('\0');
    case CL_DEVICE_SINGLE_FP_CONFIG: return give(cl_device_fp_config{CL_FP_ROUND_TO_NEAREST | CL_FP_INF_NAN});
    case CL_DEVICE_MAX_WORK_GROUP_SIZE: return give(gpu_workgroup);
    case CL_DEVICE_LOCAL_MEM_SIZE: return give(gpu_shared_bytes);
    case CL_DEVICE_MAX_MEM_ALLOC_SIZE: return give(cl_ulong{128} << 20);
    default: return driver.clGetDeviceInfo(device, which, room, result, bytes);
  }
}

// As on a GPU, a buffer takes no memory until it is used.
cl_int migrate(cl_command_queue queue, cl_uint count, const cl_mem* buffers, cl_mem_migration_flags flags,
               cl_uint wait_count, const cl_event* waits, cl_event* event) {
  if (const char* limit = std::getenv("ALTERED_MEMORY")) {
    std::size_t size = 0;
    driver.clGetMemObjectInfo(buffers[0], CL_MEM_SIZE, sizeof(size), &size, nullptr);
    const std::lock_guard lock(mutex);
    std::size_t total = size;
    for (const auto& [buffer, bytes] : resident()) total += bytes;
    if (total > std::strtoull(limit, nullptr, 10)) return CL_MEM_OBJECT_ALLOCATION_FAILURE;
    resident()[buffers[0]] = size;
  }
  return driver.clEnqueueMigrateMemObjects(queue, count, buffers, flags, wait_count, waits, event);
}

cl_int release_buffer(cl_mem buffer) {
  const std::lock_guard lock(mutex);
  resident().erase(buffer);
  return driver.clReleaseMemObject(buffer);
}

cl_int launch(cl_command_queue queue, cl_kernel kernel, cl_uint rank, const std::size_t* offset,
              const std::size_t* threads, const std::size_t* workgroup, cl_uint wait_count,
              const cl_event* waits, cl_event* event) {
  if (is_set("ALTERED_GPU")) {
    cl_ulong shared_bytes = 0;
    driver.clGetKernelWorkGroupInfo(kernel, nullptr, CL_KERNEL_LOCAL_MEM_SIZE, sizeof(shared_bytes),
                                    &shared_bytes, nullptr);
    if (*workgroup > gpu_workgroup) return CL_INVALID_WORK_GROUP_SIZE;
    if (shared_bytes > gpu_shared_bytes) return CL_OUT_OF_RESOURCES;
  }
  return driver.clEnqueueNDRangeKernel(queue, kernel, rank, offset, threads, workgroup, wait_count, waits,
                                       event);
}

cl_int finish(cl_command_queue queue) {
  const cl_int status = driver.clFinish(queue);
  return is_set("ALTERED_LOST") ? CL_OUT_OF_RESOURCES : status;
}

cl_int wait_for_events(cl_uint count, const cl_event* events) {
  const cl_int status = driver.clWaitForEvents(count, events);
  return is_set("ALTERED_LOST") ? CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST : status;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)

cl_int clGetLayerInfo(cl_layer_info which, std::size_t /*room*/, void* result, std::size_t* bytes) {
  const cl_layer_api_version version = CL_LAYER_API_VERSION_100;
  return which == CL_LAYER_API_VERSION ? answer(&version, sizeof(version), result, bytes) : CL_INVALID_VALUE;
}

cl_int clInitLayer(cl_uint count, const cl_icd_dispatch* target, cl_uint* own_count,
                   const cl_icd_dispatch** own) {
  *own_count = std::min<cl_uint>(count, sizeof(cl_icd_dispatch) / sizeof(void*));
  std::memcpy(&driver, target, *own_count * sizeof(void*));
  layer = driver;
  layer.clGetPlatformInfo = platform_info;
  layer.clGetDeviceInfo = device_info;
  layer.clEnqueueMigrateMemObjects = migrate;
  layer.clReleaseMemObject = release_buffer;
  layer.clEnqueueNDRangeKernel = launch;
  layer.clFinish = finish;
  layer.clWaitForEvents = wait_for_events;
  *own = &layer;
  return CL_SUCCESS;
}

// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
