#pragma once

#include <cstdint>
#include <functional>
#include <iterator>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "frit/detail/flat_call.hpp"
#include "frit/distributed/group.hpp"

namespace frit::data {

/// How a `Loader` cuts and orders its batches.
struct LoaderOptions {
  std::int64_t batch_size = 1;
  bool shuffle = false;
  bool drop_last = false;  ///< Whether a short last batch is left out.
  /// With the epoch and the batch, it fixes the order and any random numbers that fetching draws.
  std::uint64_t seed = 0;
};

/// The batch that a loader gives next.
struct Position {
  std::int64_t epoch = 0;
  std::int64_t batch = 0;
};

/// What loaders of all types share: the order of the examples, and the thread that fetches the next batch.
class Batches {
 public:
  Batches(Batches&&) noexcept;
  Batches& operator=(Batches&&) noexcept;
  ~Batches();

  /// The batches in an epoch.
  std::int64_t size() const noexcept;
  /// The batch that comes next, and a move to another.
  Position position() const noexcept;
  void seek(Position position);

  /// From now on it gives only this rank's equal part of each batch; `batch_size` stays the ranks' total. A
  /// batch that does not divide is filled up with its own first examples.
  void shard(const distributed::Group& group);
  /// The ranks that share its batches.
  distributed::Group group() const noexcept;

 protected:
  using Fetch = std::function<detail::FlatOutputs(std::span<const std::int64_t>)>;

  Batches(std::int64_t examples, Fetch fetch, const LoaderOptions& options);

  /// The next batch, already computed. After an epoch's last batch, `position` is at the start of the next
  /// epoch.
  detail::FlatOutputs next_flat();

 private:
  struct Work;
  std::unique_ptr<Work> work_;
};

}  // namespace frit::data

namespace frit::detail {
/// The length of the first axis that `tensors` share.
std::int64_t example_count(std::span<const Tensor> tensors);
Tensors take_examples(std::span<const Tensor> tensors, std::span<const std::int64_t> indices);
}  // namespace frit::detail

namespace frit::data {

/// Batches of a data set, each of them a tree. A range-for runs to the end of the current epoch.
template <class Batch>
class Loader : public Batches {
 public:
  /// Over a tree of tensors whose first axis runs through the examples.
  Loader(const Batch& all, const LoaderOptions& options)
      : Loader(
            detail::example_count(tree_leaves(all)),
            [all](std::span<const std::int64_t> indices) {
              return detail::with_leaves(all, detail::take_examples(tree_leaves(all), indices));
            },
            options) {}

  /// Over `examples` examples, of which `fetch(indices)` makes a batch. It is called on another thread, one
  /// batch ahead.
  Loader(std::int64_t examples, std::function<Batch(std::span<const std::int64_t>)> fetch,
         const LoaderOptions& options)
      : Batches(
            examples,
            [fetch = std::move(fetch)](std::span<const std::int64_t> indices) {
              const auto batch = std::make_shared<const Batch>(fetch(indices));
              return detail::FlatOutputs{tree_leaves(*batch), batch};
            },
            options) {}

  /// The next batch, going on into the next epoch if need be.
  Batch next() { return *static_cast<const Batch*>(next_flat().structure.get()); }

  /// What `begin` gives.
  class Iterator {
   public:
    explicit Iterator(Loader& loader) : loader_(&loader), epoch_(loader.position().epoch) { ++*this; }

    /// The current batch, and the step to the next.
    const Batch& operator*() const { return *batch_; }
    Iterator& operator++() {
      batch_.reset();
      if (loader_->position().epoch == epoch_) batch_.emplace(loader_->next());
      return *this;
    }
    bool operator==(std::default_sentinel_t) const { return !batch_; }

   private:
    Loader* loader_;
    std::int64_t epoch_;
    std::optional<Batch> batch_;
  };

  /// The range of the batches that are left of this epoch.
  Iterator begin() { return Iterator(*this); }
  std::default_sentinel_t end() const { return {}; }
};

}  // namespace frit::data
