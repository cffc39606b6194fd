#include "runtime/unfinished.hpp"

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <thread>

#include "device/interrupts.hpp"
#include "frit/error.hpp"

namespace frit::runtime {
namespace {

class Job {
 public:
  explicit Job(Remainder remainder) : remainder_(std::move(remainder)) {}

  bool is_done() const { return owner_.load() == done; }

  /// The fault of an output, once the work is over.
  SharedFault complete(std::size_t output) {
    for (pid_t owner = nobody; !is_done(); owner = nobody) {
      detail::allow_interrupt();
      if (owner_.compare_exchange_strong(owner, getpid())) {
        run();
      } else if (owner == getpid()) {
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
      } else if (owner != done) {
        check(*lost_in_fork());
      }
    }
    return outcomes_[output].fault;
  }

 private:
  static constexpr pid_t nobody = 0, done = -1;

  void run() {
    try {
      outcomes_ = remainder_();
    } catch (...) {
      owner_ = nobody;
      throw;
    }
    const Remainder spent = std::exchange(remainder_, nullptr);
    owner_ = done;
  }

  // The process in which a thread is at work on it. A mutex would stay locked for good in a forked child.
  std::atomic<pid_t> owner_ = nobody;
  Remainder remainder_;
  std::vector<graph::Storage> outcomes_;
};

struct Unfinished final : graph::Fault {
  Unfinished(std::shared_ptr<Job> job, std::size_t output) : job(std::move(job)), output(output) {}

  bool cleared() const override { return job->is_done() && job->complete(output) == nullptr; }

  std::optional<std::string> message() const override {
    const SharedFault own = job->complete(output);
    return own ? own->message() : std::nullopt;
  }

  std::shared_ptr<Job> job;
  std::size_t output;
};

const Unfinished* unfinished_of(const graph::Storage& storage) {
  return dynamic_cast<const Unfinished*>(storage.fault.get());
}

}  // namespace

void leave_unfinished(std::span<graph::Storage> outputs, Remainder remainder) {
  const auto job = std::make_shared<Job>(std::move(remainder));
  for (std::size_t i = 0; i < outputs.size(); ++i) outputs[i].fault = std::make_shared<Unfinished>(job, i);
}

bool is_unfinished(const graph::Storage& storage) {
  const Unfinished* unfinished = unfinished_of(storage);
  return unfinished != nullptr && !unfinished->job->is_done();
}

void complete(const graph::Storage& storage) {
  if (const Unfinished* unfinished = unfinished_of(storage)) unfinished->job->complete(unfinished->output);
}

SharedFault lost_in_fork() {
  return known_fault(ErrorKind::device,
                     "cannot read a tensor that another thread was computing in place when this process was "
                     "forked: evaluate it before the fork");
}

}  // namespace frit::runtime
