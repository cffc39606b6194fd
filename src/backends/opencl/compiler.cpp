#include "backends/opencl/compiler.hpp"

#include "device/counters.hpp"
#include "device/disk_cache.hpp"

namespace frit::opencl {
namespace {

cl_int build(const Hardware& hardware, cl_program program) {
  return driver().build(program, 1, &hardware.id, hardware.build_options.c_str(), nullptr, nullptr);
}

// Null if the driver no longer takes it.
Owned<cl_program> load_binary(const Context& context, const std::string& binary) {
  const std::size_t size = binary.size();
  const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
  Owned<cl_program> program(driver().program_from_binary(context.handle(), 1, &context.hardware().id, &size,
                                                         &bytes, nullptr, nullptr));
  if (program != nullptr && build(context.hardware(), program.get()) != CL_SUCCESS) program.reset();
  return program;
}

Owned<cl_program> compile_source(const Context& context, const std::string& source) {
  const char* text = source.c_str();
  Owned<cl_program> program =
      create("compile a kernel", driver().program_from_source, context.handle(), 1, &text, nullptr);
  const cl_int status = build(context.hardware(), program.get());
  if (status == CL_BUILD_PROGRAM_FAILURE) {
    detail::fail(ErrorKind::device, "opencl: cannot compile a kernel:\n",
                 read_text(driver().build_info, program.get(), context.hardware().id, CL_PROGRAM_BUILD_LOG));
  }
  check(status, "compile a kernel");
  ++device::counters().kernels_compiled;
  return program;
}

// Empty if the driver gives none.
std::string binary_of(cl_program program) {
  std::size_t size = 0;
  if (driver().program_info(program, CL_PROGRAM_BINARY_SIZES, sizeof(size), &size, nullptr) != CL_SUCCESS)
    return {};
  std::string binary(size, '\0');
  char* bytes = binary.data();
  const cl_int status =
      driver().program_info(program, CL_PROGRAM_BINARIES, sizeof(bytes), static_cast<void*>(&bytes), nullptr);
  return status == CL_SUCCESS ? binary : "";
}

}  // namespace

Owned<cl_program> build_program(const Context& context, const std::string& source) {
  const Hardware& hardware = context.hardware();
  if (hardware.has_own_cache) return compile_source(context, source);
  const device::DiskCache cache("opencl");
  const device::Digest key =
      device::digest(detail::text(hardware.identity, '\n', hardware.build_options, '\n', source));
  if (const std::optional<std::string> binary = cache.read(key)) {
    if (Owned<cl_program> program = load_binary(context, *binary)) return program;
  }
  Owned<cl_program> program = compile_source(context, source);
  if (const std::string binary = binary_of(program.get()); !binary.empty()) cache.write(key, binary);
  return program;
}

}  // namespace frit::opencl
