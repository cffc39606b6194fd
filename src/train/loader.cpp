#include <algorithm>
#include <future>
#include <numeric>

#include "frit/data.hpp"
#include "frit/eval.hpp"
#include "frit/ops.hpp"
#include "frit/random.hpp"
#include "train/seeds.hpp"

namespace frit {
namespace data {

using train::mixed;

struct Batches::Work {
  std::int64_t examples;
  Fetch fetch;
  LoaderOptions options;
  Position position = {};
  distributed::Group group = {};
  std::vector<std::int64_t> order = {};
  std::int64_t ordered_epoch = -1;
  std::future<detail::FlatOutputs> ahead =
      {};  // The batch at `position`. It comes last, so it is waited for first.

  std::vector<std::int64_t> own_examples() const {
    const std::int64_t first = position.batch * options.batch_size;
    const std::int64_t all = std::min(options.batch_size, examples - first);
    const std::int64_t each = (all + group.size() - 1) / group.size();
    std::vector<std::int64_t> indices(each);
    for (std::int64_t i = 0; i < each; ++i) indices[i] = order[first + (group.rank() * each + i) % all];
    return indices;
  }

  void start_fetching() {
    const std::uint64_t epoch_seed = mixed(options.seed, position.epoch);
    if (ordered_epoch != position.epoch) {
      order.resize(examples);
      std::iota(order.begin(), order.end(), 0);
      for (std::int64_t last = examples - 1; last > 0 && options.shuffle; --last) {
        std::swap(order[last], order[mixed(epoch_seed, last) % (last + 1)]);
      }
      ordered_epoch = position.epoch;
    }
    const std::uint64_t seed = train::seed_of_rank(mixed(~epoch_seed, position.batch), group.rank());
    ahead = std::async(std::launch::async, [this, indices = own_examples(), seed] {
      random::seed(seed);
      detail::FlatOutputs batch = fetch(indices);
      submit(batch.tensors);
      return batch;
    });
  }
};

Batches::Batches(std::int64_t examples, Fetch fetch, const LoaderOptions& options)
    : work_(std::make_unique<Work>(Work{examples, std::move(fetch), options})) {
  if (options.batch_size < 1)
    detail::fail(ErrorKind::value, "Loader: the batch size must be positive, got ", options.batch_size);
  if (size() < 1)
    detail::fail(ErrorKind::value, "Loader: ", examples, " examples make no batch of ", options.batch_size);
}

Batches::Batches(Batches&&) noexcept = default;
Batches& Batches::operator=(Batches&&) noexcept = default;
Batches::~Batches() = default;

std::int64_t Batches::size() const noexcept {
  const std::int64_t whole = work_->examples / work_->options.batch_size;
  return whole + (work_->options.drop_last || work_->examples % work_->options.batch_size <= 0 ? 0 : 1);
}

Position Batches::position() const noexcept { return work_->position; }

void Batches::seek(Position position) {
  if (position.epoch < 0 || position.batch < 0 || position.batch >= size()) {
    detail::fail(ErrorKind::index, "Loader: there is no batch ", position.batch, " of epoch ", position.epoch,
                 "; an epoch has ", size());
  }
  work_->ahead = {};
  work_->position = position;
}

void Batches::shard(const distributed::Group& group) {
  work_->ahead = {};
  work_->group = group;
}

distributed::Group Batches::group() const noexcept { return work_->group; }

detail::FlatOutputs Batches::next_flat() {
  if (!work_->ahead.valid()) work_->start_fetching();
  detail::FlatOutputs batch = work_->ahead.get();
  Position& position = work_->position;
  if (++position.batch == size()) position = {position.epoch + 1, 0};
  work_->start_fetching();
  return batch;
}

}  // namespace data

std::int64_t detail::example_count(std::span<const Tensor> tensors) {
  if (tensors.empty()) fail(ErrorKind::value, "Loader: the data set holds no tensor");
  for (const Tensor& tensor : tensors) {
    if (tensor.ndim() > 0 && tensor.shape(0) == tensors[0].shape(0)) continue;
    fail(ErrorKind::value, "Loader: the tensors must share their first axis, got ", tensors[0].shape(),
         " and ", tensor.shape());
  }
  eval_leaves(tensors);
  return tensors[0].shape(0);
}

detail::Tensors detail::take_examples(std::span<const Tensor> tensors,
                                      std::span<const std::int64_t> indices) {
  Tensors batch;
  for (const Tensor& tensor : tensors) batch.push_back(take(tensor, asarray(indices, tensor.device()), 0));
  return batch;
}

}  // namespace frit
