#pragma once

#include <mpi.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace frit::distributed::mpi {

/// Throws an `Error` unless `code` is MPI's success.
void check(int code);

/// Prints `message` and exits with a failure, for which the launcher ends the other ranks. No handler of the
/// exit runs, since another thread may be stuck inside MPI.
[[noreturn]] void end_job(const std::string& message);

double seconds_since(std::chrono::steady_clock::time_point start);

/// The thread that talks to the other ranks, so that kernels run meanwhile. It does its tasks in order.
class Worker {
 public:
  /// The only one. It is never destroyed.
  static Worker& instance();

  double timeout() const { return timeout_; }
  void set_timeout(double seconds) { timeout_ = seconds; }

  /// Queues `work`, which `what` describes: "rank 1 in all_reduce of f32[3]". If it throws, that is the job's
  /// failure, and later work is skipped.
  std::uint64_t submit(std::string what, std::function<void()> work);
  /// Waits for the task of that number. If it is stuck inside MPI, which may still write to its memory, this
  /// ends the process.
  void wait(std::uint64_t number);
  /// Runs `call` on the caller's thread, for what MPI wants done there. If that outlasts the time-out, this
  /// ends the process.
  void supervise(const std::string& what, const std::function<void()>& call);
  std::optional<std::string> failure() const;
  /// Makes `message` the failure, unless there is one.
  void fail(std::string message);

  // The rest is for tasks.

  /// Polls `is_done`, and leaves the core to others in between. After the time-out it throws, if `is_timed`.
  void await(const std::function<bool()>& is_done, bool is_timed = true);
  /// Waits for `requests` as a blocking call of MPI would, but leaves the core to the kernels meanwhile.
  void complete(std::span<MPI_Request> requests);
  /// Gives the next blocking call of MPI a whole time-out.
  void note_progress() { last_progress_ = Clock::now(); }

  /// Bytes that are on their way to another rank.
  struct Parcel {
    std::string header;
    std::vector<std::byte> bytes;
    std::vector<MPI_Request> requests = {};
  };
  /// Keeps a parcel until its requests are complete. It first waits if too many bytes are in the post.
  Parcel& post(std::string header, std::span<const std::byte> bytes);
  /// Gives up on the parcels that nobody has received.
  void drop_parcels();

 private:
  using Clock = std::chrono::steady_clock;

  struct Task {
    std::string what;
    std::function<void()> work;
  };

  Worker();
  [[noreturn]] void serve();
  void deliver();

  std::atomic<double> timeout_ = 600;
  std::atomic<Clock::time_point> last_progress_;
  std::deque<Parcel> parcels_;  // The thread's own.

  mutable std::mutex mutex_;  // It guards the rest.
  std::condition_variable submitted_, done_;
  std::deque<Task> tasks_;  // The first is the one that runs.
  std::uint64_t done_count_ = 0;
  std::optional<std::string> failure_;
};

}  // namespace frit::distributed::mpi
