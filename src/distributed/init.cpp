// Finds out whether a launcher has started this process, and joins its job.

#include <unistd.h>

#include <cstdlib>

#include "distributed/launcher.hpp"
#include "frit/detail/modules.hpp"
#include "frit/distributed/group.hpp"

namespace frit::distributed {
namespace {

using detail::fail;

// How many processes the launcher says it has started: Open MPI's, MPICH's or Slurm's. 0 if it does not say.
long announced_size() {
  for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    if (const char* value = std::getenv(name)) return std::strtol(value, nullptr, 10);
  }
  return 0;
}

// A rank's child inherits the launcher's variables, and would join the job a second time under that rank.
void claim_rank() {
  constexpr const char* name = "_FRIT_RANK_PROCESS";
  const std::string process = std::to_string(getpid());
  if (const char* owner = std::getenv(name); owner != nullptr && owner != process)
    fail(ErrorKind::device, "distributed: a rank has started this process, which so cannot join the job");
  setenv(name, process.c_str(), 1);
}

// Null if this process is the whole job.
const Launcher* find_launcher(long size) {
  if (size == 1 || (size == 0 && std::getenv("PMIX_RANK") == nullptr)) return nullptr;
  claim_rank();
  try {
    return static_cast<const Launcher*>(detail::module_symbol("mpi", "frit_mpi"));
  } catch (const Error& error) {
    fail(ErrorKind::device,
         "distributed: a launcher has started this process, but MPI is missing: ", error.what());
  }
}

}  // namespace

Group init(const InitOptions& options) {
  if (!(options.timeout_seconds.value_or(1) > 0))
    fail(ErrorKind::value, "init: the time-out must be positive, got ", Scalar(*options.timeout_seconds));
  static const long size = announced_size();
  static const Launcher* const launcher = find_launcher(size);
  if (launcher == nullptr) return {};
  if (options.timeout_seconds) launcher->set_timeout(*options.timeout_seconds);
  static const Group world(launcher->join());
  // Otherwise each process would train alone, and all would write the same checkpoint.
  if (size > world.size()) {
    fail(ErrorKind::device, "distributed: the launcher has started ", size, " processes, but MPI finds ",
         world.size(), "; use the mpirun of the MPI that frit was built with, or srun --mpi=pmix");
  }
  return world;
}

}  // namespace frit::distributed
