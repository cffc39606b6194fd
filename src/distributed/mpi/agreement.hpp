#pragma once

#include <mpi.h>

#include <string>

/// A call is described by lines of text: what it is, then each of its tensors.
namespace frit::distributed::mpi {

/// Waits until every rank of `communicator` has got here, and throws unless all describe the same call. MPI
/// itself would hang, or mix up the data. It is for the worker's thread.
void agree(MPI_Comm communicator, const std::string& call, bool is_timed = true);

/// The first difference between two ranks' calls, in words.
std::string describe_difference(int first_rank, const std::string& first, int second_rank,
                                const std::string& second);

}  // namespace frit::distributed::mpi
