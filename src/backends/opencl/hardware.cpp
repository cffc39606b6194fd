#include "backends/opencl/hardware.hpp"

#include <algorithm>
#include <bit>

#include "shader/opencl.hpp"

namespace frit::opencl {
namespace {

using detail::text;

template <class T>
T read_number(cl_device_id device, cl_device_info which) {
  T value{};
  constexpr std::size_t bytes = sizeof(T);  // NOLINT(bugprone-sizeof-expression): some are handles.
  check(driver().device_info(device, which, bytes, static_cast<void*>(&value), nullptr),
        "ask what the device is");
  return value;
}

std::string read_name(cl_device_id device, cl_device_info which) {
  return read_text(driver().device_info, device, which);
}

bool has_for_f32(cl_device_id device, cl_device_fp_config ability) {
  return (read_number<cl_device_fp_config>(device, CL_DEVICE_SINGLE_FP_CONFIG) & ability) != 0;
}

// The loop nests take workgroups of this size.
constexpr std::size_t least_workgroup = 256;

// Why the device cannot run frit's kernels, or nothing.
std::string_view find_lack(cl_device_id device) {
  const std::string version = read_name(device, CL_DEVICE_VERSION);
  if (version.starts_with("OpenCL 1.0") || version.starts_with("OpenCL 1.1"))
    return "is older than OpenCL 1.2";
  if (read_number<cl_bool>(device, CL_DEVICE_AVAILABLE) == CL_FALSE) return "is not available";
  if (read_number<cl_bool>(device, CL_DEVICE_COMPILER_AVAILABLE) == CL_FALSE) return "has no compiler";
  if (read_number<cl_bool>(device, CL_DEVICE_ENDIAN_LITTLE) == CL_FALSE) return "is big-endian";
  if (read_name(device, CL_DEVICE_PROFILE) != "FULL_PROFILE" &&
      read_name(device, CL_DEVICE_EXTENSIONS).find("cles_khr_int64") == std::string::npos) {
    return "has no 64-bit integers";
  }
  if (read_number<std::size_t>(device, CL_DEVICE_MAX_PARAMETER_SIZE) < shader::opencl_argument_bytes) {
    return "takes too few bytes of arguments";
  }
  if (read_number<std::size_t>(device, CL_DEVICE_MAX_WORK_GROUP_SIZE) < least_workgroup) {
    return "has workgroups of fewer than 256 threads";
  }
  return {};
}

int read_max_workgroup(cl_device_id device, bool is_software) {
  std::vector<std::size_t> sides(read_number<cl_uint>(device, CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS));
  check(driver().device_info(device, CL_DEVICE_MAX_WORK_ITEM_SIZES, sides.size() * sizeof(std::size_t),
                             sides.data(), nullptr),
        "ask what the device is");
  // A GPU's own limit holds only for kernels that need few registers.
  const std::size_t safe = is_software ? 1024 : least_workgroup;
  const auto most = read_number<std::size_t>(device, CL_DEVICE_MAX_WORK_GROUP_SIZE);
  return static_cast<int>(std::bit_floor(std::min({most, sides.front(), safe})));
}

device::Target read_target(cl_device_id device) {
  const bool is_software = (read_number<cl_device_type>(device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU) != 0;
  return {.family = device::Target::Family::gpu,
          .features = {.f16_conversion = !is_software, .exact_fma = has_for_f32(device, CL_FP_FMA)},
          .vector_bytes = kernel::widest_access,
          .subgroup_size = 1,
          .max_workgroup = read_max_workgroup(device, is_software),
          .multiprocessors = static_cast<int>(read_number<cl_uint>(device, CL_DEVICE_MAX_COMPUTE_UNITS)),
          .shared_bytes = static_cast<std::int64_t>(read_number<cl_ulong>(device, CL_DEVICE_LOCAL_MEM_SIZE)),
          .is_software = is_software};
}

std::string choose_build_options(cl_device_id device) {
  std::string options = "-cl-std=CL1.2 -w";
  if (has_for_f32(device, CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT))
    options += " -cl-fp32-correctly-rounded-divide-sqrt";
  if (!has_for_f32(device, CL_FP_FMA)) options += text(" -D", shader::opencl_lacks_fma);
  return options;
}

// A query that fails lists nothing: that is how the loader says that there is no driver or no device.
template <class Handle, class Query, class... Arguments>
std::vector<Handle> list(Query query, Arguments... arguments) {
  cl_uint count = 0;
  if (query(arguments..., 0, nullptr, &count) != CL_SUCCESS || count == 0) return {};
  std::vector<Handle> handles(count);
  check(query(arguments..., count, handles.data(), nullptr), "list the devices");
  return handles;
}

}  // namespace

Hardware::Hardware(cl_device_id device)
    : id(device),
      platform(read_number<cl_platform_id>(device, CL_DEVICE_PLATFORM)),
      build_options(choose_build_options(device)),
      target(read_target(device)),
      has_f64(read_name(device, CL_DEVICE_EXTENSIONS).find("cl_khr_fp64") != std::string::npos),
      divides_exactly(has_for_f32(device, CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT)),
      has_own_cache(read_text(driver().platform_info, platform, CL_PLATFORM_NAME) ==
                    "Portable Computing Language"),
      memory_bytes(read_number<cl_ulong>(device, CL_DEVICE_GLOBAL_MEM_SIZE)),
      largest_buffer(read_number<cl_ulong>(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE)) {
  const std::string name = read_name(device, CL_DEVICE_NAME);
  const std::string driver_name = text(read_text(driver().platform_info, platform, CL_PLATFORM_NAME), ' ',
                                       read_name(device, CL_DRIVER_VERSION));
  description = text(name, target.is_software ? " (on the CPU), " : ", ", target.multiprocessors,
                     " compute units, ", memory_bytes >> 20, " MiB, ", driver_name);
  identity = text(name, '\n', driver_name, '\n', read_name(device, CL_DEVICE_VERSION), '\n',
                  read_text(driver().platform_info, platform, CL_PLATFORM_VERSION));
}

std::vector<Hardware> find_hardware() {
  const auto platforms = list<cl_platform_id>(driver().platforms);
  if (platforms.empty()) detail::fail(ErrorKind::device, "no OpenCL driver is installed");
  std::vector<Hardware> found;
  std::string lacks;
  for (cl_platform_id platform : platforms) {
    for (cl_device_id device : list<cl_device_id>(driver().devices, platform, CL_DEVICE_TYPE_ALL)) {
      if (const std::string_view lack = find_lack(device); lack.empty()) {
        found.emplace_back(device);
      } else {
        lacks += text("; ", read_name(device, CL_DEVICE_NAME), ' ', lack);
      }
    }
  }
  if (found.empty())
    detail::fail(ErrorKind::device, "no OpenCL driver has a device that frit can use", lacks);
  std::ranges::stable_partition(found, [](const Hardware& hardware) { return !hardware.target.is_software; });
  return found;
}

}  // namespace frit::opencl
