#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "frit/detail/collective.hpp"
#include "frit/detail/flat_call.hpp"

namespace frit::distributed {

class Group;

/// How `all_reduce` and `reduce_scatter` combine the ranks' values.
enum class Reduction : std::uint8_t { sum, mean, max, min, prod };

}  // namespace frit::distributed

namespace frit::detail {

/// A collective on the leaves of a tree.
struct TreeCollective {
  static constexpr std::int64_t usual_bucket_bytes = 16 << 20;

  Collective::Kind kind;
  std::string_view name;
  int peer = 0;
  distributed::Reduction reduction = distributed::Reduction::sum;
  std::int64_t bucket_bytes = usual_bucket_bytes;
};

/// Records `collective` on `tensors`, which travel in buckets from the last to the first, and gives their
/// results. `paths` are their names.
Tensors record_on_leaves(Channel& channel, const TreeCollective& collective, std::span<const Tensor> tensors,
                         std::span<const std::string> paths);

/// What carries the bytes of `group`.
inline Channel& channel_of(const distributed::Group& group) noexcept;

}  // namespace frit::detail

namespace frit::distributed {

/// Processes that compute together; each is a rank. All must make the same calls in the same order, on trees
/// of the same paths, dtypes and shapes. A call runs when it is made, with whatever its argument needs, and
/// has a gradient: that of the sum of all ranks' losses. Copies stand for the same group.
class Group {
 public:
  /// The group of this process alone.
  Group();
  /// For frit's own use.
  explicit Group(detail::Channel& channel) noexcept : channel_(&channel) {}

  /// The place of this process, from 0.
  int rank() const noexcept { return channel_->rank; }
  /// The number of ranks.
  int size() const noexcept { return channel_->size; }
  /// Its place among the job's processes on this machine, by which to choose a GPU.
  int local_rank() const noexcept { return channel_->local_rank; }

  /// Each tensor combined over the ranks, in its own dtype; the mean of integers is a float.
  template <class Tree>
  Tree all_reduce(const Tree& tree, Reduction reduction = Reduction::sum) const {
    return run({Kind::all_sum, "all_reduce", 0, reduction}, tree);
  }
  template <class Tree>
  Tree all_sum(const Tree& tree) const {
    return all_reduce(tree, Reduction::sum);
  }
  template <class Tree>
  Tree all_mean(const Tree& tree) const {
    return all_reduce(tree, Reduction::mean);
  }

  /// The ranks' tensors end to end along the first axis. A 0-d tensor gains that axis.
  template <class Tree>
  Tree all_gather(const Tree& tree) const {
    return run({Kind::all_gather, "all_gather"}, tree);
  }
  /// This rank's part of what `all_reduce` gives, which is cut evenly along the first axis.
  template <class Tree>
  Tree reduce_scatter(const Tree& tree, Reduction reduction = Reduction::sum) const {
    return run({Kind::reduce_scatter, "reduce_scatter", 0, reduction}, tree);
  }
  /// The tensors of the rank `root`.
  template <class Tree>
  Tree broadcast(const Tree& tree, int root = 0) const {
    return run({Kind::broadcast, "broadcast", root}, tree);
  }

  /// Sends a copy of `tree` to the rank `destination`, and does not wait for it to be received.
  template <class Tree>
  void send(const Tree& tree, int destination) const {
    run({Kind::send, "send", destination}, tree);
  }
  /// The next tree that the rank `source` has sent here, with the dtypes, shapes and devices of `like`.
  template <class Tree>
  Tree receive(const Tree& like, int source) const {
    return run({Kind::receive, "receive", source}, like);
  }

  /// Waits until every rank has called it.
  void barrier() const;
  /// The group of the ranks that give the same `color`, ordered by `key` and then as they are here.
  Group split(int color, int key = 0) const;

  friend bool operator==(const Group&, const Group&) = default;

 private:
  friend detail::Channel& detail::channel_of(const Group& group) noexcept;
  using Kind = detail::Collective::Kind;

  template <class Tree>
  Tree run(const detail::TreeCollective& collective, const Tree& tree) const {
    static_assert(!std::is_arithmetic_v<Tree>, "ranks exchange tensors; make one with asarray");
    std::vector<std::string> paths;
    for_each_leaf(tree, [&](const TreePath& path, const Tensor& leaf) {
      if (leaf.defined()) paths.push_back(path.str());
    });
    Tree result =
        detail::with_leaves(tree, detail::record_on_leaves(*channel_, collective, tree_leaves(tree), paths));
    detail::run_collectives();
    return result;
  }

  detail::Channel* channel_;
};

/// How `init` joins the other processes.
struct InitOptions {
  /// How long a rank waits for the others before it gives up. It is 600 until a call changes it.
  std::optional<double> timeout_seconds = {};
};

/// The group of all the processes that a launcher such as `mpirun` has started, or without one of this
/// process alone. Every call gives the same group. Ranks that share cores divide them, unless `FRIT_THREADS`
/// is set.
Group init(const InitOptions& options = {});

}  // namespace frit::distributed

namespace frit::detail {
inline Channel& channel_of(const distributed::Group& group) noexcept { return *group.channel_; }
}  // namespace frit::detail
