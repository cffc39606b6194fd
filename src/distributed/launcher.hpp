#pragma once

#include "frit/detail/collective.hpp"

namespace frit::distributed {

/// What the module `mpi` exports, as `frit_mpi`.
struct Launcher {
  /// Joins the job, and gives the channel of all its ranks. It is called once.
  detail::Channel& (*join)();
  void (*set_timeout)(double seconds);
};

}  // namespace frit::distributed
