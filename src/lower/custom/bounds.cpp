#include "lower/custom/bounds.hpp"

#include <algorithm>

#include "frit/element.hpp"
#include "kernel/fold.hpp"

namespace frit::lower::custom {

using kernel::Opcode;

Value Bounds::limit(Value value, std::int64_t largest) {
  const Most before = most(value);
  known_[value.id()] = std::min(before.value_or(largest), largest);
  return value;
}

void Bounds::assuming(Value condition, const std::function<void()>& body) {
  const std::size_t before = less_.size();
  assume(condition);
  body();
  less_.resize(before);
}

void Bounds::assume(Value condition) {
  const kernel::Instruction& it = condition.builder().instruction(condition);
  if (it.opcode == Opcode::less) less_.emplace_back(it.operands[0], it.operands[1]);
  if (it.opcode != Opcode::bit_and) return;
  for (const kernel::Id operand : it.operands) assume({condition.builder(), operand});
}

bool Bounds::is_within(Value index, int lanes, Value extent) {
  const Most largest = most(index);
  if (!largest) return false;
  if (const auto size = kernel::known_integer(extent); size && *largest <= *size - lanes) return true;
  return lanes == 1 && std::ranges::find(less_, std::pair(index.id(), extent.id())) != less_.end();
}

// Values are taken in order, so that a long chain of them needs no deep recursion.
Bounds::Most Bounds::most(Value value) {
  while (std::ssize(known_) <= value.id())
    known_.push_back(derive({value.builder(), static_cast<int>(known_.size())}));
  return known_[value.id()];
}

Bounds::Most Bounds::derive(Value value) const {
  const kernel::Instruction& it = value.builder().instruction(value);
  if (it.type != kernel::Type{int64} && it.type != kernel::Type{int32}) return {};
  const auto at = [&](std::size_t position) {
    return position < it.operands.size() ? known_[it.operands[position]] : Most();
  };
  const Most a = at(0), b = at(1);
  // What may wrap may be negative.
  const auto fitting = [&](__int128 number) {
    return number >= 0 && number <= iinfo(it.type.element).max ? Most(number) : Most();
  };
  const auto constant = [&](std::size_t position) {
    return kernel::known_integer({value.builder(), it.operands[position]});
  };
  switch (it.opcode) {
    case Opcode::constant: return fitting(*kernel::known_integer(value));
    case Opcode::convert: return a ? fitting(*a) : Most();
    case Opcode::add: return a && b ? fitting(__int128{*a} + *b) : Most();
    case Opcode::multiply: return a && b ? fitting(__int128{*a} * *b) : Most();
    case Opcode::bit_and: return a && b ? std::min(a, b) : a ? a : b;
    case Opcode::shift_right:
      return a && b && constant(1) && *b < it.type.element.size_in_bits() ? *a >> *b : Most();
    case Opcode::select: return b && at(2) ? std::max(b, at(2)) : Most();
    case Opcode::loop:
      return !a ? Most() : b ? std::max<std::int64_t>(*b - 1, 0) : fitting(iinfo(it.type.element).max);
    default: return {};
  }
}

}  // namespace frit::lower::custom
