#include "backends/cuda/driver.hpp"

#include <cstdlib>
#include <vector>

namespace frit::cuda {

const Driver& driver() {
  static const Driver instance = [] {
    void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr)
      detail::fail(ErrorKind::device, "no NVIDIA driver is installed (", dlerror(), ')');
    return Driver{library};
  }();
  return instance;
}

void check(Status status, std::string_view action) {
  if (status == Status::success) return;
  const char* description = nullptr;
  driver().describe_error(status, &description);
  detail::fail(status == Status::out_of_memory ? ErrorKind::memory : ErrorKind::device, "cuda: cannot ",
               action, ": ", description != nullptr ? description : "unknown error", " (",
               static_cast<int>(status), ')');
}

int driver_major() {
  int version = 0;  // 1000 times the major version, and 10 times the minor.
  check(driver().version(&version), "start the driver");
  return version / 1000;
}

void* open_toolkit_library(std::string_view name) {
  constexpr int oldest_major = 12;
  std::vector<std::string> folders = {""};  // Where the loader looks.
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
    if (const char* root = std::getenv(variable)) folders.push_back(detail::text(root, "/lib64/"));
  }
  folders.emplace_back("/usr/local/cuda/lib64/");
  for (int major = driver_major(); major >= oldest_major; --major) {
    for (const std::string& folder : folders) {
      if (void* library = dlopen(detail::text(folder, name, ".so.", major).c_str(), RTLD_NOW | RTLD_LOCAL))
        return library;
    }
  }
  return nullptr;
}

OwnedEvent make_event(unsigned flags) {
  Event event = nullptr;
  check(driver().create_event(&event, flags), "create an event");
  return {event, driver().destroy_event};
}

Context::Context(int device) {
  check(driver().retain_context(&handle, device), "open the GPU");
  const Current current(*this);
  check(driver().create_stream(&stream, non_blocking_stream), "create a stream");
}

}  // namespace frit::cuda
