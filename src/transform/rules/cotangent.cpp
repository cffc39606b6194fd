#include <algorithm>

#include "ops/support.hpp"
#include "transform/rules/rules.hpp"
#include "transform/tape.hpp"

namespace frit::transform {

void Cotangent::add(const Tensor& part) {
  Tensor fitted = primal_.ndim() == 0 && part.ndim() != 0 ? sum(part) : broadcast_to(part, primal_.shape());
  if (fitted.dtype().is_complex() && !primal_.dtype().is_complex()) fitted = real(fitted);
  fitted = astype(fitted, primal_.dtype());
  dense_ = dense_.defined() ? dense_ + fitted : fitted;
}

void Cotangent::add_sliced(const graph::Operation& slice, const Tensor& part) {
  const auto [starts, steps] = window_of(slice);
  if (part.size() == primal_.size() && part.size() > 0) {
    // A reversal is its own inverse.
    return add(Tensor(graph::slice(node_of(part), starts, steps, part.shape())));
  }
  if (part.size() > 0) windows_.push_back({starts, steps, part});
}

void Cotangent::add_gathered(const Tensor& indices, const Tensor& part, int axis) {
  dense_ = scatter_add(dense_.defined() ? dense_ : zeros_like(primal_), indices, part, axis);
}

// The windows end to end with zeros between them, if they are separate runs along one axis.
Tensor Cotangent::join_windows() {
  const Shape& shape = primal_.shape();
  const auto axis =
      static_cast<int>(std::ranges::mismatch(shape, windows_[0].part.shape()).in1 - shape.begin());
  std::ranges::stable_sort(windows_, {}, [&](const Window& window) { return window.starts[axis]; });
  Tensors parts;
  std::int64_t end = 0;
  const auto fill_up_to = [&](std::int64_t start) {
    if (start > end)
      parts.push_back(zeros(ops::with_size(shape, axis, start - end), primal_.dtype(), primal_.device()));
  };
  for (const Window& window : windows_) {
    const bool is_run = window.steps == Shape::filled(shape.size(), 1) &&
                        ops::with_size(window.part.shape(), axis, shape[axis]) == shape;
    if (!is_run || window.starts[axis] < end) return {};
    fill_up_to(window.starts[axis]);
    parts.push_back(window.part);
    end = window.starts[axis] + window.part.shape(axis);
  }
  fill_up_to(shape[axis]);
  return concat(parts, axis);
}

Tensor Cotangent::total() {
  if (windows_.empty()) return dense_;
  if (const Tensor whole = join_windows(); whole.defined()) {
    add(whole);
    return dense_;
  }
  for (const Window& window : windows_) {
    add(Tensor(
        graph::update(node_of(zeros_like(primal_)), node_of(window.part), window.starts, window.steps)));
  }
  return dense_;
}

void Backstep::send_through(const std::function<Tensor(std::span<const Tensor>)>& definition) const {
  const Tensors pulled = pull_back_through(
      [&](std::span<const Tensor> same) { return Tensors{definition(same)}; }, inputs, {&cotangent, 1});
  for (std::size_t place = 0; place < inputs.size(); ++place) send(place, [&] { return pulled[place]; });
}

std::pair<Shape, Shape> window_of(const graph::Operation& operation) {
  const std::span<const std::int64_t> attributes(operation.attributes.data(), operation.attributes.size());
  const std::size_t rank = operation.shape.size();
  return {attributes.first(rank), attributes.subspan(rank, rank)};
}

}  // namespace frit::transform
