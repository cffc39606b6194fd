#pragma once

#include <cstdint>
#include <optional>

#include "frit/data.hpp"
#include "frit/distributed/group.hpp"
#include "frit/optim.hpp"

namespace frit::distributed {

/// The options of `data_parallel`.
struct DataParallelOptions {
  std::optional<Group> group = {};  ///< By default that of `init`.
  /// Whether each rank keeps and updates only its own part of the optimizer's state.
  bool shard_optimizer = false;
  /// Gradients that are smaller than this travel together, until they make up this much.
  std::int64_t bucket_bytes = detail::TreeCollective::usual_bucket_bytes;
};

}  // namespace frit::distributed

namespace frit::detail {
/// Gives every rank the optimizer's `state` and the generator of rank 0, each in its own form, and cuts the
/// loader's batches.
void share_training(const distributed::DataParallelOptions& options, Sharing& sharing, NamedState& state,
                    data::Batches* loader);
}  // namespace frit::detail

namespace frit::distributed {

/// Makes the ranks train one model together, and gives their group. All start from the model and the
/// optimizer of rank 0, and draw different random numbers. From then on the optimizer averages the ranks'
/// gradients.
template <class Model>
Group data_parallel(Model& model, optim::Optimizer& optimizer, const DataParallelOptions& options = {}) {
  detail::share_training(options, detail::OptimizerAccess::sharing(optimizer), optimizer.state, nullptr);
  model = optimizer.group().broadcast(model);
  return optimizer.group();
}

/// The same, and `loader` gives each rank its part of every batch.
template <class Model>
Group data_parallel(Model& model, optim::Optimizer& optimizer, data::Batches& loader,
                    const DataParallelOptions& options = {}) {
  detail::share_training(options, detail::OptimizerAccess::sharing(optimizer), optimizer.state, &loader);
  model = optimizer.group().broadcast(model);
  return optimizer.group();
}

}  // namespace frit::distributed
