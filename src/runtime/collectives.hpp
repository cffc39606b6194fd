#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "device/kernel_backend.hpp"
#include "graph/collective.hpp"
#include "graph/node.hpp"

namespace frit::runtime {

/// A run of bytes in a bound buffer.
struct Stretch {
  int slot = -1;  ///< None if it is empty.
  std::int64_t offset = 0;
  std::int64_t bytes = 0;
};

/// The start of a collective in a plan, or the wait for it.
struct Meeting {
  const detail::Collective* collective;
  bool waits;
  DType dtype;
  Stretch input, output;
};

/// The collectives of one run of a plan. It waits for those that are still running when it dies.
class Meetings {
 public:
  Meetings(device::Backend& backend, std::span<const device::BoundBuffer> buffers)
      : backend_(backend), buffers_(buffers) {}
  Meetings(const Meetings&) = delete;
  ~Meetings();

  void attend(const Meeting& meeting);

 private:
  struct Running {
    const detail::Collective* collective;
    int output_slot;
    std::uint64_t number;
    /// Copies in the host's memory, for a device that the channel does not reach.
    std::shared_ptr<graph::Buffer> input, output;
  };

  void start(const Meeting& meeting);
  void finish(const Meeting& meeting);

  device::Backend& backend_;
  std::span<const device::BoundBuffer> buffers_;
  std::vector<Running> running_;
};

/// Runs the collective `instruction` on `operands` and waits, for a device that takes no kernels.
graph::Value run_collective(const graph::Instruction& instruction, std::span<const graph::Value> operands);

}  // namespace frit::runtime
