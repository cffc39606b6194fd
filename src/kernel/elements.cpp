#include "kernel/elements.hpp"

#include "frit/detail/message.hpp"
#include "kernel/elements/narrow_floats.hpp"
#include "kernel/elements/operations.hpp"

namespace frit::kernel {
namespace {

Value apply_to_bools(ScalarOp op, Value a, Value b) {
  switch (op) {
    case ScalarOp::maximum: return a | b;
    case ScalarOp::minimum: return a & b;
    case ScalarOp::equal: return ~(a ^ b);
    case ScalarOp::not_equal: return a ^ b;
    case ScalarOp::less: return ~a & b;
    case ScalarOp::less_equal: return ~a | b;
    default: fail_unsupported(op, bool_);
  }
}

Value apply_to_numbers(ScalarOp op, DType dtype, std::span<const Value> operands, const Features& features) {
  const Value a = operands.front();
  const Value b = operands.back();
  switch (op) {
    case ScalarOp::equal: return a == b;
    case ScalarOp::not_equal: return a != b;
    case ScalarOp::less: return a < b;
    case ScalarOp::less_equal: return a <= b;
    default:
      return dtype.is_int() ? apply_to_integers(op, operands)
                            : apply_to_floats(op, dtype, operands, features);
  }
}

}  // namespace

void fail_unsupported(ScalarOp op, DType dtype) {
  detail::fail(ErrorKind::type, facts(op).name, ": kernels do not compute it on ", dtype);
}

DType memory_type(DType dtype) {
  if (dtype.is_bool() || is_narrow_float(dtype)) return dtype.size_in_bytes() == 1 ? uint8 : uint16;
  return register_type(dtype);
}

DType register_type(DType dtype) { return dtype.is_float() && dtype != float64 ? float32 : dtype; }

Value decode(Value stored, DType dtype, const Features& features) {
  if (dtype.is_bool()) return stored != 0;
  return is_narrow_float(dtype) ? narrow_value(stored, dtype, features) : stored;
}

Value encode(Value value, DType dtype, const Features& features) {
  if (dtype.is_bool()) return convert(value, uint8);
  return is_narrow_float(dtype) ? narrow_code(value, dtype, features) : value;
}

Value apply(ScalarOp op, DType from, DType to, std::span<const Value> operands, const Features& features) {
  if (from.is_complex() || to.is_complex()) fail_unsupported(op, from.is_complex() ? from : to);
  const Value a = operands.front();
  const Value b = operands.back();
  switch (op) {
    case ScalarOp::where: return select(a, operands[1], b);
    case ScalarOp::cast: return cast_element(a, from, to, features);
    case ScalarOp::bitcast: return decode(bitcast(encode(a, from, features), memory_type(to)), to, features);
    case ScalarOp::random_bits: return threefry(a, b);
    case ScalarOp::bitwise_and: return a & b;
    case ScalarOp::bitwise_or: return a | b;
    case ScalarOp::bitwise_xor: return a ^ b;
    case ScalarOp::bitwise_invert: return ~a;
    default:
      return from.is_bool() ? apply_to_bools(op, a, b) : apply_to_numbers(op, from, operands, features);
  }
}

}  // namespace frit::kernel
