#pragma once

#include <CL/cl.h>

#include <memory>
#include <string>
#include <string_view>

#include "backends/common/shared_library.hpp"

namespace frit::opencl {

/// The functions of the OpenCL loader, which finds the drivers that are installed.
struct Driver {
  void* library;
  device::Symbol find(const char* name) const { return {library, name, "OpenCL 1.2"}; }

// Only a macro can use a name both as an identifier and as text.
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define FRIT_FUNCTION(member, name) decltype(&::name) member = find(#name)
  FRIT_FUNCTION(platforms, clGetPlatformIDs);
  FRIT_FUNCTION(platform_info, clGetPlatformInfo);
  FRIT_FUNCTION(devices, clGetDeviceIDs);
  FRIT_FUNCTION(device_info, clGetDeviceInfo);
  FRIT_FUNCTION(create_context, clCreateContext);
  FRIT_FUNCTION(release_context, clReleaseContext);
  FRIT_FUNCTION(create_queue, clCreateCommandQueue);
  FRIT_FUNCTION(release_queue, clReleaseCommandQueue);
  FRIT_FUNCTION(flush, clFlush);
  FRIT_FUNCTION(finish, clFinish);
  FRIT_FUNCTION(create_buffer, clCreateBuffer);
  FRIT_FUNCTION(release_buffer, clReleaseMemObject);
  FRIT_FUNCTION(migrate, clEnqueueMigrateMemObjects);
  FRIT_FUNCTION(map, clEnqueueMapBuffer);
  FRIT_FUNCTION(read, clEnqueueReadBuffer);
  FRIT_FUNCTION(write, clEnqueueWriteBuffer);
  FRIT_FUNCTION(program_from_source, clCreateProgramWithSource);
  FRIT_FUNCTION(program_from_binary, clCreateProgramWithBinary);
  FRIT_FUNCTION(build, clBuildProgram);
  FRIT_FUNCTION(build_info, clGetProgramBuildInfo);
  FRIT_FUNCTION(program_info, clGetProgramInfo);
  FRIT_FUNCTION(release_program, clReleaseProgram);
  FRIT_FUNCTION(create_kernel, clCreateKernel);
  FRIT_FUNCTION(release_kernel, clReleaseKernel);
  FRIT_FUNCTION(set_argument, clSetKernelArg);
  FRIT_FUNCTION(launch, clEnqueueNDRangeKernel);
  FRIT_FUNCTION(wait_for_events, clWaitForEvents);
  FRIT_FUNCTION(event_info, clGetEventInfo);
  FRIT_FUNCTION(event_time, clGetEventProfilingInfo);
  FRIT_FUNCTION(release_event, clReleaseEvent);
#undef FRIT_FUNCTION
};

/// Throws an `Error` if no loader is installed.
const Driver& driver();

/// Throws an `Error` that says "cannot `action`", unless `status` is success.
void check(cl_int status, std::string_view action);

struct Release {
  void operator()(cl_context context) const { driver().release_context(context); }
  void operator()(cl_command_queue queue) const { driver().release_queue(queue); }
  void operator()(cl_mem buffer) const { driver().release_buffer(buffer); }
  void operator()(cl_program program) const { driver().release_program(program); }
  void operator()(cl_kernel kernel) const { driver().release_kernel(kernel); }
  void operator()(cl_event event) const { driver().release_event(event); }
};

/// The driver keeps a released object for as long as waiting work needs it.
template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release>;

/// Calls a function that gives a new object, and its status through a last argument.
template <class Create, class... Arguments>
auto create(std::string_view action, Create function, Arguments... arguments) {
  cl_int status = CL_SUCCESS;
  Owned<decltype(function(arguments..., &status))> object(function(arguments..., &status));
  check(status, action);
  return object;
}

/// Calls a function that describes an object in words. Empty if it fails.
template <class Query, class... Arguments>
std::string read_text(Query query, Arguments... arguments) {
  std::size_t size = 0;
  if (query(arguments..., 0, nullptr, &size) != CL_SUCCESS) return {};
  std::string text(size + 1, '\0');
  if (query(arguments..., size, text.data(), nullptr) != CL_SUCCESS) return {};
  text.resize(text.find('\0'));
  return text;
}

}  // namespace frit::opencl
