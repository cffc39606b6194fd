#include "frit/nn/init.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <vector>

#include "nn/checks.hpp"

namespace frit::nn::init {
namespace {

struct Fans {
  double in, out;
};

Fans fans(std::string_view name, const Shape& shape) {
  if (shape.size() < 2 || *std::min_element(shape.begin(), shape.end()) < 1)
    fail(ErrorKind::value, name, ": expected positive sizes [out, in, kernel...], got ", shape);
  const double kernel = std::accumulate(shape.begin() + 2, shape.end(), 1.0, std::multiplies());
  return {static_cast<double>(shape[1]) * kernel, static_cast<double>(shape[0]) * kernel};
}

double xavier_deviation(std::string_view name, const Shape& shape, double gain) {
  const auto [in, out] = fans(name, shape);
  return gain * std::sqrt(2 / (in + out));
}

Tensor uniform_with_deviation(const Shape& shape, double deviation, const random::Options& options) {
  const double bound = std::numbers::sqrt3 * deviation;
  return random::uniform(shape, -bound, bound, options);
}

/// `options` for drawing in at least f32.
random::Options widened(random::Options options) {
  if (options.dtype) options.dtype = options.dtype->accumulator();
  return options;
}

/// Winitzki's closed form, good to 0.2%, and then Newton's steps.
Tensor inverse_erf(const Tensor& y) {
  constexpr double a = 0.147;
  const Tensor logarithm = log1p(-square(y));
  const Tensor centre = Literal{2 / (std::numbers::pi * a)} + logarithm * Literal{0.5};
  Tensor x = copysign(sqrt(maximum(sqrt(square(centre) - logarithm / Literal{a}) - centre, Literal{0})), y);
  for (int step = 0; step < 3; ++step)
    x -= (erf(x) - y) * exp(square(x)) * Literal{0.5 / std::numbers::inv_sqrtpi};
  return x;
}

/// Gram and Schmidt's process, in place. The second round removes what rounding left of the first.
void orthonormalize_rows(std::span<double> matrix, std::size_t width) {
  for (std::size_t start = 0; start < matrix.size(); start += width) {
    const std::span<double> row = matrix.subspan(start, width);
    for (int round = 0; round < 2; ++round) {
      for (std::size_t earlier = 0; earlier < start; earlier += width) {
        const double overlap = std::transform_reduce(row.begin(), row.end(), &matrix[earlier], 0.0);
        for (std::size_t i = 0; i < width; ++i) row[i] -= overlap * matrix[earlier + i];
      }
    }
    const double length = std::sqrt(std::transform_reduce(row.begin(), row.end(), row.begin(), 0.0));
    for (double& element : row) element /= length;
  }
}

}  // namespace

Tensor fan_in_uniform(const Shape& shape, std::int64_t fan_in, const random::Options& options) {
  expect_positive("fan_in_uniform", {{"fan_in", fan_in}});
  const double bound = 1 / std::sqrt(static_cast<double>(fan_in));
  return random::uniform(shape, -bound, bound, options);
}

Tensor xavier_uniform(const Shape& shape, double gain, const random::Options& options) {
  return uniform_with_deviation(shape, xavier_deviation("xavier_uniform", shape, gain), options);
}

Tensor xavier_normal(const Shape& shape, double gain, const random::Options& options) {
  return random::normal(shape, 0, xavier_deviation("xavier_normal", shape, gain), options);
}

Tensor kaiming_uniform(const Shape& shape, double gain, const random::Options& options) {
  return uniform_with_deviation(shape, gain / std::sqrt(fans("kaiming_uniform", shape).in), options);
}

Tensor kaiming_normal(const Shape& shape, double gain, const random::Options& options) {
  return random::normal(shape, 0, gain / std::sqrt(fans("kaiming_normal", shape).in), options);
}

Tensor truncated_normal(const Shape& shape, double mean, double std, double low, double high,
                        const random::Options& options) {
  // Further out, erf is too close to 1 to be inverted in f32.
  constexpr double furthest = 4;
  if (!(std > 0 && low < high && low - mean <= furthest * std && mean - high <= furthest * std)) {
    fail(ErrorKind::value, "truncated_normal: cannot draw from [", Scalar(low), ", ", Scalar(high),
         "] with mean ", Scalar(mean), " and std ", Scalar(std), ": the range must come within ",
         Scalar(furthest), " positive deviations of the mean");
  }
  const double scale = std * std::numbers::sqrt2;
  const Tensor level = random::uniform(shape, std::erf((low - mean) / scale), std::erf((high - mean) / scale),
                                       widened(options));
  const double inside = 1 - std::ldexp(1.0, -level.dtype().facts().digits);
  const Tensor values = clip(inverse_erf(clip(level, -inside, inside)) * scale + mean, low, high);
  return astype(values, options.dtype.value_or(values.dtype()));
}

Tensor orthogonal(const Shape& shape, double gain, const random::Options& options) {
  const std::int64_t columns = std::llround(fans("orthogonal", shape).in), rows = shape[0];
  const Shape wide{std::min(rows, columns), std::max(rows, columns)};
  const Tensor drawn = random::normal(wide, 0, 1, widened(options));
  const auto orthonormalized = [&]<class Element>(std::vector<Element> elements) {
    std::vector<double> matrix(elements.begin(), elements.end());
    orthonormalize_rows(matrix, wide[1]);
    std::copy(matrix.begin(), matrix.end(), elements.begin());
    return asarray(elements, wide, drawn.device());
  };
  const Tensor basis = drawn.dtype() == float64 ? orthonormalized(drawn.to_vector<double>())
                                                : orthonormalized(astype(drawn, float32).to_vector<float>());
  return astype(reshape(rows > columns ? basis.T() : basis, shape) * gain,
                options.dtype.value_or(drawn.dtype()));
}

}  // namespace frit::nn::init
