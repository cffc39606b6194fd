#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "distributed/mpi/nccl_library.hpp"
#include "frit/device.hpp"

namespace frit::distributed::nccl {

/// A GPU, with the stream that its transfers run in. All groups share that, since NCCL can deadlock when two
/// communicators run at once.
class Gpu {
 public:
  /// That of a `cuda` device. It is never destroyed.
  static Gpu& of(Device device);

  /// An event that goes back to a pool when it is let go.
  std::shared_ptr<OpaqueEvent> lend_event();

  Stream kernels, transfers = nullptr;
  Context context = nullptr;
  Uuid uuid = {};

 private:
  explicit Gpu(Stream kernels);

  std::mutex mutex_;
  std::vector<Event> spare_events_;
};

/// One transfer on a GPU.
struct Flight {
  std::string what;
  Gpu* gpu;
  Handle communicator;
  std::shared_ptr<OpaqueEvent> input_ready, output_ready;
};

/// Makes `communicator` one of those that a failure aborts and `close` destroys.
void adopt(Gpu& gpu, Handle communicator);

/// Calls `enqueue` between the flight's events. A thread then watches it: after an error or the time-out,
/// that makes it the job's failure and aborts all communicators, which frees whoever waits for the GPU.
void launch(const Flight& flight, const std::function<void()>& enqueue);

/// Waits until a launched flight has ended, and throws if NCCL has an error to report.
void land(const Flight& flight);

/// Destroys the communicators. All ranks must call it, after their last transfer.
void close();

}  // namespace frit::distributed::nccl
