#pragma once

#include <optional>

#include "lower/cpu/windows/bands.hpp"
#include "lower/lower.hpp"

/// Winograd's method for 3x3 windows. A tile of `side` by `side` positions reads a patch that is two larger
/// each way. Patches and filters are both transformed to that many points, where the convolution is one
/// product a point. So over all channels, filters and tiles it is a matmul for each point.
namespace frit::lower::cpu {

/// Gives nothing where the method does not apply, is switched off, or would be slower.
std::optional<Lowering> lower_winograd(const Fusion& fusion, const Target& target, int threads);

/// The number of points for tiles of `side`, which is 2 or 4.
constexpr int point_count(int side) { return (side + 2) * (side + 2); }

/// What is transformed: sums from points, and the others to them.
enum class Transform : std::uint8_t { patches, filters, reversed_filters, sums };

/// Transforms `count` squares of f32, each element of which is a panel wide. (count, squares, square stride,
/// row stride, points, stride of a square's points, stride between points)
Routine transform_squares(Transform transform, int side, const Target& target);

}  // namespace frit::lower::cpu
