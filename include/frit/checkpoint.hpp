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
};
void write_checkpoint(const std::string& path, const Checkpoint& checkpoint);
/// The parts that `like` has, checked against it and on its devices; its position is one past the loader's
/// last batch. With an optimizer, it restores the generator too.
Checkpoint read_checkpoint(const std::string& path, const Checkpoint& like);
}  // namespace detail

/// Writes all that a run needs to go on: the model, the calling thread's random generator, and the optimizer
/// and the loader's position if they are given. The file is safetensors, and replaces an old one in one step.
template <class Model>
void save_checkpoint(const std::string& path, const Model& model, const optim::Optimizer* optimizer = nullptr,
                     const data::Batches* loader = nullptr) {
  detail::write_checkpoint(
      path, {named_leaves(model), optimizer != nullptr ? std::optional(optimizer->state) : std::nullopt,
             loader != nullptr ? std::optional(loader->position()) : std::nullopt});
}

/// Restores the model, and the others that are given; the random generator is restored with the optimizer. If
/// the file does not fit, the error lists every missing, extra and misshapen name, and nothing is changed.
template <class Model>
void load_checkpoint(const std::string& path, Model& model, optim::Optimizer* optimizer = nullptr,
                     data::Batches* loader = nullptr) {
  detail::Checkpoint saved = detail::read_checkpoint(
      path, {named_leaves(model), optimizer != nullptr ? std::optional(optimizer->state) : std::nullopt,
             loader != nullptr ? std::optional(data::Position{0, loader->size()}) : std::nullopt});
  if (loader != nullptr) loader->seek(*saved.position);
  if (optimizer != nullptr) optimizer->state = std::move(*saved.optimizer);
  model = tree_map([&](const std::string& name, const Tensor&) { return saved.model.at(name); }, model);
}

}  // namespace frit
