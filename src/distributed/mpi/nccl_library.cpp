#include "distributed/mpi/nccl_library.hpp"

#include <dlfcn.h>

#include "frit/detail/message.hpp"

namespace frit::distributed::nccl {

Function::Function(const char* library, const char* name) {
  void* opened = dlopen(library, RTLD_NOW | RTLD_LOCAL);
  address = opened != nullptr ? dlsym(opened, name) : nullptr;
  if (address == nullptr) detail::fail(ErrorKind::device, dlerror());
}

const Library& library() {
  static const Library instance;
  return instance;
}

bool is_installed() {
  try {
    library();
    return true;
  } catch (const Error&) {
    return false;
  }
}

void check(Status status, std::string_view action) {
  if (status == Status::success) return;
  const char* description = nullptr;
  library().describe_status(status, &description);
  detail::fail(ErrorKind::device, "cuda cannot ", action, ": ",
               description != nullptr ? description : "unknown error", " (", static_cast<int>(status), ')');
}

void check(Result result) {
  if (result != Result::success)
    detail::fail(ErrorKind::device, "NCCL has failed: ", library().describe_result(result));
}

}  // namespace frit::distributed::nccl
