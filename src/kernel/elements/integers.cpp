#include <algorithm>

#include "kernel/elements/operations.hpp"

namespace frit::kernel {
namespace {

struct Division {
  Value quotient;
  Value remainder;
};

Division divide_flooring(Value a, Value b) {
  const bool is_signed = a.dtype().is_signed_int();
  // Dividing by 1 in place of 0 and -1 avoids both traps, and leaves the right remainder.
  const Value divisor = select(is_signed ? (b == 0) | (b == -1) : b == 0, 1, b);
  const Value quotient = a / divisor;
  const Value rest = a - quotient * divisor;
  if (!is_signed) return {select(b == 0, 0, quotient), rest};
  const Value rounded_up = (rest != 0) & ((rest ^ b) < 0);
  const Value floored = select(b == -1, 0 - a, select(rounded_up, quotient - 1, quotient));
  return {select(b == 0, 0, floored), select(rounded_up, rest + b, rest)};
}

/// By repeated squaring. A negative exponent gives the reciprocal truncated: 0, unless the base is 1 or -1.
Value power(Value base, Value exponent) {
  Builder& builder = base.builder();
  const DType dtype = base.dtype();
  const int lanes = std::max(base.lanes(), exponent.lanes());
  const Variable product(splat(builder.constant(dtype, 1), lanes));
  const Variable square(base);
  const Variable bits(dtype.is_signed_int() ? select(exponent < 0, exponent & 1, exponent) : exponent);
  builder.loop(dtype.facts().digits, [&](Value) {
    const Value left = bits.get();
    builder.branch(any(left != 0), [&] {
      const Value factor = square.get();
      product.set(product.get() * select((left & 1) == 0, 1, factor));
      square.set(factor * factor);
      bits.set(left >> 1);
    });
  });
  if (!dtype.is_signed_int()) return product.get();
  return select((exponent < 0) & (base != 1) & (base != -1), 0, product.get());
}

/// Whether a shift by `count` keeps any bit.
Value is_short_shift(Value count) { return (count & ~std::int64_t{count.dtype().size_in_bits() - 1}) == 0; }

Value shift_right(Value a, Value count) {
  if (a.dtype().is_signed_int())
    return a >> select(is_short_shift(count), count, a.dtype().size_in_bits() - 1);
  return select(is_short_shift(count), a >> count, 0);
}

}  // namespace

Value apply_to_integers(ScalarOp op, std::span<const Value> operands) {
  const Value a = operands.front();
  const Value b = operands.back();
  switch (op) {
    case ScalarOp::add: return a + b;
    case ScalarOp::subtract: return a - b;
    case ScalarOp::multiply: return a * b;
    case ScalarOp::floor_divide: return divide_flooring(a, b).quotient;
    case ScalarOp::remainder: return divide_flooring(a, b).remainder;
    case ScalarOp::pow: return power(a, b);
    case ScalarOp::maximum: return max(a, b);
    case ScalarOp::minimum: return min(a, b);
    case ScalarOp::negative: return 0 - a;
    case ScalarOp::abs: return a.dtype().is_signed_int() ? select(a < 0, 0 - a, a) : a;
    case ScalarOp::shift_left: return select(is_short_shift(b), a << b, 0);
    case ScalarOp::shift_right: return shift_right(a, b);
    default: fail_unsupported(op, a.dtype());
  }
}

}  // namespace frit::kernel
