#include <algorithm>

#include "frit/detail/message.hpp"
#include "kernel/ir.hpp"
#include "kernel/matrix.hpp"

namespace frit::kernel {
namespace {

constexpr Type index_type{int64};
constexpr Type byte_pointer{uint8, 1, true};

bool is_float(Type type) { return !type.pointer && (type.element == float32 || type.element == float64); }
bool is_integer(Type type) { return !type.pointer && type.element.is_int(); }
bool is_bool(Type type) { return !type.pointer && type.element.is_bool(); }
bool is_number(Type type) { return is_float(type) || is_integer(type); }
bool is_half(Type type) { return !type.pointer && (type.element == float16 || type.element == bfloat16); }

class Verifier {
 public:
  explicit Verifier(const Kernel& kernel)
      : kernel_(kernel), visible_(kernel.instructions.size()), entered_(kernel.blocks.size()) {}

  void check_block(int block) {
    require(block >= 0 && block < std::ssize(entered_) && !entered_[block],
            "a block is missing or used twice");
    entered_[block] = true;
    for (const Id id : kernel_.blocks[block]) {
      require(id >= 0 && id < std::ssize(visible_) && !visible_[id],
              "an instruction is missing or used twice");
      current_ = id;
      const Instruction& instruction = kernel_.instructions[id];
      check_operands(instruction);
      check_type(instruction);
      check_signature(instruction);

      visible_[id] = facts(instruction.opcode).has_value;
      if (instruction.opcode == Opcode::loop || instruction.opcode == Opcode::branch) {
        check_block(instruction.blocks[0]);
        if (instruction.opcode == Opcode::branch) check_block(instruction.blocks[1]);
        visible_[id] = false;
      }
    }
    for (const Id id : kernel_.blocks[block]) visible_[id] = false;
  }

 private:
  [[noreturn]] void reject(std::string_view rule) const {
    const std::string place = current_ < 0 ? "" : detail::text(" at `", to_string(kernel_, current_), '`');
    detail::fail(ErrorKind::internal, "kernel ", kernel_.name, " is invalid", place, ": ", rule);
  }

  void require(bool holds, std::string_view rule) const {
    if (!holds) reject(rule);
  }

  Type operand(std::size_t position) const {
    const auto& operands = kernel_.instructions[current_].operands;
    require(position < operands.size(), "an operand is missing");
    return kernel_.instructions[operands[position]].type;
  }

  void expect(std::span<const Type> types) const {
    const std::size_t count = kernel_.instructions[current_].operands.size();
    if (count != types.size()) reject(detail::text("expected ", types.size(), " operands, got ", count));
    for (std::size_t i = 0; i < count; ++i) {
      if (operand(i) != types[i])
        reject(detail::text("operand ", i, " must be ", types[i], ", not ", operand(i)));
    }
  }
  void expect(std::initializer_list<Type> types) const { expect(std::span(types.begin(), types.size())); }

  void check_operands(const Instruction& instruction) const {
    const bool takes_variable = instruction.opcode == Opcode::read || instruction.opcode == Opcode::write;
    for (std::size_t i = 0; i < instruction.operands.size(); ++i) {
      const Id id = instruction.operands[i];
      require(id >= 0 && id < std::ssize(visible_) && visible_[id], "an operand is not defined here");
      require((kernel_.instructions[id].opcode == Opcode::variable) == (takes_variable && i == 0),
              "`read` and `write`, and nothing else, take a variable first");
    }
  }

  void check_type(const Instruction& instruction) const {
    const Type type = instruction.type;
    const bool converts = instruction.opcode == Opcode::convert || instruction.opcode == Opcode::bitcast;
    const bool is_constant = instruction.opcode == Opcode::constant;
    require(type.lanes >= 1, "a type needs at least one lane");
    if (type.pointer) {
      require(type.lanes == 1 && is_number({type.element}), "a pointer points to integers, f32 or f64");
    } else {
      require(is_number(type) || is_bool(type) || (is_half(type) && (converts || is_constant)),
              "registers do not hold this type");
    }
  }

