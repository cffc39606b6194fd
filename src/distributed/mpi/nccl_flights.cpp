#include "distributed/mpi/nccl_flights.hpp"

#include <cstdio>
#include <future>
#include <map>
#include <thread>
#include <utility>

#include "distributed/mpi/worker.hpp"
#include "frit/detail/message.hpp"
#include "frit/device_view.hpp"

namespace frit::distributed::nccl {
namespace {

using namespace std::chrono_literals;
using mpi::Worker;

struct Traffic {
  std::mutex nccl_mutex;  // It guards the communicators, each of which takes one thread at a time.
  std::map<Handle, Gpu*> communicators;

  std::mutex mutex;
  std::condition_variable launched;
  std::deque<Flight> flights;  // Those that have not been seen to end.
  std::once_flag is_watched;
};

Traffic& traffic() {
  static auto& instance = *new Traffic;
  return instance;
}

void check_late_error(Handle communicator) {
  const std::lock_guard lock(traffic().nccl_mutex);
  if (!traffic().communicators.contains(communicator)) return;
  Result late = Result::success;
  check(library().late_error(communicator, &late));
  if (late != Result::in_progress) check(late);
}

void end_communicators(Result (*end)(Handle)) {
  const std::lock_guard lock(traffic().nccl_mutex);
  for (const auto& [communicator, gpu] : std::exchange(traffic().communicators, {})) {
    const Current current(gpu->context);
    check(end(communicator));
  }
}

void watch(const Flight& flight) {
  const Current current(flight.gpu->context);
  const auto start = std::chrono::steady_clock::now();
  while (true) {
    const Status status = library().query_event(flight.output_ready.get());
    if (status != Status::not_ready) return check(status, "finish a transfer");
    // The worker may be stuck inside NCCL, and holding the lock; whoever waits for it then ends the process.
    check_late_error(flight.communicator);
    const double timeout = Worker::instance().timeout();
    if (mpi::seconds_since(start) > timeout) {
      detail::fail(ErrorKind::device, "NCCL has not finished in ", Scalar(timeout),
                   " s; another rank has died or is stuck");
    }
    std::this_thread::sleep_for(5ms);
  }
}

// The failure comes first, so that nobody trusts what an aborted transfer leaves behind.
void give_up(const std::string& message) {
  Worker::instance().fail(message);
  std::future<void> aborted = std::async(std::launch::async, end_communicators, library().abort);
  try {
    if (aborted.wait_for(30s) == std::future_status::ready) return aborted.get();
  } catch (const Error& error) {
    std::fprintf(stderr, "frit: %s\n", error.what());
  }
  mpi::end_job(message + "; NCCL cannot be stopped, so the job ends");
}

void watch_all() {
  Traffic& all = traffic();
  std::unique_lock lock(all.mutex);
  while (true) {
    all.launched.wait(lock, [&] { return !all.flights.empty(); });
    const Flight& flight = all.flights.front();
    lock.unlock();
    try {
      watch(flight);
    } catch (const Error& error) {
      return give_up(detail::text("distributed: ", flight.what, ": ", error.what()));
    }
    lock.lock();
    all.flights.pop_front();
  }
}

}  // namespace

Gpu::Gpu(Stream kernels) : kernels(kernels) {
  check(library().context_of(kernels, &context), "find a stream's context");
  const Current current(context);
  int device = 0;
  check(library().current_device(&device), "ask what the GPU is");
  check(library().device_uuid(&uuid, device), "ask what the GPU is");
  // Other ranks wait for a transfer, so its blocks go ahead of the kernels'.
  constexpr int urgent = -1;
  check(library().create_stream(&transfers, non_blocking_stream, urgent), "create a stream");
}

Gpu& Gpu::of(Device device) {
  static std::mutex mutex;
  static auto& gpus = *new std::map<NativeStream, std::unique_ptr<Gpu>>;
  const NativeStream stream = native_stream(device).value_or(0);
  const std::lock_guard lock(mutex);
  std::unique_ptr<Gpu>& gpu = gpus[stream];
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the host never follows it.
  if (!gpu) gpu.reset(new Gpu(reinterpret_cast<Stream>(stream)));
  return *gpu;
}

std::shared_ptr<OpaqueEvent> Gpu::lend_event() {
  Event event = nullptr;
  if (const std::lock_guard lock(mutex_); !spare_events_.empty()) {
    event = spare_events_.back();
    spare_events_.pop_back();
  }
  if (event == nullptr) {
    const Current current(context);
    check(library().create_event(&event, untimed_event), "create an event");
  }
  return {event, [this](Event used) {
            const std::lock_guard lock(mutex_);
            spare_events_.push_back(used);
          }};
}

void adopt(Gpu& gpu, Handle communicator) {
  std::call_once(traffic().is_watched, [] { std::thread(watch_all).detach(); });
  const std::lock_guard lock(traffic().nccl_mutex);
  traffic().communicators[communicator] = &gpu;
}

void launch(const Flight& flight, const std::function<void()>& enqueue) {
  Traffic& all = traffic();
  const Gpu& gpu = *flight.gpu;
  const Current current(gpu.context);
  check(library().order_after(gpu.transfers, flight.input_ready.get(), 0), "make a transfer wait");
  {
    const std::lock_guard lock(all.nccl_mutex);
    if (!all.communicators.contains(flight.communicator))
      detail::fail(ErrorKind::device, "NCCL has been stopped");
    enqueue();
  }
  check(library().record_event(flight.output_ready.get(), gpu.transfers), "record an event");
  const std::lock_guard lock(all.mutex);
  all.flights.push_back(flight);
  all.launched.notify_one();
}

void land(const Flight& flight) {
  const Current current(flight.gpu->context);
  check(library().wait_for_event(flight.output_ready.get()), "finish a transfer");
  check_late_error(flight.communicator);
}

void close() {
  Traffic& all = traffic();
  // The watcher must have let go of the driver before the process takes that down.
  Worker::instance().await([&] {
    const std::lock_guard lock(all.mutex);
    return all.flights.empty() || Worker::instance().failure();
  });
  if (const std::lock_guard lock(all.nccl_mutex); all.communicators.empty()) return;
  end_communicators(library().destroy);
}

}  // namespace frit::distributed::nccl
