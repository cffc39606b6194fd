#pragma once

#include <mpi.h>

#include "frit/detail/collective.hpp"

namespace frit::distributed::mpi {

/// The channel of the ranks of `communicator`, which it takes over. It is never destroyed.
detail::Channel& open_channel(MPI_Comm communicator, int local_rank);

}  // namespace frit::distributed::mpi
