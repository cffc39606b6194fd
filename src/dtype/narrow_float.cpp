#include <algorithm>
#include <cmath>
#include <limits>

#include "frit/element.hpp"

namespace frit::detail {
namespace {

struct Format {
  explicit Format(DType dtype) noexcept
      : fraction_bits(dtype.facts().digits - 1),
        min_exponent(dtype.facts().min_exponent),
        has_infinity(dtype != float8_e4m3fn),
        sign(1U << (dtype.size_in_bits() - 1)),
        overflow(has_infinity ? sign - (1U << fraction_bits) : sign - 1) {}

  int fraction_bits;
  int min_exponent;
  bool has_infinity;
  unsigned sign;
  unsigned overflow;  ///< The code after the largest finite one: infinity, or else NaN.
};

unsigned narrow_magnitude(double magnitude, const Format& format) noexcept {
  if (std::isnan(magnitude)) return format.overflow | 1U << (format.fraction_bits - 1);
  if (std::isinf(magnitude)) return format.overflow;
  if (magnitude == 0) return 0;
  const int exponent = std::max(std::ilogb(magnitude), format.min_exponent);
  const auto units =
      static_cast<unsigned>(std::nearbyint(std::scalbn(magnitude, format.fraction_bits - exponent)));
  // The leading one, and a carry out of the fraction, each raise the exponent's field.
  return std::min((static_cast<unsigned>(exponent - format.min_exponent) << format.fraction_bits) + units,
                  format.overflow);
}

float widen_magnitude(unsigned code, const Format& format) noexcept {
  if (code == format.overflow && format.has_infinity) return std::numeric_limits<float>::infinity();
  if (code >= format.overflow) return std::numeric_limits<float>::quiet_NaN();
  const unsigned doublings = std::max(code >> format.fraction_bits, 1U) - 1;
  const unsigned units = code - (doublings << format.fraction_bits);
  return std::scalbn(static_cast<float>(units),
                     static_cast<int>(doublings) + format.min_exponent - format.fraction_bits);
}

}  // namespace

std::uint16_t narrow_float(double value, DType dtype) noexcept {
  const Format format(dtype);
  return static_cast<std::uint16_t>((std::signbit(value) ? format.sign : 0) |
                                    narrow_magnitude(std::abs(value), format));
}

float widen_float(std::uint16_t bits, DType dtype) noexcept {
  const Format format(dtype);
  return std::copysign(widen_magnitude(bits & (format.sign - 1), format),
                       (bits & format.sign) != 0 ? -1.0F : 1.0F);
}

}  // namespace frit::detail
