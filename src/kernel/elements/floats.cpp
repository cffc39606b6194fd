#include "kernel/elements/narrow_floats.hpp"
#include "kernel/elements/operations.hpp"
#include "kernel/math/math.hpp"
#include "kernel/math/support.hpp"
#include "kernel/relaxed.hpp"

namespace frit::kernel {
namespace {

/// The bits of `value` without the sign, if it is a constant; else those of a NaN, which it might be.
std::uint64_t known_magnitude(Value value) {
  const Instruction& instruction = value.builder().instruction(value);
  const auto bits = instruction.opcode == Opcode::constant ? instruction.immediate : -1;
  return static_cast<std::uint64_t>(bits) & (math::Format(value).sign_mask - 1);
}

/// `choose` is `min` or `max`, which pass on a NaN in their second operand only. Of two zeros the result is
/// `a`, whichever way it is computed.
Value spread_nan(Value (*choose)(const Operand&, const Operand&), Value a, Value b) {
  const std::uint64_t infinity = math::Format(a).exponent_mask;
  if (known_magnitude(b) <= infinity) return choose(b, a);
  if (known_magnitude(a) <= infinity && known_magnitude(a) != 0) return choose(a, b);
  return select(math::is_nan(b), b, choose(b, a));
}

Value next_after(Value a, Value b, DType dtype, const Features& features) {
  const bool is_narrow = is_narrow_float(dtype);
  const auto code_of = [&](Value x) {
    return is_narrow ? narrow_code(x, dtype, features) : math::to_bits(x);
  };
  const std::uint64_t sign = std::uint64_t{1} << (dtype.size_in_bits() - 1);
  const Value stepped = select((a < b) ^ (a < 0), code_of(a) + 1, code_of(a) - 1);
  const Value code = select(a == 0, (code_of(b) & sign) | 1, stepped);
  const Value next = is_narrow ? narrow_value(code, dtype, features) : math::from_bits(code);
  return select((a < b) | (b < a), next, select(math::is_nan(a), a, b));
}

/// The product of narrow floats is exact in f32, so only the sum needs care to round once.
Value narrow_fma(Value a, Value b, Value c, math::Fma kind) {
  return round_to_odd(math::exact_fma(a, b, c, kind), math::exact_sum(a * b, c).low);
}

/// The operations whose result is always a value of the operands' dtype, or none.
Value apply_exact(ScalarOp op, DType dtype, Value a, Value b, const Features& features) {
  switch (op) {
    case ScalarOp::maximum: return spread_nan(max, a, b);
    case ScalarOp::minimum: return spread_nan(min, a, b);
    case ScalarOp::negative: return -a;
    case ScalarOp::abs: return abs(a);
    case ScalarOp::floor: return floor(a);
    case ScalarOp::ceil: return ceil(a);
    case ScalarOp::round: return round(a);
    case ScalarOp::trunc: return trunc(a);
    case ScalarOp::copysign: return math::copysign(a, b);
    case ScalarOp::nextafter: return next_after(a, b, dtype, features);
    default: return {};
  }
}

Value apply_inexact(ScalarOp op, DType dtype, std::span<const Value> operands, math::Fma kind) {
  const Value a = operands.front();
  const Value b = operands.back();
  switch (op) {
    case ScalarOp::add: return a + b;
    case ScalarOp::subtract: return a - b;
    case ScalarOp::multiply: return a * b;
    case ScalarOp::divide: return a / b;
    case ScalarOp::fma:
      return is_narrow_float(dtype) ? narrow_fma(a, operands[1], b, kind)
                                    : math::exact_fma(a, operands[1], b, kind);
    case ScalarOp::sqrt: return sqrt(a);
    case ScalarOp::floor_divide: return math::floor_divide(a, b, kind);
    case ScalarOp::remainder: return math::remainder(a, b, kind);
    case ScalarOp::pow: return math::pow(a, b, kind);
    case ScalarOp::hypot: return math::hypot(a, b);
    case ScalarOp::atan2: return math::atan2(a, b);
    case ScalarOp::exp: return math::exp(a);
    case ScalarOp::expm1: return math::expm1(a);
    case ScalarOp::log: return math::log(a);
    case ScalarOp::log1p: return math::log1p(a);
    case ScalarOp::log2: return math::log2(a);
    case ScalarOp::log10: return math::log10(a);
    case ScalarOp::sin: return math::sin(a, kind);
    case ScalarOp::cos: return math::cos(a, kind);
    case ScalarOp::tan: return math::tan(a, kind);
    case ScalarOp::asin: return math::asin(a);
    case ScalarOp::acos: return math::acos(a);
    case ScalarOp::atan: return math::atan(a);
    case ScalarOp::sinh: return math::sinh(a);
    case ScalarOp::cosh: return math::cosh(a);
    case ScalarOp::tanh: return math::tanh(a);
    case ScalarOp::asinh: return math::asinh(a);
    case ScalarOp::acosh: return math::acosh(a);
    case ScalarOp::atanh: return math::atanh(a);
    case ScalarOp::erf: return math::erf(a);
    default: fail_unsupported(op, dtype);
  }
}

/// `result`, with less precision if it is one plain operation.
Value relax(ScalarOp op, Value result) {
  if (op != ScalarOp::add && op != ScalarOp::subtract && op != ScalarOp::multiply && op != ScalarOp::divide) {
    return result;
  }
  Builder& builder = result.builder();
  const Instruction exact = builder.instruction(result);
  return builder.emit(exact.opcode, exact.type,
                      {Value(builder, exact.operands[0]), Value(builder, exact.operands[1])},
                      relaxed_precision);
}

}  // namespace

Value apply_to_floats(ScalarOp op, DType dtype, std::span<const Value> operands, const Features& features) {
  if (const Value exact = apply_exact(op, dtype, operands.front(), operands.back(), features)) return exact;
  const math::Fma kind = features.exact_fma ? math::Fma::rounds_once : math::Fma::may_round_twice;
  const Value result = apply_inexact(op, dtype, operands, kind);
  if (dtype == DType::flex32 && features.relaxed_flex32) return relax(op, result);
  return is_narrow_float(dtype) ? round_to_narrow(result, dtype, features) : result;
}

}  // namespace frit::kernel
