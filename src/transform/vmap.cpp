#include "frit/vmap.hpp"

#include "frit/random.hpp"
#include "ops/support.hpp"
#include "transform/replay.hpp"
#include "transform/trace.hpp"

namespace frit::detail {

using namespace transform;

FlatOutputs vmap_leaves(std::span<const Tensor> inputs, std::span<const std::optional<int>> axes,
                        const TracedFunction& function) {
  std::optional<std::int64_t> size;
  Tensors examples;
  std::vector<Mapped> arguments;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!axes[i]) continue;
    const int axis = ops::check_axis("vmap", *axes[i], inputs[i].ndim());
    if (size && *size != inputs[i].shape(axis)) {
      fail(ErrorKind::value, "vmap: the mapped axes differ in size: ", *size, " and ", inputs[i].shape(axis));
    }
    size = inputs[i].shape(axis);
    examples.push_back(without_axis(inputs[i], axis));
    arguments.push_back({Tensor(graph::unwrapped(node_of(moveaxis(inputs[i], axis, 0)))), true});
  }
  if (!size) fail(ErrorKind::value, "vmap: no tensor is mapped");
  // What is not mapped is passed as it is, and so may be read.
  const Trace traced = trace("vmap", examples, [&](std::span<const Tensor> placeholders) {
    Tensors all(inputs.begin(), inputs.end());
    auto next = placeholders.begin();
    for (std::size_t i = 0; i < all.size(); ++i) {
      if (axes[i]) all[i] = *next++;
    }
    return function(all);
  });
  const Tensors hidden = traced.arguments({});
  for (std::size_t i = 0; i < hidden.size(); ++i) {
    arguments.push_back(i < traced.random_keys ? Mapped{random::split(hidden[i], *size), true}
                                               : Mapped{hidden[i]});
  }
  return traced.results(replay_mapped(traced.device, *traced.program, arguments, *size));
}

Tensor place_mapped_axis(const Tensor& x, int axis) {
  return moveaxis(x, 0, ops::check_axis("vmap", axis, x.ndim()));
}

}  // namespace frit::detail
