#pragma once

#include <concepts>

#include "frit/tree.hpp"

namespace frit::nn {

/// A field of each layer that behaves differently in training, such as dropout. Layers start in `train`.
enum class Mode { train, eval };

/// Sets every field of type `Mode` in `model`. A compiled function is traced once for each mode.
template <class Tree>
  requires(!std::is_const_v<Tree>)
void set_mode(Tree& model, Mode mode) {
  visit_tree(
      model, [](const TreePath&, const Tensor&) {},
      [mode]<class Field>(const TreePath&, const Field& field) {
        // The visit shows other fields as const, but this one is part of `model`, which is not.
        if constexpr (std::same_as<Field, Mode>) const_cast<Mode&>(field) = mode;
      });
}

}  // namespace frit::nn
