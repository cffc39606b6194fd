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

}  // namespace frit::ops
