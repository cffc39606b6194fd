// Each primitive with one more axis in front.

#include "ops/support.hpp"
#include "transform/rules/rules.hpp"

namespace frit::transform {
namespace {

using graph::Primitive;

// `x`, whose first axis is the mapped one, broadcast to `shape` behind that axis.
Tensor broadcast_behind(const Tensor& x, const Shape& shape) {
  Shape padded = x.shape();
  while (padded.size() < shape.size()) padded.insert(padded.begin() + 1, 1);
  return broadcast_to(reshape(x, padded), shape);
}

// An update whose offset differs at each position is a scatter into the band that its other axes select.
Tensor update_at_mapped_shift(const graph::Operation& update, const Tensor& base, const Tensor& patch,
                              const Tensor& shifts) {
  auto [starts, steps] = window_of(update);
  const auto axis = static_cast<int>(update.attributes.back());
  const Tensor within = ops::iota(base.device(), patch.shape(axis)) * std::exchange(steps[axis], 1) +
                        std::exchange(starts[axis], 0);
  const Tensor indices = ops::along_axis(within, axis, base.ndim()) + broadcast_behind(shifts, patch.shape());
  const Value band =
      graph::slice(node_of(base), starts, steps, ops::with_size(patch.shape(), axis, base.shape(axis)));
  return Tensor(graph::update(node_of(base), graph::scatter(band, node_of(indices), node_of(patch), axis, {}),
                              starts, steps));
}

}  // namespace

Tensor map_primitive(const graph::Operation& operation, std::span<const Mapped> inputs, std::int64_t size) {
  if (operation.primitive == Primitive::attention || operation.primitive == Primitive::attention_backward) {
    return map_attention(operation, inputs, size);
  }
  if (operation.primitive == Primitive::dequantize || operation.primitive == Primitive::quantized_matmul) {
    return map_quantized(operation, inputs, size);
  }
  graph::Operation mapped = operation;
  graph::Attributes& attributes = mapped.attributes;
  mapped.shape.insert(mapped.shape.begin(), size);
  ops::check_shape("vmap", mapped.shape);
  Tensors tensors;
  for (const Mapped& input : inputs) tensors.push_back(input.spread(size));
  switch (operation.primitive) {
    case Primitive::elementwise:
      for (std::size_t place = 0; place < inputs.size(); ++place) {
        const bool is_shared_scalar = !inputs[place].is_mapped && inputs[place].tensor.ndim() == 0;
        tensors[place] =
            is_shared_scalar ? inputs[place].tensor : broadcast_behind(tensors[place], mapped.shape);
      }
      break;
    case Primitive::broadcast: return broadcast_behind(tensors[0], mapped.shape);
    case Primitive::permute:
      for (std::int64_t& axis : attributes) ++axis;
      attributes.insert(attributes.begin(), 0);
      break;
    case Primitive::slice:
    case Primitive::update:
      attributes.insert(attributes.begin() + operation.shape.size(), 1);
      attributes.insert(attributes.begin(), 0);
      if (operation.primitive == Primitive::update) ++attributes.back();
      if (inputs.size() < 3) break;
      if (inputs[2].is_mapped) return update_at_mapped_shift(mapped, tensors[0], tensors[1], tensors[2]);
      tensors[2] = inputs[2].tensor;
      break;
    case Primitive::reduce: attributes[0] <<= 1; break;
    case Primitive::concat:
    case Primitive::scan:
    case Primitive::gather:
    case Primitive::scatter: ++attributes[0]; break;
    case Primitive::reshape:
    case Primitive::sort:
    case Primitive::check_index:
    case Primitive::matmul: break;
    case Primitive::convolution:
    case Primitive::filter_gradient:
    case Primitive::max_pool:
    case Primitive::max_unpool: return map_window(operation, inputs, size);
    default: fail(ErrorKind::internal, "vmap: no rule for ", name(operation.primitive));
  }
  return Tensor(graph::rebuild(tensors[0].device(), mapped, values_of(tensors)));
}

}  // namespace frit::transform
