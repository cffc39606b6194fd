#include "backends/cuda/driver.hpp"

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

Context::Context(int device) {
  check(driver().retain_context(&handle, device), "open the GPU");
  const Current current(*this);
  check(driver().create_stream(&stream, non_blocking_stream), "create a stream");
}

}  // namespace frit::cuda
