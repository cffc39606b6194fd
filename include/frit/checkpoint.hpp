#pragma once

#include <optional>
#include <string>

#include "frit/data.hpp"
#include "frit/optim.hpp"

namespace frit {

namespace detail {
struct Checkpoint {
  NamedState model;
  std::optional<NamedState> optimizer;
  std::optional<data::Position> position;
  Sharing sharing = {};  ///< The optimizer's; or without one, the loader's group.
  UpdateRule::Kind optimizer_kind = {};
};

template <class Model>
Checkpoint checkpoint_of(const Model& model, const optim::Optimizer* optimizer, const data::Batches* loader) {
  Checkpoint checkpoint{named_leaves(model), {}, {}};
  if (loader != nullptr) {
    checkpoint.position = loader->position();
    checkpoint.sharing.group = loader->group();
  }
  if (optimizer != nullptr) {
    checkpoint.optimizer = optimizer->state;
    checkpoint.sharing = OptimizerAccess::sharing(*optimizer);
    checkpoint.optimizer_kind = OptimizerAccess::kind(*optimizer);
  }
  return checkpoint;
}

/// On rank 0, the state that one process would have in place of each rank's `state`; elsewhere nothing.
NamedState whole_state(const Sharing& sharing, const NamedState& state, const NamedState& model);
/// The reverse, for this rank.
NamedState own_state(const Sharing& sharing, NamedState state);
/// Sets the thread's generator, given the seed and the count of rank 0's.
void set_own_generator(const distributed::Group& group, std::span<const std::uint64_t, 2> first);

void write_checkpoint(const std::string& path, const Checkpoint& checkpoint);
/// The parts that `like` has, checked against it and on its devices; its position is one past the loader's
/// last batch. With an optimizer, it restores the generator too.
Checkpoint read_checkpoint(const std::string& path, const Checkpoint& like);
}  // namespace detail

/// Writes all that a run needs to go on: the model, the calling thread's random generator, and the optimizer
/// and the loader's position if they are given. The file is safetensors, and replaces an old one in one step.
/// Ranks that train together must all call it; rank 0 writes a file that suits any number of them.
template <class Model>
void save_checkpoint(const std::string& path, const Model& model, const optim::Optimizer* optimizer = nullptr,
                     const data::Batches* loader = nullptr) {
  detail::write_checkpoint(path, detail::checkpoint_of(model, optimizer, loader));
}

/// Restores the model, and the others that are given; the random generator is restored with the optimizer. If
/// the file does not fit, the error lists every missing, extra and misshapen name, and nothing is changed.
/// The optimizer must be of the kind that was saved.
template <class Model>
void load_checkpoint(const std::string& path, Model& model, optim::Optimizer* optimizer = nullptr,
                     data::Batches* loader = nullptr) {
  detail::Checkpoint like = detail::checkpoint_of(model, optimizer, loader);
  if (loader != nullptr) like.position = {0, loader->size()};
  detail::Checkpoint saved = detail::read_checkpoint(path, like);
  if (loader != nullptr) loader->seek(*saved.position);
  if (optimizer != nullptr) optimizer->state = std::move(*saved.optimizer);
  model = tree_map([&](const std::string& name, const Tensor&) { return saved.model.at(name); }, model);
}

}  // namespace frit
