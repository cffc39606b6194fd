#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <fstream>
#include <iostream>

#include "commands.hpp"
#include "frit/detail/message.hpp"
#include "frit/profile.hpp"

namespace frit::cli {
namespace {

void write(const std::string& path, const std::string& contents, std::ios::openmode mode = std::ios::trunc) {
  std::ofstream file(path, std::ios::binary | mode);
  if (!(file << contents).flush())
    detail::fail(ErrorKind::io, "cannot write ", path, ": ", std::strerror(errno));
}

}  // namespace

void run_profiled(const ProfileArguments& arguments, const std::function<void()>& command) {
  if (!arguments.table && !arguments.trace && !arguments.roofline) return command();
  // A path that cannot be written is reported before the work, and not after it.
  for (const auto& path : {arguments.trace, arguments.roofline}) {
    if (!path) continue;
    const bool is_new = access(path->c_str(), F_OK) != 0;
    write(*path, "", std::ios::app);
    if (is_new) unlink(path->c_str());
  }
  Profiler profiler({.roofline = arguments.table || arguments.roofline.has_value()});
  command();
  std::cout.flush();
  const Profile profile = profiler.stop();
  if (arguments.table) std::cerr << '\n' << profile.table();
  if (arguments.trace) write(*arguments.trace, profile.trace());
  if (arguments.roofline) write(*arguments.roofline, profile.roofline_svg());
}

}  // namespace frit::cli
