#pragma once

#include <span>
#include <vector>

#include "convert.hpp"

/// Trees are lists, tuples, dicts and modules, nested in any way. Everything else in them is a leaf.
namespace frit::python {

/// Appends the leaves of `tree`, in order. With an `outline`, also appends to that what `rebuild` needs, as
/// objects that can be hashed and compared.
void flatten(nb::handle tree, std::vector<nb::object>& leaves, std::vector<nb::object>* outline = nullptr);

/// For each leaf, whether it is a field of a module, or inside one.
std::vector<bool> leaves_in_modules(std::span<const nb::object> outline);

/// Makes the instances of `type` containers of their attributes.
void set_module_type(nb::handle type);

/// The tree with this outline and these leaves.
nb::object rebuild(std::span<const nb::object> outline, std::span<const nb::object> leaves);

/// The leaves of `tree` that are tensors.
std::vector<Tensor> tensors_in(nb::handle tree);

}  // namespace frit::python
