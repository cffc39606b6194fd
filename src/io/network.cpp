#include "io/network.hpp"

#include <dlfcn.h>

#include "frit/detail/message.hpp"

namespace frit::io {
namespace {

/// The module lies beside this library, wherever that is installed.
std::string module_path() {
  Dl_info library{};
  ::dladdr(reinterpret_cast<void*>(&module_path), &library);
  const std::string_view path = library.dli_fname != nullptr ? library.dli_fname : "";
  return detail::text(path.substr(0, path.rfind('/') + 1), FRIT_NETWORK_MODULE);
}

const Network* load_module() {
  void* module = ::dlopen(module_path().c_str(), RTLD_NOW | RTLD_LOCAL);
  const void* table = module != nullptr ? ::dlsym(module, "frit_network") : nullptr;
  if (table == nullptr)
    detail::fail(ErrorKind::io, "cannot download: the network module does not load: ", ::dlerror());
  return static_cast<const Network*>(table);
}

}  // namespace

const Network& network() {
  static const Network* const table = load_module();
  return *table;
}

}  // namespace frit::io
