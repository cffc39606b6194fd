#include <algorithm>
#include <limits>

#include "device/kernel_backend.hpp"
#include "frit/grad.hpp"
#include "frit/vmap.hpp"
#include "lower/gpu/nests.hpp"
#include "ops/support.hpp"
#include "transform/rules/rules.hpp"
#include "transform/tape.hpp"

namespace frit::transform {
namespace {

using ops::operator""_lit;

enum Input : std::uint8_t { query, key, value, scale, mask };

// Attention in plain operations, which store the score matrix.
Tensor define_attention(const graph::Attributes& attributes, std::span<const Tensor> inputs) {
  constexpr Literal minus_infinity{-std::numeric_limits<double>::infinity()};
  const Tensor& q = inputs[query];
  const std::int64_t queries = q.shape(2), keys = inputs[key].shape(2), groups = inputs[key].shape(1);
  const auto grouped = [&](const Tensor& x) {
    return reshape(ops::widened(x), {x.shape(0), groups, x.shape(1) / groups * x.shape(2), x.shape(3)});
  };
  const Tensor length = attributes[2] != 0 ? inputs.back() : asarray(keys, int64, q.device());
  const Tensor places = ops::iota(q.device(), keys);
  // What lies past the used length of a cache may be anything.
  const auto used = [&](const Tensor& x) {
    return attributes[2] != 0 ? where(expand_dims(places < length, 1), grouped(x), 0_lit) : grouped(x);
  };
  Tensor scores =
      reshape(matmul(grouped(q), used(inputs[key]).mT()), ops::with_size(q.shape(), 3, keys)) * inputs[scale];
  if (attributes[1] != 0) {
    scores = inputs[mask].dtype().is_bool() ? where(inputs[mask], scores, minus_infinity)
                                            : scores + ops::widened(inputs[mask]);
  }
  const Tensor visible =
      attributes[0] != 0 ? expand_dims(ops::iota(q.device(), queries), 1) + (length + (1 - queries)) : length;
  scores = where(places < visible, scores, minus_infinity);
  const Tensor largest = stop_gradient(max(scores, -1, keepdims));
  const Tensor weights = exp(scores - where(largest == minus_infinity, 0_lit, largest));
  const Tensor total = sum(weights, -1, keepdims);
  const Tensor mixed = matmul(grouped(weights / where(total == 0_lit, 1_lit, total)), used(inputs[value]));
  return astype(reshape(mixed, ops::with_size(q.shape(), 3, inputs[value].shape(3))), q.dtype());
}

Tensor define_backward(const graph::Attributes& attributes, std::span<const Tensor> inputs) {
  Tensors operands(inputs.begin(), inputs.end() - 1);
  for (const Input shared : {key, value}) {
    operands[shared] = repeat(operands[shared], inputs[query].shape(1) / inputs[key].shape(1), 1);
  }
  const Tensors pulled = pull_back_through(
      [&](std::span<const Tensor> same) { return Tensors{define_attention(attributes, same)}; }, operands,
      inputs.last(1));
  return concat({pulled[query], pulled[key], pulled[value]}, 2);
}

bool has_backward_template(const Tensor& q, const Tensor& k) {
  const auto* backend = dynamic_cast<const device::KernelBackend*>(&detail::backend_of(q.device()));
  if (backend == nullptr) return false;
  return backend->target().family == device::Target::Family::cpu ||
         lower::gpu::fits_attention_backward(backend->target(), q.dtype(), std::max(q.shape(2), k.shape(2)),
                                             q.shape(3));
}

}  // namespace

void pull_back_attention_backward(const Backstep& step) {
  step.send_through(
      [&](std::span<const Tensor> inputs) { return define_backward(step.operation.attributes, inputs); });
}

void pull_back_attention(const Backstep& step) {
  const Tensor &q = step.inputs[query], &k = step.inputs[key];
  const bool wants_others = std::any_of(step.targets.begin() + scale, step.targets.end(),
                                        [](Cotangent* target) { return target != nullptr; });
  if (!wants_others && has_backward_template(q, k) && q.shape(3) == step.inputs[value].shape(3)) {
    const std::int64_t queries = q.shape(2), keys = k.shape(2);
    const graph::Operation backward{graph::Primitive::attention_backward,
                                    {},
                                    q.dtype(),
                                    ops::with_size(q.shape(), 2, queries + 2 * keys),
                                    step.operation.attributes};
    const Tensor all(
        graph::rebuild(q.device(), backward, values_of(joined({step.inputs, {&step.cotangent, 1}}))));
    const auto for_groups = [&](std::int64_t first) {
      return sum(reshape(ops::narrow(all, 2, first, keys), {k.shape(0), k.shape(1), -1, keys, k.shape(3)}),
                 2);
    };
    step.send(query, [&] { return ops::narrow(all, 2, 0, queries); });
    step.send(key, [&] { return for_groups(queries); });
    step.send(value, [&] { return for_groups(queries + keys); });
    return;
  }
  step.send_through(
      [&](std::span<const Tensor> inputs) { return define_attention(step.operation.attributes, inputs); });
}

Tensor map_attention(const graph::Operation& operation, std::span<const Mapped> inputs, std::int64_t size) {
  Tensors tensors;
  if (std::ranges::any_of(inputs,
                          [](const Mapped& input) { return input.is_mapped && input.tensor.ndim() == 1; })) {
    // The template takes one scale and one length for the whole batch.
    std::vector<std::optional<int>> axes;
    for (const Mapped& input : inputs) {
      tensors.push_back(input.tensor);
      axes.push_back(input.is_mapped ? std::optional(0) : std::nullopt);
    }
    const auto one = [&](std::span<const Tensor> same) {
      const auto define =
          operation.primitive == graph::Primitive::attention ? define_attention : define_backward;
      return detail::FlatOutputs{{define(operation.attributes, same)}};
    };
    return detail::vmap_leaves(tensors, axes, one).tensors[0];
  }
  graph::Operation folded = operation;
  folded.shape[0] *= size;
  for (const Mapped& input : inputs) {
    if (input.tensor.ndim() == 0) {
      tensors.push_back(input.tensor);
      continue;
    }
    const Tensor spread = input.spread(size);
    tensors.push_back(reshape(spread, {folded.shape[0], spread.shape(2), spread.shape(3), spread.shape(4)}));
  }
  Shape shape = operation.shape;
  shape.insert(shape.begin(), size);
  return reshape(Tensor(graph::rebuild(tensors[0].device(), folded, values_of(tensors))), shape);
}

}  // namespace frit::transform
