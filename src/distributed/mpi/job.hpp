#pragma once

namespace frit::distributed::mpi {

/// Has the process leave its job when it exits, before the handlers that have been registered so far run.
void leave_at_exit();

}  // namespace frit::distributed::mpi
