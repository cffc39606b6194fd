// Resizing works on one axis at a time: each result is a weighted sum of a few neighbours along it.

#include <algorithm>
#include <array>
#include <cmath>

#include "ops/windows.hpp"

namespace frit::nn {

using namespace ops;

namespace {

constexpr Name name = "interpolate";

enum class Method : std::uint8_t { nearest, nearest_centre, linear, cubic, area };

struct Mode {
  Name name;
  Method method;
  int rank;  // The number of spatial axes, or 0 for any.
};

constexpr auto modes = std::to_array<Mode>({{"nearest", Method::nearest, 0},
                                            {"nearest-exact", Method::nearest_centre, 0},
                                            {"linear", Method::linear, 1},
                                            {"bilinear", Method::linear, 2},
                                            {"trilinear", Method::linear, 3},
                                            {"bicubic", Method::cubic, 2},
                                            {"area", Method::area, 0}});

struct Resize {
  int axis;
  std::int64_t count;  // Of results.
  double step;         // The distance in the source between neighbouring results.
};

Tensor take_nearest(const Tensor& x, const Resize& resize, bool centres) {
  const std::int64_t extent = x.shape(resize.axis);
  const std::int64_t repeats = resize.count / extent;
  if (resize.count % extent == 0 && resize.step == 1 / static_cast<double>(repeats))
    return repeat(x, repeats, resize.axis);
  // PyTorch finds places in f32, which decides those that fall on a boundary.
  const Tensor places = (astype(iota(x.device(), resize.count), float32) + (centres ? 0.5 : 0)) * resize.step;
  return take_unchecked(x, minimum(astype(places, int64), extent - 1), resize.axis);
}

// Keys's cubic, with a slope of -0.75 at distance 1.
Tensor cubic_weight(const Tensor& distance, bool is_near) {
  return is_near ? (1.25_lit * distance - 2.25_lit) * distance * distance + 1_lit
                 : ((3.75_lit - 0.75_lit * distance) * distance - 6_lit) * distance + 3_lit;
}

Tensor blend(const Tensor& x, const Resize& resize, bool cubic, bool align_corners) {
  const std::int64_t last = x.shape(resize.axis) - 1;
  const Tensor results = astype(iota(x.device(), resize.count), x.dtype());
  Tensor places = align_corners ? results * (static_cast<double>(last) /
                                             static_cast<double>(std::max<std::int64_t>(resize.count - 1, 1)))
                                : (results + 0.5_lit) * resize.step - 0.5_lit;
  if (!cubic) places = maximum(places, 0_lit);
  const Tensor below = floor(places);
  const int reach = cubic ? 2 : 1;
  Tensor total;
  for (int neighbour = 1 - reach; neighbour <= reach; ++neighbour) {
    const Tensor distance = abs(places - below - Literal{neighbour});
    const Tensor weight = cubic ? cubic_weight(distance, neighbour == 0 || neighbour == 1) : 1_lit - distance;
    const Tensor sources = clip(astype(below, int64) + Literal{neighbour}, 0_lit, last);
    const Tensor part = take_unchecked(x, sources, resize.axis) * along_axis(weight, resize.axis, x.ndim());
    total = total.defined() ? total + part : part;
  }
  return total;
}

const Mode& find_mode(const Tensor& x, const InterpolateOptions& options) {
  const auto* mode = std::ranges::find(modes, options.mode, &Mode::name);
  if (mode == modes.end()) {
    std::string known;
    for (const Mode& each : modes) known += detail::text(known.empty() ? "" : ", ", each.name);
    fail(ErrorKind::value, name, ": the mode '", options.mode, "' is not one of ", known);
  }
  if (mode->rank != 0 && mode->rank != x.ndim() - 2)
    fail(ErrorKind::value, name, ": ", mode->name, " takes ", mode->rank, " spatial axes, got ", x.shape());
  if (mode->rank == 0 && options.align_corners)
    fail(ErrorKind::value, name, ": ", mode->name, " cannot align corners");
  return *mode;
}

Shape result_sizes(const Tensor& x, const InterpolateOptions& options) {
  const int rank = x.ndim() - 2;
  const std::vector<double>& factors = options.scale_factor;
  if (options.size.numbers.empty() == factors.empty())
    fail(ErrorKind::value, name, ": expected either a size or a scale factor");
  if (factors.empty()) return per_axis(name, "size", options.size, rank, 1);
  if (factors.size() != 1 && factors.size() != static_cast<std::size_t>(rank)) {
    fail(ErrorKind::value, name, ": got ", factors.size(), " scale factors for ", x.shape());
  }
  Shape sizes;
  for (int axis = 0; axis < rank; ++axis) {
    const double factor = factors[axis % factors.size()];
    const double size = static_cast<double>(x.shape(axis + 2)) * factor;
    if (std::isnan(size) || size < 1 || size >= 0x1p31)
      fail(ErrorKind::value, name, ": cannot scale axis ", axis + 2, " of ", x.shape(), " by ", factor);
    sizes.push_back(static_cast<std::int64_t>(size));
  }
  return sizes;
}

}  // namespace

Tensor interpolate(const Tensor& x, const InterpolateOptions& options) {
  const int rank = x.ndim() - 2;
  if (rank < 1 || rank > 3)
    fail(ErrorKind::value, name, ": expected [batch, channels] and then 1 to 3 spatial axes, got ",
         x.shape());
  check_image(name, x, rank);
  const Method method = find_mode(x, options).method;
  const Shape sizes = result_sizes(x, options);
  const bool copies = method == Method::nearest || method == Method::nearest_centre;
  check_dtype(name, copies || x.dtype().is_float(), "floats", x.dtype());
  if (method == Method::area)
    return std::array{adaptive_avg_pool1d, adaptive_avg_pool2d, adaptive_avg_pool3d}[rank - 1](x, sizes);
  const std::vector<double>& factors = options.scale_factor;
  Tensor result = copies ? x : widened(x);
  // The last axis is read an element at a time and the others by rows, so it goes first.
  for (int axis = rank - 1; axis >= 0; --axis) {
    const std::int64_t extent = x.shape(axis + 2);
    if (extent == sizes[axis] && method == Method::linear) continue;
    const double step = factors.empty() ? static_cast<double>(extent) / static_cast<double>(sizes[axis])
                                        : 1 / factors[axis % factors.size()];
    const Resize resize{axis + 2, sizes[axis], step};
    result = copies ? take_nearest(result, resize, method == Method::nearest_centre)
                    : blend(result, resize, method == Method::cubic, options.align_corners);
  }
  return astype(result, x.dtype());
}

}  // namespace frit::nn
