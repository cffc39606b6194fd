#include "inputs.hpp"

#include <cerrno>
#include <cstring>
#include <fstream>
#include <iostream>
#include <iterator>

#include "frit/detail/clean_text.hpp"
#include "frit/detail/message.hpp"
#include "frit/settings.hpp"

namespace frit::cli {

std::string read_input(const std::string& path) {
  std::ifstream file;
  if (path != "-") {
    file.open(path, std::ios::binary);
    file.peek();  // A folder opens, and fails only when it is read.
    if (!file) detail::fail(ErrorKind::io, "cannot read ", path, ": ", std::strerror(errno));
  }
  return detail::clean_text(std::string(std::istreambuf_iterator<char>(path == "-" ? std::cin : file), {}));
}

Device set_up_device(const DeviceArguments& arguments) {
  if (arguments.threads) set_thread_count(*arguments.threads);
  return arguments.device ? Device(*arguments.device) : Device();
}

}  // namespace frit::cli
