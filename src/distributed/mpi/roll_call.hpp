#pragma once

#include <mpi.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <future>
#include <optional>
#include <thread>
#include <vector>

namespace frit::distributed::mpi {

/// Tells a rank that has frozen from one that has work of its own left. Ranks that have ended call the others
/// now and then, and a thread on each answers. Once a rank has not answered within the time-out, and no other
/// is at work, that ends the job.
class RollCall {
 public:
  /// All ranks of `world` must make theirs together.
  explicit RollCall(MPI_Comm world);
  /// It makes no call of MPI after this.
  ~RollCall();

  /// Says that this rank has ended, and only waits for the others.
  void begin() { has_ended_ = true; }

 private:
  using Clock = std::chrono::steady_clock;
  enum Tag : std::uint8_t { call_tag, at_work_tag, ended_tag };

  struct Peer {
    bool has_ended = false;
    std::optional<Clock::time_point> unanswered_call = {};
  };

  void serve(const std::future<void>& stop);
  void send(int rank, Tag tag) const;
  void read_messages();
  void call_the_others();
  void judge(double waited);

  MPI_Comm communicator_ = MPI_COMM_NULL;
  int rank_ = 0;
  std::vector<Peer> peers_;
  bool has_explained_ = false;
  std::atomic<bool> has_ended_ = false;
  std::promise<void> stop_;
  std::thread thread_;
};

}  // namespace frit::distributed::mpi
