#include <numbers>

#include "kernel/math/coefficients.hpp"
#include "kernel/math/math.hpp"

namespace frit::kernel::math {
namespace {

using std::numbers::pi;

/// asin(|x|) up to 1/2. Beyond, where that grows steep, it is acos(|x|) / 2 = asin(sqrt((1 - |x|) / 2)).
struct Arc {
  Value is_steep;
  Value angle;
};

Arc small_arc(Value x) {
  const Value is_steep = abs(x) > 0.5;
  const Value square = select(is_steep, fma(abs(x), -0.5, 0.5), x * x);
  const Value sine = select(is_steep, sqrt(square), abs(x));
  return {is_steep, fma(sine * square, polynomial(square, coefficients::asin), sine)};
}

/// The angle in the first quadrant whose tangent is `ratio`, or 1 / `ratio` where it `is_steep`.
Value first_quadrant_angle(Value ratio, Value is_steep) {
  const Value square = ratio * ratio;
  const Value angle = fma(ratio * square, polynomial(square, coefficients::atan), ratio);
  return select(is_steep, pi / 2 - angle, angle);
}

}  // namespace

Value asin(Value x) {
  const auto [is_steep, angle] = small_arc(x);
  return flip_sign(select(is_steep, fma(angle, -2, pi / 2), angle), sign_bit(x));
}

Value acos(Value x) {
  const auto [is_steep, angle] = small_arc(x);
  const Value signed_angle = flip_sign(angle, sign_bit(x));
  return select(is_steep, fma(signed_angle, 2, select(x < 0, constant_like(x, pi), 0)),
                pi / 2 - signed_angle);
}

Value atan(Value x) {
  const Value is_steep = abs(x) > 1;
  return flip_sign(first_quadrant_angle(select(is_steep, 1 / abs(x), abs(x)), is_steep), sign_bit(x));
}

Value atan2(Value y, Value x) {
  const Value is_steep = abs(y) > abs(x);
  const Value smaller = min(abs(x), abs(y));
  const Value larger = max(abs(y), abs(x));
  // Two zeros lie on the axis, and two infinities on the diagonal.
  const Value ratio = select(smaller == larger, select(larger == 0, larger, 1), smaller / larger);
  const Value angle = first_quadrant_angle(ratio, is_steep);
  return flip_sign(select(sign_bit(x) == 0, angle, pi - angle), sign_bit(y));
}

}  // namespace frit::kernel::math
