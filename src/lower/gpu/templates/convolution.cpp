// How each convolution is seen as a product, and the choice among the kinds that compute it.

#include "lower/gpu/templates/convolution.hpp"

#include <algorithm>
#include <cstdlib>

#include "lower/choices.hpp"

namespace frit::lower::gpu {
namespace templates {
namespace {

enum Method : std::uint8_t { direct, by_threads, by_cores };

Strided permuted(const Strided& array, std::initializer_list<int> axes) {
  Strided result = array;
  result.extents.resize(0);
  result.strides.resize(0);
  for (const int axis : axes) {
    result.extents.push_back(array.extent(axis));
    result.strides.push_back(array.stride(axis));
  }
  return result;
}

// [G, F, C * taps] as [G, F, C, taps].
Strided split_taps(Strided filters, std::int64_t taps) {
  filters.extents.push_back(taps);
  filters.strides.push_back(filters.strides[2]);
  filters.extents[2] /= taps;
  filters.strides[2] *= taps;
  return filters;
}

Strided without_memory(const Strided& like, const Shape& extents) {
  return {like.buffer, like.dtype, 0, extents, Strides::filled(extents.size(), 0), 1};
}

std::int64_t reach(const Strided& array) {
  std::int64_t result = 0;
  for (int axis = 0; axis < array.rank(); ++axis) result += array.extent(axis) * std::abs(array.stride(axis));
  return result;
}

// Shared memory pays only where a block has many rows and columns, and a depth to keep it busy.
Method preferred_method(const Convolution& convolution, bool has_cores) {
  constexpr int least_side = 16;
  constexpr int short_depth = 32;
  // A direct convolution adds its whole depth in one running sum.
  constexpr int long_depth = 8192;
  const Method tiled = has_cores ? by_cores : by_threads;
  if (convolution.sliding.is_filter_gradient) {
    const bool is_thin = std::min(convolution.rows(), convolution.columns()) < least_side;
    return convolution.target.is_software || (is_thin && convolution.depth() > short_depth) ? direct : tiled;
  }
  if (convolution.target.is_software || convolution.rows() < least_side)
    return convolution.depth() <= long_depth ? direct : tiled;
  return convolution.depth() <= (has_cores ? least_side : short_depth) ? direct : tiled;
}

}  // namespace

Sliding::Sliding(const Form& form)
    : window(graph::Window::of(form.heavy->attributes)),
      is_filter_gradient(form.heavy->primitive == Primitive::filter_gradient) {}

Convolution::Convolution(const Fusion& planned, const Target& device)
    : Matmul{planned, device}, sliding(planned.form) {
  const graph::Window& window = sliding.window;
  const Strided first = Strided::operand(fusion, 0);
  const Strided second = Strided::operand(fusion, 1);
  const Shape taps = {window[0].size, window[1].size, window[2].size};
  if (sliding.is_filter_gradient) {
    images = permuted(first, {2, 1, 3, 4, 5, 0});
    weights = permuted(second, {1, 2, 3, 0});
    places = taps;
    steps = window.positions(first.extents);
  } else if (window.transposed) {
    images = permuted(first, {0, 1, 3, 4, 5, 2});
    weights = permuted(split_taps(second, window.taps()), {0, 2, 3, 1});
    for (int axis = 0; axis < 3; ++axis) {
      places.push_back(window[axis].extent(first.extent(3 + axis)));
      steps.push_back(ceil_divide(taps[axis], sliding.period(axis)));
    }
  } else {
    images = permuted(first, {0, 1, 3, 4, 5, 2});
    weights = permuted(split_taps(second, window.taps()), {0, 1, 3, 2});
    places = window.positions(first.extents);
    steps = taps;
  }
  std::int64_t columns = images.extent(0);
  for (int axis = 0; axis < 3; ++axis) columns *= ceil_divide(places[axis], sliding.period(axis));
  const std::int64_t products = weights.extent(0) * sliding.phases();
  a = without_memory(weights, {products, weights.extent(1), step_count() * inner()});
  b = without_memory(images, {products, columns, step_count() * inner()});
}

PatchVariant Convolution::describe(LaunchPlan& plan) const {
  constexpr std::int64_t narrow_limit = 1 << 30;
  PatchVariant result{plan.array(weights), plan.array(images), {-1, -1, -1}, {-1, -1, -1}, int32};
  std::int64_t largest = std::max({reach(weights), reach(images), depth(), batches() * rows() * columns()});
  for (int axis = 0; axis < 3; ++axis) {
    const graph::WindowAxis& along = sliding.window[axis];
    largest = std::max(largest, images.extent(2 + axis) + places[axis] + along.span() + along.stride +
                                    std::abs(along.before) + std::abs(along.after));
    // The last axis always slides, so that there is one.
    const bool slides = axis == 2 || places[axis] > 1 || along.size > 1 || steps[axis] > 1 ||
                        along.before != 0 || along.stride > 1;
    plan.note(slides);
    if (!slides) continue;
    result.places[axis] = plan.size(places[axis]);
    result.steps[axis] = plan.size(steps[axis]);
  }
  if (largest >= narrow_limit) result.index = int64;
  plan.note(result.index);
  return result;
}

}  // namespace templates

Lowering lower_convolution(const Fusion& fusion, const Target& target) {
  using namespace templates;
  Convolution convolution(fusion, target);
  const std::optional<DType> element = core_element(convolution);
  std::vector<std::int64_t> methods = {element ? by_cores : by_threads};
  Method preferred = preferred_method(convolution, element.has_value());
  if (allows_direct_convolution(convolution)) {
    methods.push_back(direct);
  } else if (preferred == direct) {
    preferred = element ? by_cores : by_threads;
  }
  if (choose(fusion, "method", preferred, methods) == direct) {
    plan_direct_convolution(convolution);
  } else if (element) {
    plan_core_convolution(convolution, *element);
  } else {
    plan_thread_convolution(convolution);
  }
  return std::move(convolution.lowering);
}

}  // namespace frit::lower::gpu
