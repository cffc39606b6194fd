#pragma once

#include <mpi.h>

#include "frit/detail/collective.hpp"

namespace frit::distributed::mpi {

/// The call that `transfer` is, as `agree` takes it.
std::string describe(const detail::Transfer& transfer);

/// Makes a `receive` from this rank fail on the others, once they have had all that it has sent.
void end_messages(MPI_Comm communicator);

/// Checks that the ranks agree on `transfer`, and moves its bytes, which are in the host's memory. It is for
/// the worker's thread.
void carry_out(MPI_Comm communicator, const detail::Transfer& transfer);

}  // namespace frit::distributed::mpi
