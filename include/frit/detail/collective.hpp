#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "frit/tensor.hpp"

/// Where the graph meets whatever carries bytes between processes.
namespace frit::detail {

class Channel;

/// An operation that several ranks take part in, on one tensor from each.
struct Collective {
  enum class Kind : std::uint8_t {
    all_sum,
    all_gather,      // The result has a new first axis, which runs through the ranks.
    reduce_scatter,  // The tensor has such an axis, and the result does not.
    broadcast,
    send,     // The result is empty.
    receive,  // The tensor gives only a dtype, a shape and a device.
  };

  Channel* channel;
  Kind kind;
  int peer = 0;  ///< The root of a broadcast, or the other end of a message.
  /// What the user called, and a line for each tensor that this one is made of. The ranks must agree on both.
  std::string name, contents;
};

/// The memory of one run of a collective. Sums are of 32- or 64-bit numbers, or complex ones.
struct Transfer {
  const Collective* collective;
  DType dtype;
  /// They are one run of memory, but for `all_gather` and `reduce_scatter`.
  std::span<const std::byte> input;
  std::span<std::byte> output;
  std::optional<Device> gpu = {};  ///< Whose addresses they are, if not the host's.
};

/// The ranks of one group, as one of them sees them. It lives until the process ends.
class Channel {
 public:
  Channel(int rank, int size, int local_rank) noexcept : rank(rank), size(size), local_rank(local_rank) {}
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  virtual ~Channel() = default;

  /// Whether it takes the memory of `gpu` as it lies, in the order of that device's stream.
  virtual bool reaches(Device /*gpu*/, Collective::Kind /*kind*/) { return false; }
  /// Queues `transfer`, whose memory is in use until `finish` has had the number that this gives. Neither
  /// throws, since a plan that has begun must run to its end.
  virtual std::uint64_t start(const Transfer& transfer) noexcept = 0;
  virtual void finish(std::uint64_t number) noexcept = 0;
  /// Why transfers fail. Once one has, all later ones do, in every group.
  virtual std::optional<std::string> failure() const = 0;

  /// The ranks that give the same `color`, in the order of their keys.
  virtual Channel& split(int color, int key) = 0;

  const int rank, size, local_rank;
};

/// The result of `collective` on `x`. It runs before anything else that this thread evaluates, whether or not
/// the result is used, and so every rank runs its collectives in the order of the calls.
Tensor record_collective(const Collective& collective, const Tensor& x);

/// Runs what this thread has recorded, and throws if it fails. Inside a trace there is nothing to run.
void run_collectives();
bool has_collectives_to_run() noexcept;

}  // namespace frit::detail
