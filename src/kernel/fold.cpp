#include "kernel/fold.hpp"

namespace frit::kernel {
namespace {

using enum Opcode;

std::optional<std::uint64_t> compute(Opcode opcode, DType dtype, std::int64_t a, std::int64_t b) {
  const auto x = static_cast<std::uint64_t>(a);
  const auto y = static_cast<std::uint64_t>(b);
  const bool is_signed = dtype.is_signed_int();
  if ((opcode == divide || opcode == Opcode::remainder) && b <= 0) return std::nullopt;
  if ((opcode == shift_left || opcode == shift_right) && (b < 0 || b >= dtype.size_in_bits())) return 0;
  switch (opcode) {
    case add: return x + y;
    case subtract: return x - y;
    case multiply: return x * y;
    case divide: return is_signed ? a / b : x / y;
    case Opcode::remainder: return is_signed ? a % b : x % y;
    case bit_and: return x & y;
    case bit_or: return x | y;
    case bit_xor: return x ^ y;
    case shift_left: return x << y;
    case shift_right: return is_signed ? a >> b : x >> y;
    case equal: return a == b;
    case not_equal: return a != b;
    case less: return is_signed ? a < b : x < y;
    case less_equal: return is_signed ? a <= b : x <= y;
    default: return std::nullopt;
  }
}

bool commutes(Opcode opcode) {
  return opcode == add || opcode == multiply || opcode == bit_and || opcode == bit_or || opcode == bit_xor;
}

/// Folds `a OP b`, where `b` is the constant `number`.
Value fold_identity(Opcode opcode, Value a, Value b, std::int64_t number) {
  const int spare = 64 - a.dtype().size_in_bits();
  const bool all_ones = a.dtype().is_bool() ? number == 1 : number << spare >> spare == -1;
  switch (opcode) {
    case add:
    case subtract:
    case bit_xor:
    case shift_left:
    case shift_right: return number == 0 ? a : Value();
    case multiply: return number == 1 ? a : number == 0 ? b : Value();
    case divide: return number == 1 ? a : Value();
    case Opcode::remainder: return number == 1 ? a.builder().constant_bits(a.type(), 0) : Value();
    case bit_and: return all_ones ? a : number == 0 ? b : Value();
    case bit_or: return all_ones ? b : number == 0 ? a : Value();
    default: return {};
  }
}

Value fold_integers(Opcode opcode, Type type, Value a, Value b) {
  const auto left = known_integer(a);
  const auto right = known_integer(b);
  if (left && right) {
    const auto result = compute(opcode, a.dtype(), *left, *right);
    return result ? a.builder().constant_bits(type, *result) : Value();
  }
  if (right) return fold_identity(opcode, a, b, *right);
  if (left && commutes(opcode)) return fold_identity(opcode, b, a, *left);
  if (opcode == subtract && a.id() == b.id()) return a.builder().constant_bits(type, 0);
  return {};
}

/// Folds an instruction that only moves the bits of `a` between lanes.
Value fold_lane_move(Opcode opcode, Type type, Value a) {
  Builder& builder = a.builder();
  const Instruction& source = builder.instruction(a);
  if (source.opcode == constant) return builder.constant_bits(type, source.immediate);
  if (source.opcode == Opcode::splat && opcode == Opcode::extract) return {builder, source.operands[0]};
  return {};
}

}  // namespace

std::optional<std::int64_t> known_integer(Value value) {
  const Instruction& source = value.builder().instruction(value);
  if (source.opcode != constant || source.type.element.is_float()) return std::nullopt;
  return integer_value(source.type.element, source.immediate);
}

Value fold(Opcode opcode, Type type, std::span<const Value> operands) {
  if (operands.empty()) return {};
  const Value first = operands[0];
  switch (opcode) {
    case Opcode::select:
      if (operands.size() != 3) return {};
      if (const auto condition = known_integer(first)) return operands[*condition != 0 ? 1 : 2];
      return operands[1].id() == operands[2].id() ? operands[1] : Value();
    case Opcode::convert: {
      const auto number = known_integer(first);
      return number && type.element.is_int() ? first.builder().constant_bits(type, *number) : Value();
    }
    case Opcode::bitcast: return type.lanes == first.lanes() ? fold_lane_move(opcode, type, first) : Value();
    case Opcode::splat:
    case Opcode::extract:
    case Opcode::any: return fold_lane_move(opcode, type, first);
    case Opcode::advance: return operands.size() == 2 && known_integer(operands[1]) == 0 ? first : Value();
    default:
      if (operands.size() != 2 || first.dtype().is_float() || first.type() != operands[1].type()) return {};
      return fold_integers(opcode, type, first, operands[1]);
  }
}

}  // namespace frit::kernel
