// Gradients of the primitives that combine many elements. Those of products never divide, so they hold at
// zeros.

#include "ops/support.hpp"
#include "transform/rules/rules.hpp"

namespace frit::transform {
namespace {

using graph::ScalarOp;
using ops::operator""_lit;

// `x` moved `distance` places later along `axis`, or earlier if that is negative, with `fill` in the gap.
Tensor shifted(const Tensor& x, int axis, std::int64_t distance, double fill) {
  const std::int64_t kept = x.shape(axis) - std::abs(distance);
  const Tensor gap = full(ops::with_size(x.shape(), axis, std::abs(distance)), fill, x.dtype(), x.device());
  return distance > 0 ? concat({gap, ops::narrow(x, axis, 0, kept)}, axis)
                      : concat({ops::narrow(x, axis, -distance, kept), gap}, axis);
}

Tensor running(ScalarOp op, const Tensor& x, int axis) { return Tensor(graph::scan(op, node_of(x), axis)); }

// For each element, the product of the others that are reduced with it.
Tensor product_of_others(const Tensor& x, const std::vector<int>& axes) {
  std::vector<int> last(axes.size());
  for (std::size_t i = 0; i < axes.size(); ++i) last[i] = x.ndim() - static_cast<int>(axes.size() - i);
  const Tensor moved = moveaxis(x, axes, last);
  std::int64_t length = 1;
  for (const int axis : axes) length *= x.shape(axis);
  const Tensor rows = reshape(moved, {x.size() / length, length});
  const auto before = [](const Tensor& values) {
    return running(ScalarOp::multiply, shifted(values, 1, 1, 1), 1);
  };
  return moveaxis(reshape(before(rows) * flip(before(flip(rows, 1)), 1), moved.shape()), last, axes);
}

// Whether `x` is what a maximum or minimum chose.
Tensor is_chosen(const Tensor& x, const Tensor& extreme) { return (x == extreme) | isnan(x); }

}  // namespace

void pull_back_reduce(const Backstep& step) {
  const Tensor& x = step.inputs[0];
  std::vector<int> axes;
  Shape kept = x.shape();
  for (int axis = 0; axis < x.ndim(); ++axis) {
    if ((step.operation.attributes[0] >> axis & 1) == 0) continue;
    axes.push_back(axis);
    kept[axis] = 1;
  }
  const Tensor g = reshape(step.cotangent, kept);
  step.send(0, [&] {
    if (step.operation.op == ScalarOp::add) return broadcast_to(g, x.shape());
    if (step.operation.op == ScalarOp::multiply) return g * product_of_others(x, axes);
    const Tensor chosen = is_chosen(x, reshape(step.result, kept));
    return where(chosen, g / sum(astype(chosen, x.dtype()), axes, keepdims), 0_lit);
  });
}

void pull_back_scan(const Backstep& step) {
  const Tensor& x = step.inputs[0];
  const auto axis = static_cast<int>(step.operation.attributes[0]);
  if (x.size() == 0) return;
  if (step.operation.op == ScalarOp::add) {
    return step.send(0, [&] { return flip(running(ScalarOp::add, flip(step.cotangent, axis), axis), axis); });
  }
  if (step.operation.op != ScalarOp::multiply) {
    const Tensor places = ops::along_axis(ops::iota(x.device(), x.shape(axis)), axis, x.ndim());
    const Tensor sources = running(ScalarOp::maximum, where(is_chosen(x, step.result), places, 0_lit), axis);
    return step.targets[0]->add_gathered(sources, step.cotangent, axis);
  }
  // Solves later[i] = g[i] + x[i + 1] later[i + 1] by doubling.
  Tensor later = step.cotangent;
  Tensor factor = shifted(x, axis, -1, 0);
  for (std::int64_t distance = 1; distance < x.shape(axis); distance *= 2) {
    later = later + factor * shifted(later, axis, -distance, 0);
    factor = factor * shifted(factor, axis, -distance, 0);
  }
  step.send(0, [&] { return later * shifted(step.result, axis, 1, 1); });
}

void pull_back_scatter(const Backstep& step) {
  const Tensor &base = step.inputs[0], &indices = step.inputs[1], &updates = step.inputs[2],
               &g = step.cotangent;
  const auto axis = static_cast<int>(step.operation.attributes[0]);
  const auto at_updates = [&](const Tensor& x) {
    return Tensor(graph::gather(node_of(x), node_of(indices), axis));
  };
  const auto combined = [&](const Tensor& x, const Tensor& parts, std::optional<ScalarOp> op) {
    return Tensor(graph::scatter(node_of(x), node_of(indices), node_of(parts), axis, op));
  };
  if (step.operation.attributes[1] == 0) {
    step.send(0, [&] { return combined(g, zeros_like(updates), {}); });
    step.send(2, [&] {
      const Tensor turns = broadcast_to(
          ops::along_axis(ops::iota(g.device(), indices.shape(axis)), axis, g.ndim()), indices.shape());
      const Tensor last_turns = combined(zeros(g.shape(), int64, g.device()), turns, {});
      return where(at_updates(last_turns) == turns, at_updates(g), 0_lit);
    });
  } else if (step.operation.op == ScalarOp::add) {
    step.send(0, [&] { return g; });
    step.send(2, [&] { return at_updates(g); });
  } else if (step.operation.op == ScalarOp::multiply) {
    const auto zero_count = [](const Tensor& x) { return astype(x == 0_lit, int32); };
    const auto nonzero = [](const Tensor& x) { return where(x == 0_lit, 1_lit, x); };
    const Tensor zeros_met = combined(zero_count(base), zero_count(updates), ScalarOp::add);
    const Tensor scaled = g * combined(nonzero(base), nonzero(updates), ScalarOp::multiply);
    step.send(0, [&] { return g * combined(ones_like(base), updates, ScalarOp::multiply); });
    step.send(2, [&] {
      return where(at_updates(zeros_met) == zero_count(updates), at_updates(scaled) / nonzero(updates),
                   0_lit);
    });
  } else {
    const Tensor base_chosen = is_chosen(base, step.result),
                 update_chosen = is_chosen(updates, at_updates(step.result));
    const Tensor share =
        g / combined(astype(base_chosen, int32), astype(update_chosen, int32), ScalarOp::add);
    step.send(0, [&] { return where(base_chosen, share, 0_lit); });
    step.send(2, [&] { return where(update_chosen, at_updates(share), 0_lit); });
  }
}

}  // namespace frit::transform
