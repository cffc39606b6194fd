#pragma once

#include "graph/build.hpp"
#include "transform/values.hpp"

/// Building a traced program's operations again on other values, as if its function had been called on them.
namespace frit::transform {

/// A value, or with `is_mapped` one for each position along its first axis.
struct Mapped {
  Tensor tensor;
  bool is_mapped = false;

  /// With that axis, which has `size` positions, in either case.
  Tensor spread(std::int64_t size) const;
};

Tensors replay(Device device, const graph::Program& program, std::span<const Tensor> arguments);

/// The outputs for `size` positions at once. All have the mapped axis.
Tensors replay_mapped(Device device, const graph::Program& program, std::span<const Mapped> arguments,
                      std::int64_t size);

/// `values` again, to be evaluated together unless an enclosing gradient is being taken.
Tensors together(Tensors values);

/// A `graph::loop` that gradients flow through.
Tensors run_loop(Device device, const std::shared_ptr<const graph::Program>& body,
                 const graph::LoopShape& shape, std::span<const Tensor> arguments);

}  // namespace frit::transform
