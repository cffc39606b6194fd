#pragma once

#include <mpi.h>

#include <map>

#include "distributed/mpi/nccl_flights.hpp"
#include "frit/detail/collective.hpp"

namespace frit::distributed::nccl {

/// The transfers of one group that go from GPU to GPU. The worker launches them once the ranks agree, and
/// events order them with the kernels.
class Route {
 public:
  Route(MPI_Comm ranks, int rank, int size) : ranks_(ranks), rank_(rank), size_(size) {}

  /// As `Channel`'s. The first question about a device is a call that all ranks make, and answer alike.
  bool reaches(Device device, detail::Collective::Kind kind);
  std::uint64_t start(const std::string& what, const detail::Transfer& transfer) noexcept;
  /// Makes later kernels wait for the transfer of that number, if it is one of these. The worker must be past
  /// it. The host goes on.
  void finish(std::uint64_t number) noexcept;
  /// Waits until the transfers that `finish` has had are over, since only then is a failure known.
  void settle() noexcept;

 private:
  Handle connect(Device device) const;

  MPI_Comm ranks_;
  int rank_, size_;

  std::mutex mutex_;                             // It guards the rest.
  std::map<std::string, Handle> communicators_;  // By device. Null where the ranks go through the host.
  std::map<std::uint64_t, Flight> started_;
  std::vector<Flight> finished_;
};

}  // namespace frit::distributed::nccl
