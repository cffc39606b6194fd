#include "distributed/mpi/worker.hpp"

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <thread>
#include <utility>

#include "frit/detail/message.hpp"
#include "frit/tensor.hpp"

namespace frit::distributed::mpi {
namespace {

using namespace std::chrono_literals;

// Past this, a sender waits for its receivers.
constexpr std::size_t most_posted_bytes = std::size_t{1} << 30;

// Sleeping for a small part of the wait so far delays nothing by much.
void rest(std::chrono::nanoseconds waited) {
  const auto nap = std::min<std::chrono::nanoseconds>(waited / 16, 1ms);
  nap < 10us ? std::this_thread::yield() : std::this_thread::sleep_for(nap);
}

bool are_complete(std::span<MPI_Request> requests) {
  int flag = 0;
  check(MPI_Testall(static_cast<int>(requests.size()), requests.data(), &flag, MPI_STATUSES_IGNORE));
  return flag != 0;
}

}  // namespace

void check(int code) {
  if (code == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> words{};
  int length = 0;
  MPI_Error_string(code, words.data(), &length);
  detail::fail(ErrorKind::device, "MPI has failed: ", words.data());
}

void end_job(const std::string& message) {
  std::fprintf(stderr, "frit: %s\n", message.c_str());
  std::fflush(stdout);
  std::_Exit(EXIT_FAILURE);
}

double seconds_since(std::chrono::steady_clock::time_point start) {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

Worker& Worker::instance() {
  static auto& worker = *new Worker;
  return worker;
}

Worker::Worker() : last_progress_(Clock::now()) {
  std::thread([this] { serve(); }).detach();
}

std::uint64_t Worker::submit(std::string what, std::function<void()> work) {
  std::unique_lock lock(mutex_);
  if (tasks_.empty()) note_progress();
  tasks_.push_back({std::move(what), std::move(work)});
  const std::uint64_t number = done_count_ + tasks_.size();
  lock.unlock();
  submitted_.notify_one();
  return number;
}

void Worker::wait(std::uint64_t number) {
  std::unique_lock lock(mutex_);
  while (!done_.wait_for(lock, 250ms, [&] { return done_count_ >= number; })) {
    if (seconds_since(last_progress_) < timeout_ + 1) continue;
    end_job(detail::text("distributed: ", tasks_.front().what, ": a transfer has stalled for ",
                         Scalar(timeout_.load()), " s, so the job ends"));
  }
}

void Worker::supervise(const std::string& what, const std::function<void()>& call) {
  // It lasts as long as the call, whether that returns or throws.
  const auto running = std::make_shared<bool>();
  submit(what, [this, what, watched = std::weak_ptr(running)] {
    try {
      await([&] { return watched.expired(); });
    } catch (const Error& error) {
      end_job(detail::text("distributed: ", what, ": ", error.what()));
    }
  });
  call();
}

std::optional<std::string> Worker::failure() const {
  const std::lock_guard lock(mutex_);
  return failure_;
}

void Worker::fail(std::string message) {
  const std::lock_guard lock(mutex_);
  if (!failure_) failure_ = std::move(message);
}

void Worker::serve() {
  std::unique_lock lock(mutex_);
  while (true) {
    const bool has_parcels = !parcels_.empty() && !failure_;
    if (tasks_.empty() && !has_parcels) {
      submitted_.wait(lock);
      continue;
    }
    if (tasks_.empty()) submitted_.wait_for(lock, 100us);
    const Task* task = tasks_.empty() ? nullptr : &tasks_.front();
    const bool is_skipped = failure_.has_value();
    lock.unlock();
    try {
      note_progress();
      if (!is_skipped) task != nullptr ? task->work() : deliver();
    } catch (const std::exception& error) {
      fail(detail::text("distributed: ", task != nullptr ? task->what : "send", ": ", error.what()));
    }
    lock.lock();
    if (task == nullptr) continue;
    tasks_.pop_front();
    ++done_count_;
    done_.notify_all();
  }
}

void Worker::await(const std::function<bool()>& is_done, bool is_timed) {
  const Clock::time_point start = Clock::now();
  while (!is_done()) {
    deliver();
    note_progress();
    if (is_timed && seconds_since(start) > timeout_) {
      detail::fail(ErrorKind::device, "no answer came in ", Scalar(timeout_.load()),
                   " s; another rank has died, is stuck, or is waiting in another call");
    }
    rest(Clock::now() - start);
  }
  note_progress();
}

void Worker::complete(std::span<MPI_Request> requests) {
  // The other rank is known to be in the same call, so only a late piece is worth a nap.
  for (const Clock::time_point due = Clock::now() + 2ms; !are_complete(requests);) rest(Clock::now() - due);
  note_progress();
}

Worker::Parcel& Worker::post(std::string header, std::span<const std::byte> bytes) {
  await([&] {
    std::size_t posted = 0;
    for (const Parcel& parcel : parcels_) posted += parcel.bytes.size();
    return bytes.empty() || posted <= most_posted_bytes;
  });
  return parcels_.emplace_back(Parcel{std::move(header), {bytes.begin(), bytes.end()}});
}

// MPI moves data only while it is being called.
void Worker::deliver() {
  for (Parcel& parcel : parcels_) {
    if (are_complete(parcel.requests)) parcel = {};
  }
  while (!parcels_.empty() && parcels_.front().requests.empty()) parcels_.pop_front();
}

void Worker::drop_parcels() {
  static auto& dropped = *new std::vector<std::deque<Parcel>>;  // MPI may still read them.
  for (Parcel& parcel : parcels_) {
    for (MPI_Request& request : parcel.requests) {
      if (request != MPI_REQUEST_NULL) MPI_Request_free(&request);
    }
  }
  dropped.push_back(std::exchange(parcels_, {}));
}

}  // namespace frit::distributed::mpi
