#pragma once

#include <array>
#include <cstdint>

#include "graph/operation.hpp"

/// The primitives that slide a window over three spatial axes, [D, H, W]. Each has the window as its
/// attributes, and P below is the number of the window's positions. No axis is empty.
///
/// | primitive | inputs | result |
/// |---|---|---|
/// | `convolution` | images [N, G, C, D, H, W], filters [G, F, C * taps] | [N, G, F, P] |
/// | transposed | a cotangent [N, G, F, D, H, W], the same filters | [N, G, C, an image's size] |
/// | `filter_gradient` | images, and a cotangent [N, G, F, P] | [G, F, C * taps] |
/// | `max_pool` | images [B, D, H, W] | [B, P] |
/// | `max_unpool` | images, and a cotangent [B, P] | [B, D * H * W] |
///
/// All take floats. The first two give their inputs' accumulator type, which is the same for both.
/// `max_unpool` adds each element of the cotangent at the place that `max_pool` chooses.
namespace frit::graph {

/// At position i, tap k reads element i * `stride` + k * `dilation` - `before`.
struct WindowAxis {
  std::int64_t size = 1, stride = 1, dilation = 1;
  std::int64_t before = 0, after = 0;  ///< Padding. Where it is negative, it cuts.

  std::int64_t span() const { return (size - 1) * dilation + 1; }
  /// The number of positions along an axis of `extent`, which is a number or a kernel's value.
  template <class Size>
  Size positions(Size extent) const {
    return (extent + (before + after - span())) / stride + 1;
  }
  /// The least extent that has this many positions.
  template <class Size>
  Size extent(Size positions) const {
    return (positions - 1) * stride + (span() - before - after);
  }
};

struct Window : std::array<WindowAxis, 3> {
  static Window of(const Attributes& attributes);
  Attributes attributes() const;

  std::int64_t taps() const { return at(0).size * at(1).size * at(2).size; }
  /// The number of positions along each of the last three axes of `images`.
  Shape positions(const Shape& images) const;

  /// Whether a convolution goes from positions to images of the least extents. No `before` is then negative.
  bool transposed = false;
};

}  // namespace frit::graph
