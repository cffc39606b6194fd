// The gradient of each primitive.

#include "ops/support.hpp"
#include "transform/rules/rules.hpp"
#include "transform/tape.hpp"

namespace frit::transform {
namespace {

using graph::Primitive;

Tensor summed_to(const Tensor& g, const Shape& shape) {
  const int added = g.ndim() - static_cast<int>(shape.size());
  std::vector<int> axes;
  for (int axis = 0; axis < g.ndim(); ++axis) {
    if (axis < added || shape[axis - added] != g.shape(axis)) axes.push_back(axis);
  }
  return reshape(sum(g, axes), shape);
}

void pull_back_update(const Backstep& step) {
  const Tensor &patch = step.inputs[1], &g = step.cotangent;
  const auto [starts, steps] = window_of(step.operation);
  const auto axis = static_cast<int>(step.operation.attributes.back());
  const Value shift = step.inputs.size() > 2 ? node_of(step.inputs[2]) : Value();
  step.send(0, [&] {
    return Tensor(graph::update(node_of(g), node_of(zeros_like(patch)), starts, steps, shift, axis));
  });
  step.send(1, [&] {
    if (!shift) return Tensor(graph::slice(node_of(g), starts, steps, patch.shape()));
    const Tensor across(graph::slice(node_of(g), ops::with_size(starts, axis, 0),
                                     ops::with_size(steps, axis, 1),
                                     ops::with_size(patch.shape(), axis, g.shape(axis))));
    return ops::take_unchecked(
        across, ops::iota(g.device(), patch.shape(axis)) * steps[axis] + starts[axis] + step.inputs[2], axis);
  });
}

void pull_back_matmul(const Backstep& step) {
  const Tensor &a = step.inputs[0], &b = step.inputs[1], &g = step.cotangent;
  // The gradient of a transposed matrix is made transposed too, so that it ends up in the layout of the
  // original.
  const auto product = [&](const Tensor& operand, const Tensor& left, const Tensor& right) {
    const graph::Operation& made_by = step.tape.maker(operand)->operation;
    const bool is_transposed = made_by.primitive == Primitive::permute &&
                               made_by.attributes[operand.ndim() - 2] == operand.ndim() - 1;
    return is_transposed ? matmul(right.mT(), left.mT()).mT() : matmul(left, right);
  };
  step.send(0, [&] { return product(a, g, b.mT()); });
  step.send(1, [&] { return product(b, a.mT(), g); });
}

}  // namespace

void pull_back_primitive(const Backstep& step) {
  const Tensor &x = step.inputs[0], &g = step.cotangent;
  const graph::Attributes& attributes = step.operation.attributes;
  switch (step.operation.primitive) {
    case Primitive::input: return step.send(0, [&] { return g.to(x.device()); });
    case Primitive::elementwise: return pull_back_elementwise(step);
    case Primitive::reshape: return step.send(0, [&] { return reshape(g, x.shape()); });
    case Primitive::permute: {
      Shape inverse = attributes;
      for (int axis = 0; axis < x.ndim(); ++axis) inverse[attributes[axis]] = axis;
      return step.send(0, [&] { return ops::permute(g, inverse); });
    }
    case Primitive::broadcast: return step.send(0, [&] { return summed_to(g, x.shape()); });
    case Primitive::slice: return step.targets[0]->add_sliced(step.operation, g);
    case Primitive::concat: {
      const auto axis = static_cast<int>(attributes[0]);
      std::int64_t start = 0;
      for (std::size_t place = 0; place < step.inputs.size(); start += step.inputs[place++].shape(axis)) {
        step.send(place, [&] { return ops::narrow(g, axis, start, step.inputs[place].shape(axis)); });
      }
      return;
    }
    case Primitive::update: return pull_back_update(step);
    case Primitive::reduce: return pull_back_reduce(step);
    case Primitive::scan: return pull_back_scan(step);
    case Primitive::sort:
      return step.targets[0]->add_gathered(Tensor(graph::sort(node_of(x), attributes[0] != 0, true)), g,
                                           x.ndim() - 1);
    case Primitive::gather:
      return step.targets[0]->add_gathered(step.inputs[1], g, static_cast<int>(attributes[0]));
    case Primitive::scatter: return pull_back_scatter(step);
    case Primitive::matmul: return pull_back_matmul(step);
    case Primitive::quantized_matmul: return pull_back_quantized_matmul(step);
    case Primitive::attention: return pull_back_attention(step);
    case Primitive::attention_backward: return pull_back_attention_backward(step);
    case Primitive::convolution:
    case Primitive::filter_gradient:
    case Primitive::max_pool:
    case Primitive::max_unpool: return pull_back_window(step);
    default: fail(ErrorKind::internal, "grad: no rule for ", name(step.operation.primitive));
  }
}

}  // namespace frit::transform
