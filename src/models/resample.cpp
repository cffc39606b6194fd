#include "models/resample.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>
#include <vector>

#include "frit/detail/message.hpp"
#include "models/tables.hpp"

namespace frit::models {
namespace {

constexpr double pi = std::numbers::pi;
constexpr int fraction_bits = 22;  // Of a weight.

double sinc(double x) { return x == 0 ? 1 : std::sin(pi * x) / (pi * x); }

// Keys' cubic, with a slope of -1/2 at 1.
double cubic(double signed_x) {
  const double x = std::abs(signed_x);
  return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : -0.5 * (((x - 5) * x + 8) * x - 4);
}

struct Filter {
  std::string_view name;
  double radius;
  double (*weight)(double);  // Asked within (-radius, radius] alone.
};

// In the order of Pillow's numbers. Its Hamming window has f32 coefficients.
constexpr auto filters = std::to_array<Filter>({
    {"nearest", 0, nullptr},
    {"lanczos", 3, [](double x) { return sinc(x) * sinc(x / 3); }},
    {"bilinear", 1, [](double x) { return 1 - std::abs(x); }},
    {"bicubic", 2, cubic},
    {"box", 0.5, [](double) { return 1.0; }},
    {"hamming", 1, [](double x) { return x == 0 ? 1 : sinc(x) * (0.54F + 0.46F * std::cos(pi * x)); }},
});

const Filter& find_filter(std::string_view name) {
  const auto found = std::ranges::find(filters, name, &Filter::name);
  if (found != filters.end()) return *found;
  detail::fail(ErrorKind::value, "ImageProcessor: the filter '", name,
               "' is not one of:", listed(filters, &Filter::name));
}

// What one position of the result reads: consecutive samples from `first`.
struct Taps {
  std::int64_t first = 0;
  std::vector<std::int32_t> weights;
};

// A filter is stretched when the image shrinks, so that it averages all that it covers.
Taps taps_at(const Filter& filter, double centre, double step, std::int64_t length) {
  const double stretch = std::max(step, 1.0), reach = filter.radius * stretch;
  Taps taps{std::max<std::int64_t>(static_cast<std::int64_t>(std::floor(centre - reach + 0.5)), 0)};
  const std::int64_t end = std::min(static_cast<std::int64_t>(std::floor(centre + reach + 0.5)), length);
  std::vector<double> weights;
  for (std::int64_t at = taps.first; at < end; ++at) {
    const double x = (static_cast<double>(at) - centre + 0.5) * (1 / stretch);
    weights.push_back(x > -filter.radius && x <= filter.radius ? filter.weight(x) : 0);
  }
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  for (const double weight : weights) {
    const double share = total == 0 ? 0 : weight / total;
    taps.weights.push_back(static_cast<std::int32_t>(std::lround(std::ldexp(share, fraction_bits))));
  }
  return taps;
}

std::vector<Taps> list_taps(const Filter& filter, std::int64_t length, ResampledAxis axis) {
  const double step = static_cast<double>(length) / static_cast<double>(axis.size);
  std::vector<Taps> all(axis.count);
  // Pillow finds the nearest sample by a running sum, whose rounding decides ties.
  double running = step / 2;
  for (std::int64_t at = 0; filter.weight == nullptr && at < axis.first; ++at) running += step;
  for (std::int64_t at = std::max<std::int64_t>(axis.first, 0);
       at < std::min(axis.first + axis.count, axis.size); ++at, running += step) {
    all[at - axis.first] =
        filter.weight == nullptr || length == axis.size
            ? Taps{length == axis.size ? at : std::min(static_cast<std::int64_t>(running), length - 1),
                   {1 << fraction_bits}}
            : taps_at(filter, (static_cast<double>(at) + 0.5) * step, step, length);
  }
  return all;
}

// The samples of an axis that some taps read.
struct Reach {
  std::int64_t first = 0, count = 0;
};

// Also makes the taps count from the first of those samples.
Reach narrow(std::vector<Taps>& all) {
  std::int64_t first = std::numeric_limits<std::int64_t>::max(), end = 0;
  for (const Taps& taps : all) {
    if (taps.weights.empty()) continue;
    first = std::min(first, taps.first);
    end = std::max(end, taps.first + std::ssize(taps.weights));
  }
  if (end == 0) return {};
  for (Taps& taps : all) taps.first -= first;
  return {first, end - first};
}

// Part of an image, whose rows start `pitch` bytes apart.
struct Window {
  const std::uint8_t* start;
  std::int64_t height, width, pitch;
};

// Resizes one axis, and rounds to 8 bits.
HostBuffer apply(const std::vector<Taps>& all, const Window& image, bool vertically) {
  const std::int64_t height = vertically ? std::ssize(all) : image.height;
  const std::int64_t width = vertically ? image.width : std::ssize(all), step = vertically ? image.pitch : 3;
  HostBuffer result(uint8, {height, width, 3});
  std::uint8_t* to = result.as<std::uint8_t>().data();
  for (std::int64_t row = 0; row < height; ++row) {
    for (std::int64_t column = 0; column < width; ++column) {
      const Taps& taps = all[vertically ? row : column];
      std::int64_t at = taps.first * step + (vertically ? 3 * column : row * image.pitch);
      std::array<std::int64_t, 3> sums{};
      for (const std::int64_t weight : taps.weights) {
        for (int channel = 0; channel < 3; ++channel) sums[channel] += weight * image.start[at + channel];
        at += step;
      }
      for (const std::int64_t sum : sums) {
        const std::int64_t rounded = (sum + (1 << (fraction_bits - 1))) >> fraction_bits;
        *to++ = static_cast<std::uint8_t>(std::clamp<std::int64_t>(rounded, 0, 255));
      }
    }
  }
  return result;
}

}  // namespace

std::string_view filter_name(std::int64_t number) {
  return number >= 0 && number < std::ssize(filters) ? filters[number].name : "";
}

HostBuffer resample(const HostBuffer& image, std::string_view filter, ResampledAxis rows,
                    ResampledAxis columns) {
  const std::int64_t height = image.shape()[0], width = image.shape()[1];
  std::vector<Taps> down = list_taps(find_filter(filter), height, rows);
  std::vector<Taps> across = list_taps(find_filter(filter), width, columns);
  const Reach tall = narrow(down), wide = narrow(across);
  const Window read{image.as<std::uint8_t>().data() + 3 * (tall.first * width + wide.first), tall.count,
                    wide.count, 3 * width};

  // The order shows in the result. Pillow 13 starts with the height if that shrinks by far more pixels.
  const bool height_first = height - rows.size > std::max<std::int64_t>(2 * (width - columns.size), 0);
  const HostBuffer half = apply(height_first ? down : across, read, height_first);
  const Shape& shape = half.shape();
  return apply(height_first ? across : down,
               {half.as<std::uint8_t>().data(), shape[0], shape[1], 3 * shape[1]}, !height_first);
}

}  // namespace frit::models
