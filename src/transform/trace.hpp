#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "graph/collective.hpp"
#include "graph/quantized.hpp"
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
  /// For each output, what its bytes stand for, if it is quantized.
  std::vector<std::optional<graph::Quantized>> quantized;
  detail::Channel* channel;  ///< As `graph::channel_of` gives it.

  /// `inputs`, or the bytes of those that are quantized, then fresh keys, and what it captured.
  Tensors arguments(std::span<const Tensor> inputs) const;
  /// What the function gave, from the program's `outputs`, which may have gained leading axes.
  detail::FlatOutputs results(Tensors outputs) const;
};

/// Runs `function` on placeholders with the dtypes, shapes and devices of `like`. `name` is the transform's.
Trace trace(std::string_view name, std::span<const Tensor> like, const detail::TracedFunction& function);

bool is_tracing() noexcept;

/// Makes the node that `results` belong to a part of the trace that this thread is making, after those that
/// were added before, even if it reads no argument and no output needs it. Gives false outside a trace.
bool add_effect_to_trace(std::span<const Value> results);

/// A tensor with the dtype and device of `x`, and its shape without `axis`. It costs nothing.
Tensor without_axis(const Tensor& x, int axis);

}  // namespace frit::transform
