// How a process joins its job, and how it leaves.

#include "distributed/mpi/job.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <memory>

#include "distributed/launcher.hpp"
#include "distributed/mpi/agreement.hpp"
#include "distributed/mpi/channel.hpp"
#include "distributed/mpi/nccl_flights.hpp"
#include "distributed/mpi/roll_call.hpp"
#include "distributed/mpi/transfers.hpp"
#include "distributed/mpi/worker.hpp"
#include "frit/detail/message.hpp"
#include "frit/settings.hpp"

namespace frit::distributed::mpi {
namespace {

pid_t member = 0;
bool has_started_mpi = false;

// No destructor runs for it at exit, since a forked child has no thread to join.
std::unique_ptr<RollCall>& roll_call() {
  static auto& instance = *new std::unique_ptr<RollCall>;
  return instance;
}

// How many ranks of one `machine` may run on this one's cores.
int count_rivals(MPI_Comm machine) {
  int ranks = 0;
  check(MPI_Comm_size(machine, &ranks));
#if defined(__linux__)
  cpu_set_t mine{};
  sched_getaffinity(0, sizeof(mine), &mine);
  std::vector<cpu_set_t> all(ranks);
  check(MPI_Allgather(&mine, sizeof(mine), MPI_BYTE, all.data(), sizeof(mine), MPI_BYTE, machine));
  const auto rivals = std::ranges::count_if(all, [&](cpu_set_t other) {
    CPU_AND(&other, &other, &mine);
    return CPU_COUNT(&other) > 0;
  });
  return std::max(1, static_cast<int>(rivals));
#else
  return ranks;
#endif
}

void wait_for_the_others() {
  using Clock = std::chrono::steady_clock;
  // Ranks mostly end together, and then need not connect each to each.
  auto notice_time = Clock::now() + std::chrono::seconds(1);
  agree_to_end([&] {
    if (Clock::now() < notice_time) return;
    notice_time = Clock::time_point::max();
    std::ranges::for_each(open_communicators(), end_messages);
  });
  Worker::instance().drop_parcels();
  nccl::close();
}

// The rank says that it has ended, so that one which still expects it gets an error at once.
void leave() {
  member = 0;
  std::fflush(stdout);  // The launcher may kill this rank while it waits.
  roll_call()->begin();
  Worker& worker = Worker::instance();
  worker.wait(worker.submit("the end of the process", wait_for_the_others));
  if (const std::optional<std::string> failure = worker.failure()) {
    std::fflush(nullptr);
    end_job(*failure);  // Not every launcher takes a missing `MPI_Finalize` for a failure.
  }
  roll_call().reset();
}

// It may be registered several times.
void on_process_exit(int status, void* /*unused*/) {
  if (getpid() != member) return;
  if (status != 0) {
    // A launcher ends the job when a rank exits without finalizing, which is what a failure calls for.
    member = 0;
    return roll_call().reset();
  }
  leave();
  if (has_started_mpi) Worker::instance().supervise("MPI_Finalize", MPI_Finalize);
}

// A program may finalize MPI itself, as `mpi4py` does. That first deletes the attributes of `MPI_COMM_SELF`,
// while all of MPI still works.
void leave_at_finalize() {
  const auto on_delete = [](MPI_Comm, int, void*, void*) {
    if (getpid() == member) leave();
    return MPI_SUCCESS;
  };
  int key = 0;
  check(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_delete, &key, nullptr));
  check(MPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr));
}

void start_mpi() {
  int is_started = 0, threading = 0;
  check(MPI_Initialized(&is_started));
  has_started_mpi = is_started == 0;
  check(has_started_mpi ? MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &threading)
                        : MPI_Query_thread(&threading));
  if (threading < MPI_THREAD_MULTIPLE)
    detail::fail(ErrorKind::device,
                 "distributed: frit calls MPI from a thread, so it needs MPI_THREAD_MULTIPLE");
}

detail::Channel& open_world() {
  start_mpi();
  MPI_Comm world = MPI_COMM_NULL, machine = MPI_COMM_NULL;
  int local_rank = 0;
  check(MPI_Comm_dup(MPI_COMM_WORLD, &world));
  check(MPI_Comm_split_type(world, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine));
  check(MPI_Comm_rank(machine, &local_rank));
  const int rivals = count_rivals(machine);
  check(MPI_Comm_free(&machine));
  // The count, unlike the mask of cores, heeds a container's quota.
  if (std::getenv("FRIT_THREADS") == nullptr) set_thread_count(std::max(1, thread_count() / rivals));
  roll_call() = std::make_unique<RollCall>(world);
  member = getpid();
  leave_at_exit();
  leave_at_finalize();
  return open_channel(world, local_rank);
}

detail::Channel& join() {
  detail::Channel* world = nullptr;
  Worker::instance().supervise("init", [&] { world = &open_world(); });
  return *world;
}

void set_timeout(double seconds) { Worker::instance().set_timeout(seconds); }

}  // namespace

void leave_at_exit() {
#if defined(__GLIBC__)
  on_exit(on_process_exit, nullptr);
#else
  std::atexit([] { on_process_exit(0, nullptr); });
#endif
}

}  // namespace frit::distributed::mpi

extern "C" [[gnu::visibility("default")]] const frit::distributed::Launcher frit_mpi = {
    frit::distributed::mpi::join, frit::distributed::mpi::set_timeout};