  void check_signature(const Instruction& instruction) const {
    using enum Opcode;
    const Type type = instruction.type;
    const std::int64_t immediate = instruction.immediate;
    const Type pointer{type.element, 1, true};
    switch (instruction.opcode) {
      case parameter:
        require(immediate >= 0 && immediate < std::ssize(kernel_.parameters), "there is no such parameter");
        return expect_result(kernel_.parameters[immediate].type, {});
      case constant: return expect_if(!type.pointer, "a number or bool", {});
      case lane_index: return expect_if(is_number(type), "a number", {});
      case task_index: return expect_result(index_type, {});
      case add:
      case subtract:
      case multiply:
      case divide: return expect_if(is_number(type), "a number", {type, type});
      case remainder:
      case shift_left:
      case shift_right: return expect_if(is_integer(type), "an integer", {type, type});
      case fma: return expect_if(is_float(type), "a float", {type, type, type});
      case negate:
      case abs:
      case sqrt:
      case floor:
      case ceil:
      case trunc:
      case round: return expect_if(is_float(type), "a float", {type});
      case bit_and:
      case bit_or:
      case bit_xor: return expect_if(is_integer(type) || is_bool(type), "an integer or bool", {type, type});
      case equal:
      case not_equal:
      case less:
      case less_equal:
        require(is_number(operand(0)) || is_bool(operand(0)), "only numbers and bool compare");
        return expect_result({bool_, operand(0).lanes}, {operand(0), operand(0)});
      case select: return expect({{bool_, type.lanes}, type, type});
      case convert:
        return expect_if(is_number(type) || is_half(type), "a number", {{operand(0).element, type.lanes}});
      case bitcast: return check_bitcast(operand(0), type);
      case byte_dot: return expect_result({int16, 16}, {{int32, 8}, {int32, 8}});
      case bf16_dot: return expect_result({float32, 16}, {{float32, 16}, {int32, 16}, {int32, 16}});
      case splat: return expect_if(type.lanes > 1, "a vector", {{type.element}});
      case extract:
        check_lane(immediate, operand(0).lanes);
        return expect_result({operand(0).element}, {operand(0)});
      case insert: check_lane(immediate, type.lanes); return expect({type, {type.element}});
      case shuffle: return check_shuffle(list(immediate), operand(0));
      case any:
        require(is_bool(operand(0)) && operand(0).lanes > 1, "it takes a vector of bool");
        return expect_result({bool_}, {operand(0)});
      case advance:
      case prefetch: return expect_result(pointer, {pointer, index_type});
      case scratch: return expect_result(pointer, {index_type});
      case shared:
      case array: require(immediate >= 0, "its length is negative"); return expect_result(pointer, {});
      case table: require(!list(immediate).empty(), "it is empty"); return expect_result(pointer, {});
      case load:
        if (instruction.operands.size() < 3)
          return expect_if(is_number(type), "a number", {pointer, index_type});
        return expect_if(type.lanes > 1, "a vector", {pointer, index_type, index_type});
      case store:
        if (instruction.operands.size() < 4)
          return expect_if(is_number(type), "a number", {pointer, index_type, type});
        return expect_if(type.lanes > 1, "a vector", {pointer, index_type, type, index_type});
      case atomic:
        return expect_if(type == Type{int32} || type == Type{uint32}, "i32 or u32",
                         {pointer, index_type, type});
      case variable:
      case read: return expect({type});
      case write: return expect({type, type});
      case thread_index: return expect_result({int32}, {});
      case barrier: return expect({});
      case subgroup_xor: return expect_if(is_number(type) || is_bool(type), "a number or bool", {type});
      case subgroup_read:
        return expect_if(is_number(type) || is_bool(type), "a number or bool", {type, {int32}});
      case copy_async: return expect({byte_pointer, byte_pointer, {int32}});
      case commit_copies:
      case await_copies:
      case publish_tiles:
      case commit_products: return expect({});
      case load_fragments: return expect_result({uint32, 4}, {byte_pointer});
      case describe_tile: return expect_result({uint64}, {byte_pointer});
      case multiply_fragments:
      case multiply_tiles: return check_product(instruction);
      case begin_products:
      case await_products: return check_sums(instruction);
      case pack_halves:
        require(is_half({MatrixProduct::of(instruction).element}), "it packs f16 or bf16");
        return expect_result({uint32}, {{float32}, {float32}});
      case quick_exp2: return expect_result({float32}, {{float32}});
      case larger_number: return expect_result({float32}, {{float32}, {float32}});
      case loop: return check_loop(instruction);
      case branch: return expect({{bool_}});
      case call: return check_call(immediate);
    }
  }

