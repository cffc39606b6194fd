#pragma once

#include <atomic>

#include "backends/opencl/hardware.hpp"

namespace frit::opencl {

/// A device that is in use. All its work goes in order through one queue.
class Context {
 public:
  explicit Context(const Hardware& hardware);

  const Hardware& hardware() const { return hardware_; }
  cl_context handle() const { return handle_.get(); }
  cl_command_queue queue() const { return queue_.get(); }
  /// For what need not wait behind that work: making memory ready.
  cl_command_queue side_queue() const { return side_queue_.get(); }

  /// Starts the work that has been queued.
  void flush() const;
  /// Each waits, and throws an `Error` if any work has failed, now or before: after a failure the contents of
  /// every buffer are in doubt.
  void finish() const;
  void wait(cl_event event) const;

 private:
  void check_work(cl_int status) const;

  const Hardware& hardware_;
  Owned<cl_context> handle_;
  Owned<cl_command_queue> queue_;
  Owned<cl_command_queue> side_queue_;
  mutable std::atomic<cl_int> failure_ = CL_SUCCESS;
};

}  // namespace frit::opencl
