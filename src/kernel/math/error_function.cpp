#include "kernel/math/coefficients.hpp"
#include "kernel/math/math.hpp"

namespace frit::kernel::math {

// One rational function, written as n / (n + q) with n / q = erf / erfc. Towards 1 the rounding errors of
// both polynomials then fade with erfc, where those of a plain quotient would add up.
Value erf(Value x) {
  const Value a = min(Format(x).pick(4, 6), abs(x));
  const Value numerator = a * polynomial(a, coefficients::erf_p);
  return flip_sign(numerator / (numerator + polynomial(a, coefficients::erf_q)), sign_bit(x));
}

}  // namespace frit::kernel::math
