#include "kernel/math/coefficients.hpp"
#include "kernel/math/math.hpp"

namespace frit::kernel::math {

// erf = w (2 - w) for w = 1 - sqrt(erfc). A rational function needs fewer terms for w than for erf, the
// errors of w fade as erf nears 1, and the result never passes 1. The denominator shares P, and so P's
// rounding.
Value erf(Value x) {
  const Value a = min(Format(x).pick(4, 6), abs(x));
  const Value p = polynomial(a, coefficients::erf_p);
  const Value w = a * p / fma(a, p + polynomial(a, coefficients::erf_q), coefficients::erf_start);
  return flip_sign(fma(-w, w, w + w), sign_bit(x));
}

}  // namespace frit::kernel::math
