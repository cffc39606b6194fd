#pragma once

#include "ops/support.hpp"

/// Complex arithmetic and functions as compositions of real ones, with the Array API's special values.
namespace frit::ops {

/// A complex value as two real tensors.
struct Parts {
  Tensor x;
  Tensor y;
};

inline Parts parts(const Tensor& z) { return {real(z), imag(z)}; }
inline Tensor joined(const Parts& z) { return complex(z.x, z.y); }

/// `add`, `subtract`, `multiply`, `divide` or `pow` in the complex `dtype`.
Tensor complex_arithmetic(Name name, ScalarOp op, DType dtype, const Operand& a, const Operand& b);

/// A function of one float, such as `exp`, on a complex `z`.
Tensor complex_function(ScalarOp op, const Tensor& z);

Tensor complex_quotient(const Tensor& a, const Tensor& b);
Tensor complex_power(const Tensor& a, const Tensor& b);

// The values of the last three. Their branches for special cases would spoil a gradient that was taken
// through them.
Tensor function_value(ScalarOp op, const Tensor& z);
Tensor quotient_value(const Tensor& a, const Tensor& b);
Tensor power_value(const Tensor& a, const Tensor& b);

}  // namespace frit::ops
