#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "graph/node.hpp"
#include "transform/values.hpp"

namespace frit::transform {

/// A function as a program. Its inputs are the function's, then `random_keys` keys that stand for its draws
/// from the thread's generator, then `captured`.
struct Trace {
  std::shared_ptr<const graph::Program> program;
  Device device;
  std::size_t random_keys = 0;
  /// What it reads that does not depend on its arguments.
  std::vector<Value> captured;
  std::shared_ptr<const void> structure;

  /// `inputs`, fresh keys, and what it captured.
  Tensors arguments(std::span<const Tensor> inputs) const;
};

/// Runs `function` on placeholders with the dtypes, shapes and devices of `like`. `name` is the transform's.
Trace trace(std::string_view name, std::span<const Tensor> like, const detail::TracedFunction& function);

/// A tensor with the dtype and device of `x`, and its shape without `axis`. It costs nothing.
Tensor without_axis(const Tensor& x, int axis);

}  // namespace frit::transform