  void expect_if(bool type_fits, std::string_view kind, std::initializer_list<Type> operands) const {
    if (!type_fits) reject(detail::text("its type must be ", kind));
    expect(operands);
  }

  void expect_result(Type result, std::initializer_list<Type> operands) const {
    if (kernel_.instructions[current_].type != result) reject(detail::text("its type must be ", result));
    expect(operands);
  }

  const std::vector<std::int64_t>& list(std::int64_t position) const {
    require(position >= 0 && position < std::ssize(kernel_.lists), "there is no such list");
    return kernel_.lists[position];
  }

  void check_lane(std::int64_t lane, int lanes) const {
    require(lanes > 1 && lane >= 0 && lane < lanes, "there is no such lane");
  }

  void check_bitcast(Type from, Type to) const {
    const bool same_size = from.lanes * from.element.size_in_bytes() == to.lanes * to.element.size_in_bytes();
    require(from.pointer == to.pointer && (to.pointer || same_size), "the types differ in size");
    require(!is_bool(from) && !is_bool(to), "bool has no bits to cast");
    expect({from});
  }

  void check_shuffle(const std::vector<std::int64_t>& picks, Type source) const {
    require(source.lanes > 1 && picks.size() > 1, "it takes and gives vectors");
    for (const std::int64_t pick : picks) check_lane(pick, 2 * source.lanes);
    expect_result({source.element, static_cast<int>(picks.size())}, {source, source});
  }

  void check_product(const Instruction& instruction) const {
    const auto product = MatrixProduct::of(instruction);
    require(has_matrix_product(product.element), "matrix units do not multiply this type");
    const Type sums{product.sum_type(), 1, true};
    if (instruction.opcode == Opcode::multiply_fragments) return expect({sums, {uint32, 4}, {uint32, 2}});
    require(product.columns > 0 && product.columns <= 256 && product.columns % 16 == 0,
            "its columns must be a multiple of 16 up to 256");
    require(product.element.size_in_bytes() == 2 || !(product.a_by_depth || product.b_by_depth),
            "only 16-bit tiles may have a line for each depth");
    const bool in_registers = operand(1).lanes > 1 && !product.a_by_depth;
    expect({sums, in_registers ? Type{uint32, 4} : Type{uint64}, {uint64}, {bool_}});
  }

  void check_sums(const Instruction& instruction) const {
    require(instruction.operands.size() == 1 &&
                kernel_.instructions[instruction.operands[0]].opcode == Opcode::array,
            "it takes one array");
  }

  void check_loop(const Instruction& loop) const {
    const Type type = loop.type;
    expect_if(type == Type{type.element} && type.element.is_signed_int(), "a signed integer",
              {type, type, type});
    const Instruction& step = kernel_.instructions[loop.operands[2]];
    require(step.opcode != Opcode::constant || integer_value(type.element, step.immediate) > 0,
            "its step must be positive");
  }

  void check_call(std::int64_t position) const {
    require(position >= 0 && position < std::ssize(kernel_.routines), "there is no such routine");
    const Kernel& routine = *kernel_.routines[position];
    require(routine.is_routine, "only routines can be called");
    std::vector<Type> types(routine.parameters.size());
    std::ranges::transform(routine.parameters, types.begin(), &Parameter::type);
    expect(types);
  }

  const Kernel& kernel_;
  std::vector<bool> visible_;
  std::vector<bool> entered_;
  Id current_ = -1;
};

}  // namespace

void verify(const Kernel& kernel) { Verifier(kernel).check_block(0); }

}  // namespace frit::kernel
