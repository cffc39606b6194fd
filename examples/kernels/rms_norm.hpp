// RMS norm over the rows of a matrix in one kernel, with its gradient in two more.

#pragma once

#include <frit/grad.hpp>
#include <frit/kernel.hpp>

namespace example {

using frit::FloatElement;
using frit::Tensor;
using namespace frit::kernels;

// A workgroup takes a row. It keeps the row's scale, which the gradient needs.
template <FloatElement T, class Sum = Accumulator<T>>
void normalize(Input<T> x, Input<T> weight, const Value<Sum>& eps, Output<T> y, Output<Sum> scales) {
  const Int row = workgroup_index(), width = x.shape(1);
  Variable<Sum> squares = 0;
  loop(thread_index(), width, workgroup_size(), [&](const Int& column) {
    const auto element = cast<Sum>(x(row, column));
    squares += element * element;
  });
  const auto scale = 1 / sqrt(workgroup_sum(squares) / cast<Sum>(width) + eps);
  loop(thread_index(), width, workgroup_size(), [&](const Int& column) {
    y(row, column) = cast<T>(cast<Sum>(x(row, column)) * scale * cast<Sum>(weight(column)));
  });
  when(thread_index() == 0, [&] { scales(row) = scale; });
}

// With g = dy * weight, dx = scale * (g - x * scale^2 * mean(g * x)).
template <FloatElement T, class Sum = Accumulator<T>>
void pull_rows(Input<T> dy, Input<T> x, Input<T> weight, Input<Sum> scales, Output<T> dx) {
  const Int row = workgroup_index(), width = x.shape(1);
  const auto g = [&](const Int& column) { return cast<Sum>(dy(row, column)) * cast<Sum>(weight(column)); };
  Variable<Sum> products = 0;
  loop(thread_index(), width, workgroup_size(),
       [&](const Int& column) { products += g(column) * cast<Sum>(x(row, column)); });
  const auto scale = scales(row);
  const auto slope = workgroup_sum(products) / cast<Sum>(width) * scale * scale;
  loop(thread_index(), width, workgroup_size(), [&](const Int& column) {
    dx(row, column) = cast<T>(scale * (g(column) - cast<Sum>(x(row, column)) * slope));
  });
}

// A thread takes a column.
template <FloatElement T, class Sum = Accumulator<T>>
void pull_weight(Input<T> dy, Input<T> x, Input<Sum> scales, Output<T> dweight) {
  const Int column = global_index();
  when(column < x.shape(1), [&] {
    Variable<Sum> total = 0;
    loop(x.shape(0), [&](const Int& row) {
      total += cast<Sum>(dy(row, column)) * cast<Sum>(x(row, column)) * scales(row);
    });
    dweight(column) = cast<T>(total);
  });
}

template <FloatElement T>
Tensor rms_norm(const Tensor& x, const Tensor& weight, double eps = 1e-6) {
  constexpr int threads = 64;
  const auto forward = [eps](const Tensor& x, const Tensor& weight) {
    const auto [y, scales] =
        launch({.name = "rms_norm", .workgroups = {x.shape(0)}, .threads = threads}, normalize<T>, x, weight,
               eps, Uninitialized{x.shape()}, Uninitialized{{x.shape(0)}});
    return std::tuple(y, scales);
  };
  const auto backward = [](const auto& cotangents, const auto& results, const Tensor& x,
                           const Tensor& weight) {
    const Tensor& dy = std::get<0>(cotangents);
    const Tensor& scales = std::get<1>(results);
    return std::tuple(
        launch({.name = "rms_norm_rows", .workgroups = {x.shape(0)}, .threads = threads}, pull_rows<T>, dy, x,
               weight, scales, Uninitialized{x.shape()}),
        launch(
            {.name = "rms_norm_weight", .workgroups = {divide_up(x.shape(1), threads)}, .threads = threads},
            pull_weight<T>, dy, x, scales, Uninitialized{weight.shape()}));
  };
  return std::get<0>(frit::custom_gradient(forward, backward)(x, weight));
}

}  // namespace example
