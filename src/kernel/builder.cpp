#include "kernel/builder.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "frit/detail/message.hpp"
#include "kernel/fold.hpp"

namespace frit::kernel {
namespace {

using detail::fail;

[[noreturn]] void reject_empty_value() {
  fail(ErrorKind::internal, "kernel builder: an operand has no value");
}

std::uint64_t hash(const Instruction& instruction) {
  auto state = static_cast<std::uint64_t>(instruction.immediate);
  const auto mix = [&](std::uint64_t word) { state = (std::rotl(state, 23) ^ word) * 0x9E3779B97F4A7C15; };
  mix(static_cast<std::uint64_t>(instruction.opcode));
  mix(std::hash<DType>()(instruction.type.element));
  mix(instruction.type.lanes);
  for (const Id operand : instruction.operands) mix(operand);
  return state;
}

bool same(const Instruction& a, const Instruction& b) {
  return a.opcode == b.opcode && a.type == b.type && a.immediate == b.immediate && a.operands == b.operands;
}

/// Whether running `instruction` where the program did not ask for it could stop the process.
bool may_trap(const Instruction& instruction) {
  const bool divides = instruction.opcode == Opcode::divide || instruction.opcode == Opcode::remainder;
  return divides && instruction.type.element.is_int();
}

/// The position of `item` in `items`, to which it is added if it is new.
template <class T>
int intern(std::vector<T>& items, T item) {
  const auto position = static_cast<int>(std::ranges::find(items, item) - items.begin());
  if (position == std::ssize(items)) items.push_back(std::move(item));
  return position;
}

}  // namespace

Type Value::type() const {
  if (builder_ == nullptr) reject_empty_value();
  return builder_->instruction(*this).type;
}

Operand::Operand(Value value) : value_(value) {
  if (!value) reject_empty_value();
}

Value Operand::as(Builder& builder, DType dtype) const {
  if (value_) {
    if (value_.dtype() != dtype) {
      fail(ErrorKind::internal, "kernel builder: expected ", dtype, ", got ", value_.type());
    }
    return value_;
  }
  if (dtype == float64) return builder.constant_bits({dtype}, std::bit_cast<std::uint64_t>(real_));
  if (dtype == float32) {
    return builder.constant_bits({dtype}, std::bit_cast<std::uint32_t>(static_cast<float>(real_)));
  }
  if (dtype.is_bool()) return builder.constant_bits({dtype}, real_ != 0 ? 1 : 0);
  if (dtype.is_int() && !is_real_) return builder.constant_bits({dtype}, integer_);
  const bool fits = real_ >= -0x1p63 && real_ < 0x1p63;
  const auto whole = fits ? static_cast<std::int64_t>(real_) : 0;
  if (!dtype.is_int() || static_cast<double>(whole) != real_) {
    fail(ErrorKind::internal, "kernel builder: cannot make a constant of ", dtype, " from ", real_);
  }
  return builder.constant_bits({dtype}, whole);
}

Variable::Variable(Value initial) {
  const Type type = initial.type();
  slot_ = initial.builder().emit(Opcode::variable, type, {initial});
}

Value Variable::get() const {
  const Type type = slot_.type();
  return slot_.builder().emit(Opcode::read, type, {slot_});
}

void Variable::set(const Operand& value) const {
  const Type type = slot_.type();
  Builder& builder = slot_.builder();
  builder.emit(Opcode::write, type, {slot_, splat(value.as(builder, type.element), type.lanes)});
}

Builder::Builder(std::string name, bool is_routine) {
  constexpr std::size_t usual_instructions = 256;
  kernel_.name = std::move(name);
  kernel_.is_routine = is_routine;
  kernel_.instructions.reserve(usual_instructions);
  shared_.reserve(usual_instructions);
  kernel_.blocks.emplace_back();
  block_depths_.push_back(0);
  scopes_.push_back({.block = 0, .outermost = 0});
}

Kernel Builder::finish() {
  Kernel kernel = remove_dead_code(std::move(kernel_));
  verify(kernel);
  return kernel;
}

Value Builder::parameter(const Parameter& parameter) {
  return emit(Opcode::parameter, parameter.type, {}, intern(kernel_.parameters, parameter));
}

Value Builder::constant_bits(Type type, std::uint64_t bits) {
  const int spare = type.element.is_bool() ? 63 : 64 - type.element.size_in_bits();
  return emit(Opcode::constant, type, {}, static_cast<std::int64_t>(bits << spare >> spare));
}

Value Builder::scratch(DType element, const Operand& byte_offset) {
  return emit(Opcode::scratch, {element, 1, true}, {index(byte_offset)});
}

Value Builder::table(DType element, std::vector<std::int64_t> bits) {
  return emit(Opcode::table, {element, 1, true}, {}, add_list(std::move(bits)));
}

int Builder::add_list(std::vector<std::int64_t> list) { return intern(kernel_.lists, std::move(list)); }

void Builder::loop(const Operand& begin, const Operand& end, const Operand& step,
                   const std::function<void(Value)>& body, int unroll) {
  DType dtype = int64;
  for (const Operand* bound : {&begin, &end, &step}) {
    if (bound->value()) dtype = bound->value().dtype();
  }
  const std::array bounds = {begin.as(*this, dtype), end.as(*this, dtype), step.as(*this, dtype)};
  const auto first = known_integer(bounds[0]);
  const auto last = known_integer(bounds[1]);
  const auto stride = known_integer(bounds[2]);
  if (first && last && *first >= *last) return;
  if (first && last && stride && *first >= 0 && *last - *first <= *stride) return body(bounds[0]);

  // The loop joins its block last, after all that its body hoists.
  Id counter = -1;
  const int block = build_block(false, [&] {
    counter = define({Opcode::loop, {dtype}, {bounds[0].id(), bounds[1].id(), bounds[2].id()}, unroll},
                     scopes_.back().block);
    body({*this, counter});
  });
  kernel_.instructions[counter].blocks[0] = block;
  kernel_.blocks[scopes_.back().block].push_back(counter);
}

void Builder::branch(Value condition, const std::function<void()>& then,
                     const std::function<void()>& otherwise) {
  depth_of(condition);
  if (const auto known = known_integer(condition); known && condition.type() == Type{bool_}) {
    const auto& taken = *known != 0 ? then : otherwise;
    if (taken) taken();
    return;
  }
  const int then_block = build_block(true, then);
  const int otherwise_block = build_block(true, otherwise);
  add({Opcode::branch, {bool_}, {condition.id()}, 0, {then_block, otherwise_block}}, depth());
}

void Builder::call(const std::shared_ptr<const Kernel>& routine, std::span<const Operand> arguments) {
  if (arguments.size() != routine->parameters.size()) {
    fail(ErrorKind::internal, "kernel ", kernel_.name, ": ", routine->name, " takes ",
         routine->parameters.size(), " arguments, got ", arguments.size());
  }
  std::vector<Value> operands;
  operands.reserve(arguments.size());
  for (const Operand& argument : arguments) {
    operands.push_back(argument.as(*this, routine->parameters[operands.size()].type.element));
  }
  emit(Opcode::call, {bool_}, operands, intern(kernel_.routines, routine));
}

Value Builder::emit(Opcode opcode, Type type, std::span<const Value> operands, std::int64_t immediate,
                    bool movable) {
  Instruction instruction{opcode, type, {}, immediate};
  int outermost = operands.empty() ? 0 : scopes_.back().outermost;
  for (const Value operand : operands) {
    outermost = std::max(outermost, depth_of(operand));
    instruction.operands.push_back(operand.id());
  }
  if (facts(opcode).pure) {
    if (const Value simpler = fold(opcode, type, operands)) return simpler;
  } else if (!movable) {
    return {*this, add(std::move(instruction), depth())};
  }

  const std::uint64_t key = hash(instruction);
  for (auto [entry, end] = shared_.equal_range(key); entry != end; ++entry) {
    const Id id = entry->second;
    if (block_depths_[homes_[id]] >= 0 && same(kernel_.instructions[id], instruction)) return {*this, id};
  }
  if (may_trap(instruction)) outermost = depth();
  const Id id = add(std::move(instruction), outermost);
  shared_.emplace(key, id);
  return {*this, id};
}

int Builder::depth_of(Value value) const {
  if (!value || &value.builder() != this) {
    fail(ErrorKind::internal, "kernel ", kernel_.name, ": an operand is not a value of this kernel");
  }
  const int result = block_depths_[homes_[value.id()]];
  if (result < 0) {
    fail(ErrorKind::internal, "kernel ", kernel_.name, ": `", to_string(kernel_, value.id()),
         "` is used outside the loop or branch that defines it");
  }
  return result;
}

Id Builder::define(Instruction instruction, int block) {
  kernel_.instructions.push_back(std::move(instruction));
  homes_.push_back(block);
  return static_cast<Id>(homes_.size()) - 1;
}

Id Builder::add(Instruction instruction, int depth) {
  const int block = scopes_[depth].block;
  const Id id = define(std::move(instruction), block);
  kernel_.blocks[block].push_back(id);
  return id;
}

int Builder::build_block(bool is_branch, const std::function<void()>& body) {
  const auto block = static_cast<int>(kernel_.blocks.size());
  const int inner = depth() + 1;
  kernel_.blocks.emplace_back();
  block_depths_.push_back(inner);
  scopes_.push_back({.block = block, .outermost = is_branch ? inner : scopes_.back().outermost});
  if (body) body();
  scopes_.pop_back();
  block_depths_[block] = -1;
  return block;
}

}  // namespace frit::kernel
