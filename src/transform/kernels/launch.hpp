#pragma once

#include "graph/custom.hpp"
#include "transform/values.hpp"

namespace frit::transform {

/// A user's kernel in a traced program, on other inputs. With `batch`, each has a new first axis of that
/// size.
Tensors replay_kernel(Device device, const graph::Instruction& launch, std::span<const Tensor> inputs,
                      std::optional<std::int64_t> batch);

}  // namespace frit::transform
