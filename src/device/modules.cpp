#include "frit/detail/modules.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdlib>

#include "frit/detail/message.hpp"

namespace frit::detail {
namespace {

/// The folder of this library. It is found at load time, since the loader may know it by a relative path.
const auto core_folder = []() noexcept {
  static const char inside = 0;
  std::array<char, PATH_MAX> path{};
  Dl_info info{};
  if (dladdr(&inside, &info) == 0 || realpath(info.dli_fname, path.data()) == nullptr) {
    path[0] = '.';
    path[1] = '\0';
  } else {
    path[std::string_view(path.data()).rfind('/')] = '\0';
  }
  return path;
}();

}  // namespace

void* module_symbol(std::string_view name, const char* symbol) {
  const std::string path = text(core_folder.data(), "/libfrit_", name, ".so");
  if (access(path.c_str(), F_OK) != 0) fail(ErrorKind::device, "this build of frit does not include it");
  void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* address = handle != nullptr ? dlsym(handle, symbol) : nullptr;
  if (address == nullptr) fail(ErrorKind::device, dlerror());
  return address;
}

}  // namespace frit::detail
