// The rules of the primitives that read quantized bytes.

#include "graph/quantized.hpp"

#include "transform/rules/rules.hpp"

namespace frit::transform {

// The rounding of the activations counts as nothing, and the bytes get no gradient.
void pull_back_quantized_matmul(const Backstep& step) {
  graph::Blocks blocks = graph::Blocks::of(step.operation.attributes);
  blocks.along_depth = !blocks.along_depth;
  step.send(0, [&] {
    return Tensor(graph::quantized_matmul(node_of(step.cotangent), node_of(step.inputs[1]), blocks));
  });
}

Tensor map_quantized(const graph::Operation& operation, std::span<const Mapped> inputs,
                     std::int64_t /*size*/) {
  const graph::Blocks blocks = graph::Blocks::of(operation.attributes);
  const Tensor weights = from_quantized_bytes(inputs.back().tensor, blocks.scheme, blocks.length);
  if (operation.primitive == graph::Primitive::dequantize) return dequantize(weights);
  return matmul(inputs[0].tensor, blocks.along_depth ? weights.mT() : weights);
}

}  // namespace frit::transform
