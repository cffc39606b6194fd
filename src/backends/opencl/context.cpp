#include "backends/opencl/context.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>

namespace frit::opencl {
namespace {

Owned<cl_context> create_context(const Hardware& hardware) {
  const std::array<cl_context_properties, 3> properties = {
      CL_CONTEXT_PLATFORM, reinterpret_cast<cl_context_properties>(hardware.platform), 0};
  return create("open the device", driver().create_context, properties.data(), 1, &hardware.id, nullptr,
                nullptr);
}

/// A driver that runs on the CPU compiles and computes in threads of its own, which crash if the process
/// destroys its static objects under them. A thread's own objects are destroyed before any of those.
class ExitGuard {
 public:
  ExitGuard() = default;
  ExitGuard(const ExitGuard&) = delete;
  ExitGuard& operator=(const ExitGuard&) = delete;

  ~ExitGuard() {
    if (getpid() != process_) return;  // A forked child has none of the driver's threads.
    for (cl_command_queue queue : queues_) driver().finish(queue);
  }

  void add(cl_command_queue queue) {
    if (std::ranges::find(queues_, queue) == queues_.end()) queues_.push_back(queue);
  }

 private:
  pid_t process_ = getpid();
  std::vector<cl_command_queue> queues_;
};

}  // namespace

Context::Context(const Hardware& hardware)
    : hardware_(hardware),
      handle_(create_context(hardware)),
      queue_(
          create("create a queue", driver().create_queue, handle(), hardware.id, CL_QUEUE_PROFILING_ENABLE)),
      side_queue_(create("create a queue", driver().create_queue, handle(), hardware.id, 0)) {}

void Context::flush() const {
  if (hardware_.target.is_software) {
    thread_local ExitGuard guard;
    guard.add(queue());
  }
  check_work(driver().flush(queue()));
}

void Context::finish() const { check_work(driver().finish(queue())); }

void Context::wait(cl_event event) const { check_work(driver().wait_for_events(1, &event)); }

void Context::check_work(cl_int status) const {
  if (status != CL_SUCCESS) failure_ = status;
  check(failure_, "finish the work that a value needs");
}

}  // namespace frit::opencl
