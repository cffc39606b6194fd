#pragma once

#include <mpi.h>

#include <functional>
#include <string>
#include <string_view>
#include <vector>

/// A call is described by lines of text: what it is, then each of its tensors.
namespace frit::distributed::mpi {

/// Waits until every rank of `communicator` has got here, and throws unless all describe the same call. MPI
/// itself would hang, or mix up the data. It is for the worker's thread.
void agree(MPI_Comm communicator, const std::string& call);

/// What a rank that exits says in place of a call or a message.
inline constexpr std::string_view ending = "has ended";

/// Those of all groups that this rank is in.
std::vector<MPI_Comm>& open_communicators();

/// Like `agree`, on `ending` and in every group at once. It calls `meanwhile` as it waits, and has no
/// time-out, since another rank may have long work of its own left: `RollCall` finds one that has frozen.
void agree_to_end(const std::function<void()>& meanwhile);

/// The first difference between two ranks' calls, in words.
std::string describe_difference(int first_rank, const std::string& first, int second_rank,
                                const std::string& second);

}  // namespace frit::distributed::mpi
