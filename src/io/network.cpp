#include "io/network.hpp"

#include "frit/detail/message.hpp"
#include "frit/detail/modules.hpp"

namespace frit::io {

const Network& network() {
  static const Network* const table = [] {
    try {
      return static_cast<const Network*>(detail::module_symbol("network", "frit_network"));
    } catch (const Error& error) {
      detail::fail(ErrorKind::io, "cannot download: the network module does not load: ", error.what());
    }
  }();
  return *table;
}

}  // namespace frit::io
