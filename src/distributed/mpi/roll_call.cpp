#include "distributed/mpi/roll_call.hpp"

#include <cstdio>
#include <string>

#include "distributed/mpi/worker.hpp"
#include "frit/detail/message.hpp"
#include "frit/tensor.hpp"

namespace frit::distributed::mpi {
namespace {

using detail::text;

constexpr std::chrono::milliseconds poll_interval(50);
// So ranks that end at about the same time call nobody, and a freeze is noticed only a little late.
constexpr int calls_per_timeout = 8;

std::string name_ranks(const std::vector<int>& ranks) {
  return ranks.size() == 1 ? text("rank ", ranks[0])
                           : text("rank ", ranks[0], " and ", ranks.size() - 1, " more");
}

}  // namespace

RollCall::RollCall(MPI_Comm world) {
  int ranks = 0;
  check(MPI_Comm_dup(world, &communicator_));
  check(MPI_Comm_set_errhandler(communicator_, MPI_ERRORS_RETURN));
  check(MPI_Comm_rank(communicator_, &rank_));
  check(MPI_Comm_size(communicator_, &ranks));
  peers_.resize(ranks);
  peers_[rank_].has_ended = true;  // It judges only then.
  thread_ = std::thread(&RollCall::serve, this, stop_.get_future());
}

RollCall::~RollCall() {
  stop_.set_value();
  thread_.join();
}

void RollCall::serve(const std::future<void>& stop) {
  Worker& worker = Worker::instance();
  Clock::time_point end = Clock::now(), last_call = end;
  while (stop.wait_for(poll_interval) == std::future_status::timeout) {
    if (!has_ended_) end = last_call = Clock::now();
    try {
      read_messages();
      if (seconds_since(last_call) > worker.timeout() / calls_per_timeout && has_ended_) {
        last_call = Clock::now();
        call_the_others();
      }
    } catch (const Error& error) {
      worker.fail(text("distributed: rank ", rank_, ": ", error.what()));
    }
    if (has_ended_) judge(seconds_since(end));
  }
}

// The tag is the whole message, so nothing has to outlive the request.
void RollCall::send(int rank, Tag tag) const {
  MPI_Request request = MPI_REQUEST_NULL;
  check(MPI_Isend(nullptr, 0, MPI_BYTE, rank, tag, communicator_, &request));
  // NOLINTNEXTLINE(clang-analyzer-optin.mpi.MPI-Checker): a frozen rank would never complete it.
  check(MPI_Request_free(&request));
}

void RollCall::read_messages() {
  while (true) {
    int has_come = 0;
    MPI_Status status;
    check(MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, communicator_, &has_come, &status));
    if (has_come == 0) return;
    check(
        MPI_Recv(nullptr, 0, MPI_BYTE, status.MPI_SOURCE, status.MPI_TAG, communicator_, MPI_STATUS_IGNORE));
    if (status.MPI_TAG == call_tag) {
      send(status.MPI_SOURCE, has_ended_ ? ended_tag : at_work_tag);
    } else {
      peers_[status.MPI_SOURCE] = {.has_ended = status.MPI_TAG == ended_tag};
    }
  }
}

// Those that have ended are called too, since one may freeze while it waits.
void RollCall::call_the_others() {
  for (int rank = 0; rank < std::ssize(peers_); ++rank) {
    if (rank == rank_ || peers_[rank].unanswered_call) continue;
    peers_[rank].unanswered_call = Clock::now();
    send(rank, call_tag);
  }
}

void RollCall::judge(double waited) {
  const double timeout = Worker::instance().timeout();
  std::vector<int> frozen, ended, at_work;
  for (int rank = 0; rank < std::ssize(peers_); ++rank) {
    const auto& [has_ended, call] = peers_[rank];
    (call && seconds_since(*call) > timeout ? frozen : has_ended ? ended : at_work).push_back(rank);
  }
  // The launcher would kill a rank that is at work, and that may be saving the job's results.
  if (!frozen.empty() && at_work.empty()) {
    end_job(text("distributed: rank ", rank_, " has ended, but no sign of life has come from ",
                 name_ranks(frozen), " in ", Scalar(timeout), " s"));
  }
  // By then a rank that has been frozen all along is known to be. One rank speaks for all that wait.
  if (has_explained_ || at_work.empty() || waited < 2 * timeout || ended[0] != rank_) return;
  has_explained_ = true;
  std::fprintf(stderr, "frit: distributed: rank %d has ended, and goes on waiting for %s, still running\n",
               rank_, name_ranks(at_work).c_str());
}

}  // namespace frit::distributed::mpi
