// The builder's free functions: arithmetic, lanes and memory.

#include <algorithm>
#include <numeric>
#include <utility>

#include "frit/detail/message.hpp"
#include "kernel/builder.hpp"
#include "kernel/fold.hpp"

namespace frit::kernel {
namespace {

using detail::fail;

/// Gives `operands` one type: host numbers become constants, and scalars spread over at least `lanes`.
template <std::size_t Count>
std::array<Value, Count> unify(const std::array<Operand, Count>& operands, int lanes = 1) {
  Value model;
  for (const Operand& operand : operands) {
    if (!operand.value()) continue;
    if (!model) model = operand.value();
    lanes = std::max(lanes, operand.value().lanes());
  }
  const DType dtype = model.dtype();
  std::array<Value, Count> values;
  for (std::size_t i = 0; i < Count; ++i) values[i] = splat(operands[i].as(model.builder(), dtype), lanes);
  return values;
}

Value unary(Opcode opcode, Value a) {
  const Type type = a.type();
  return a.builder().emit(opcode, type, {a});
}

Value binary(Opcode opcode, const Operand& a, const Operand& b) {
  const auto values = unify<2>({a, b});
  return values[0].builder().emit(opcode, values[0].type(), values);
}

Value compare(Opcode opcode, const Operand& a, const Operand& b) {
  const auto values = unify<2>({a, b});
  return values[0].builder().emit(opcode, {bool_, values[0].lanes()}, values);
}

Value to_index(Value pointer, const Operand& index) {
  if (!pointer.type().pointer)
    fail(ErrorKind::internal, "kernel builder: expected a pointer, got ", pointer.type());
  const Value value = index.value();
  return value && value.dtype().is_int() ? convert(value, int64) : pointer.builder().index(index);
}

/// Whether an access to the first `count` of `lanes` may have to leave some out.
bool is_partial(int lanes, Value count) {
  return lanes > 1 && count && known_integer(count).value_or(0) < lanes;
}

Value emit_load(Value pointer, const Operand& index, int lanes, Value count, bool invariant) {
  const Value position = to_index(pointer, index);
  const Type type{pointer.dtype(), lanes};
  Builder& builder = pointer.builder();
  if (!is_partial(lanes, count)) return builder.emit(Opcode::load, type, {pointer, position}, 0, invariant);
  return builder.emit(Opcode::load, type, {pointer, position, to_index(pointer, count)}, 0, invariant);
}

}  // namespace

Value operator+(const Operand& a, const Operand& b) { return binary(Opcode::add, a, b); }
Value operator-(const Operand& a, const Operand& b) { return binary(Opcode::subtract, a, b); }
Value operator*(const Operand& a, const Operand& b) { return binary(Opcode::multiply, a, b); }
Value operator/(const Operand& a, const Operand& b) { return binary(Opcode::divide, a, b); }
Value operator%(const Operand& a, const Operand& b) { return binary(Opcode::remainder, a, b); }
Value operator&(const Operand& a, const Operand& b) { return binary(Opcode::bit_and, a, b); }
Value operator|(const Operand& a, const Operand& b) { return binary(Opcode::bit_or, a, b); }
Value operator^(const Operand& a, const Operand& b) { return binary(Opcode::bit_xor, a, b); }
Value operator<<(const Operand& a, const Operand& b) { return binary(Opcode::shift_left, a, b); }
Value operator>>(const Operand& a, const Operand& b) { return binary(Opcode::shift_right, a, b); }
Value operator==(const Operand& a, const Operand& b) { return compare(Opcode::equal, a, b); }
Value operator!=(const Operand& a, const Operand& b) { return compare(Opcode::not_equal, a, b); }
Value operator<(const Operand& a, const Operand& b) { return compare(Opcode::less, a, b); }
Value operator<=(const Operand& a, const Operand& b) { return compare(Opcode::less_equal, a, b); }
Value operator>(const Operand& a, const Operand& b) { return b < a; }
Value operator>=(const Operand& a, const Operand& b) { return b <= a; }
Value operator-(Value a) { return a.dtype().is_float() ? unary(Opcode::negate, a) : 0 - a; }
Value operator~(Value a) { return a ^ -1; }

Value fma(const Operand& a, const Operand& b, const Operand& c) {
  const auto values = unify<3>({a, b, c});
  if (!values[0].dtype().is_float()) return values[0] * values[1] + values[2];
  return values[0].builder().emit(Opcode::fma, values[0].type(), values);
}

// Written in the form that LLVM turns into one instruction where there is one.
Value pair_dot(Value a, Value b) {
  const int lanes = std::max(a.lanes(), b.lanes());
  const auto halves = [&](Value words) {
    return convert(bitcast(words.lanes() == lanes ? words : splat(words, lanes), int16), int32);
  };
  const Value products = halves(a) * halves(b);
  if (lanes == 1) return extract(products, 0) + extract(products, 1);
  const auto alternate = [&](int first) {
    std::vector<std::int64_t> picks(lanes);
    for (int lane = 0; lane < lanes; ++lane) picks[lane] = 2 * lane + first;
    return shuffle(products, products, std::move(picks));
  };
  return alternate(0) + alternate(1);
}

Value select(Value condition, const Operand& a, const Operand& b) {
  const auto [if_true, if_false] = unify<2>({a, b}, condition.lanes());
  const Type type = if_true.type();
  return condition.builder().emit(Opcode::select, type, {splat(condition, type.lanes), if_true, if_false});
}

Value min(const Operand& a, const Operand& b) { return select(a < b, a, b); }
Value max(const Operand& a, const Operand& b) { return select(a > b, a, b); }

Value divide_up(const Operand& a, const Operand& b) {
  const auto [dividend, divisor] = unify<2>({a, b});
  return (dividend + (divisor - 1)) / divisor;
}

Value abs(Value a) {
  if (a.dtype().is_float()) return unary(Opcode::abs, a);
  return a.dtype().is_signed_int() ? max(a, -a) : a;
}

Value sqrt(Value a) { return unary(Opcode::sqrt, a); }
Value floor(Value a) { return unary(Opcode::floor, a); }
Value ceil(Value a) { return unary(Opcode::ceil, a); }
Value trunc(Value a) { return unary(Opcode::trunc, a); }
Value round(Value a) { return unary(Opcode::round, a); }

Value convert(Value a, DType dtype) {
  if (a.dtype() == dtype) return a;
  if (dtype.is_bool()) return a != 0;
  return a.builder().emit(Opcode::convert, {dtype, a.lanes()}, {a});
}

Value bitcast(Value a, DType dtype) {
  const Type from = a.type();
  if (from.element == dtype) return a;
  const int lanes = from.pointer ? 1 : from.lanes * from.element.size_in_bytes() / dtype.size_in_bytes();
  return a.builder().emit(Opcode::bitcast, {dtype, lanes, from.pointer}, {a});
}

Value splat(Value a, int lanes) {
  if (a.lanes() == lanes) return a;
  if (a.lanes() != 1)
    fail(ErrorKind::internal, "kernel builder: cannot spread ", a.type(), " over ", lanes, " lanes");
  return a.builder().emit(Opcode::splat, {a.dtype(), lanes}, {a});
}

Value extract(Value a, int lane) {
  return a.lanes() == 1 ? a : a.builder().emit(Opcode::extract, {a.dtype()}, {a}, lane);
}

Value make_vector(std::span<const Value> lanes) {
  if (lanes.empty()) fail(ErrorKind::internal, "kernel builder: a vector needs at least one lane");
  const auto count = static_cast<int>(lanes.size());
  Value result = splat(lanes[0], count);
  for (int lane = 1; lane < count; ++lane) {
    if (lanes[lane].id() == lanes[0].id()) continue;
    result = result.builder().emit(Opcode::insert, result.type(), {result, lanes[lane]}, lane);
  }
  return result;
}

Value shuffle(Value a, Value b, std::vector<std::int64_t> picks) {
  const int lanes = a.lanes();
  if (lanes == 1 || picks.size() == 1) {
    std::vector<Value> picked;
    picked.reserve(picks.size());
    for (const std::int64_t pick : picks) {
      picked.push_back(pick < lanes ? extract(a, static_cast<int>(pick))
                                    : extract(b, static_cast<int>(pick - lanes)));
    }
    return make_vector(picked);
  }
  const Type type{a.dtype(), static_cast<int>(picks.size())};
  return a.builder().emit(Opcode::shuffle, type, {a, splat(b, lanes)},
                          a.builder().add_list(std::move(picks)));
}

Value take_lanes(Value a, int first, int count) {
  if (first == 0 && count == a.lanes()) return a;
  std::vector<std::int64_t> picks(count);
  std::iota(picks.begin(), picks.end(), first);
  return shuffle(a, a, std::move(picks));
}

Value any(Value condition) {
  return condition.lanes() == 1 ? condition : condition.builder().emit(Opcode::any, {bool_}, {condition});
}

Value fold_lanes(Value a, const std::function<Value(Value, Value)>& combine, int lanes) {
  while (a.lanes() > lanes) {
    if (a.lanes() % 2 != 0) fail(ErrorKind::internal, "kernel builder: cannot halve ", a.type());
    const int half = a.lanes() / 2;
    const Value low = take_lanes(a, 0, half);
    a = combine(low, take_lanes(a, half, half));
  }
  return a;
}

Value advance(Value pointer, const Operand& index) {
  const Value position = to_index(pointer, index);
  return pointer.builder().emit(Opcode::advance, pointer.type(), {pointer, position});
}

Value load(Value pointer, const Operand& index, int lanes, Value count) {
  return emit_load(pointer, index, lanes, count, false);
}

Value load_invariant(Value pointer, const Operand& index, int lanes, Value count) {
  return emit_load(pointer, index, lanes, count, true);
}

Value gather(Value pointer, Value indices) {
  std::vector<Value> elements(indices.lanes());
  for (int lane = 0; lane < indices.lanes(); ++lane)
    elements[lane] = load_invariant(pointer, extract(indices, lane));
  return make_vector(elements);
}

void store(Value pointer, const Operand& index, Value value, Value count) {
  const Value position = to_index(pointer, index);
  if (is_partial(value.lanes(), count)) {
    pointer.builder().emit(Opcode::store, value.type(), {pointer, position, value, to_index(pointer, count)});
  } else {
    pointer.builder().emit(Opcode::store, value.type(), {pointer, position, value});
  }
}

void prefetch(Value pointer, const Operand& index) {
  const Value position = to_index(pointer, index);
  pointer.builder().emit(Opcode::prefetch, pointer.type(), {pointer, position});
}

Value atomic(Atomic how, Value pointer, const Operand& index, const Operand& value) {
  Builder& builder = pointer.builder();
  return builder.emit(Opcode::atomic, {pointer.dtype()},
                      {pointer, to_index(pointer, index), value.as(builder, pointer.dtype())},
                      static_cast<std::int64_t>(how));
}

Value load_aligned(Value pointer, const Operand& index, int lanes, bool invariant) {
  const Value position = to_index(pointer, index);
  return pointer.builder().emit(Opcode::load, {pointer.dtype(), lanes}, {pointer, position}, 1, invariant);
}

void store_aligned(Value pointer, const Operand& index, Value value) {
  const Value position = to_index(pointer, index);
  pointer.builder().emit(Opcode::store, value.type(), {pointer, position, value}, 1);
}

Value subgroup_xor(Value a, int mask) {
  const Type type = a.type();
  return a.builder().emit(Opcode::subgroup_xor, type, {a}, mask);
}

Value subgroup_read(Value a, const Operand& place) {
  const Value source = place.as(a.builder(), int32);
  return a.builder().emit(Opcode::subgroup_read, a.type(), {a, source});
}

}  // namespace frit::kernel
