#include "shader/mlir_function.hpp"

#include <numeric>

#include "shader/mlir_spelling.hpp"

namespace frit::shader {
namespace {

using kernel::Id;
using kernel::Instruction;
using kernel::Kernel;
using kernel::Opcode;
using kernel::Type;
using Parts = std::initializer_list<std::string_view>;

constexpr Type index_type{int64};
constexpr int array_alignment = 64;

class FunctionPrinter {
 public:
  FunctionPrinter(const Kernel& kernel, std::string_view symbol, std::span<const std::string> routine_symbols)
      : kernel_(kernel),
        symbol_(symbol),
        routine_symbols_(routine_symbols),
        names_(kernel.instructions.size()) {}

  std::string print() {
    std::string arguments = kernel_.is_routine ? "" : "%arguments: !llvm.ptr, ";
    for (std::size_t i = 0; kernel_.is_routine && i < kernel_.parameters.size(); ++i) {
      arguments +=
          concatenate({"%parameter", std::to_string(i), ": ", mlir_type(kernel_.parameters[i].type), ", "});
    }
    print_block(0);
    return concatenate({globals_, "  func.func @", symbol_, "(", arguments,
                        "%task: i64, %scratch: !llvm.ptr) {\n", allocations_, body_, "    return\n  }\n"});
  }

 private:
  std::string new_name() { return '%' + std::to_string(name_count_++); }

  void line(Parts parts, std::string_view result = {}) {
    body_.append(indent_, ' ');
    if (!result.empty()) body_.append(result).append(" = ");
    for (const std::string_view part : parts) body_ += part;
    body_ += '\n';
  }

  /// Prints an operation, and gives the name of its result.
  std::string value(Parts parts) {
    std::string name = new_name();
    line(parts, name);
    return name;
  }

  const std::string& operand(const Instruction& instruction, std::size_t position) const {
    return names_[instruction.operands[position]];
  }
  Type operand_type(const Instruction& instruction, std::size_t position) const {
    return kernel_.instructions[instruction.operands[position]].type;
  }
  std::string operand_list(const Instruction& instruction) const {
    std::string result;
    for (const Id id : instruction.operands) result.append(result.empty() ? "" : ", ").append(names_[id]);
    return result;
  }

  void print_block(int block) {
    indent_ += 2;
    for (const Id id : kernel_.blocks[block]) names_[id] = print(id);
    indent_ -= 2;
  }

  std::string print(Id id) {
    const Instruction& it = kernel_.instructions[id];
    const auto at = [&](std::size_t position) -> const std::string& { return operand(it, position); };
    const std::string type = mlir_type(it.type);
    const std::string source = it.operands.empty() ? "" : mlir_type(operand_type(it, 0));
    const std::string immediate = std::to_string(it.immediate);
    switch (it.opcode) {
      case Opcode::parameter:
        if (kernel_.is_routine) return "%parameter" + immediate;
        return value({"llvm.load ", address("%arguments", immediate, int64), " : !llvm.ptr -> ", type});
      case Opcode::constant: return constant(it.type, it.immediate);
      case Opcode::lane_index: return lane_index(it.type);
      case Opcode::task_index: return "%task";
      case Opcode::shift_left:
      case Opcode::shift_right: return shift(it);
      case Opcode::select: return value({"arith.select ", operand_list(it), " : ", source, ", ", type});
      case Opcode::convert: return convert(at(0), operand_type(it, 0), it.type);
      case Opcode::bitcast:
        return source == type ? at(0) : value({"llvm.bitcast ", at(0), " : ", source, " to ", type});
      case Opcode::byte_dot: return byte_dot(it);
      case Opcode::bf16_dot: return bf16_dot(it);
      case Opcode::splat: return value({"vector.splat ", at(0), " : ", type});
      case Opcode::extract:
        return value({"vector.extract ", at(0), "[", immediate, "] : ", type, " from ", source});
      case Opcode::insert:
        return value({"vector.insert ", at(1), ", ", at(0), "[", immediate,
                      "] : ", mlir_type({it.type.element}), " into ", type});
      case Opcode::shuffle:
        return value({"vector.shuffle ", operand_list(it), " ", mlir_list(int64, kernel_.lists[it.immediate]),
                      " : ", source, ", ", source});
      case Opcode::any: return value({"vector.reduction <or>, ", at(0), " : ", source, " into i1"});
      case Opcode::advance: return address(at(0), at(1), it.type.element);
      case Opcode::scratch: return address("%scratch", at(0), uint8);
      case Opcode::array: return allocate({it.type.element}, it.immediate, array_alignment);
      case Opcode::table: return table(id);
      case Opcode::load: {
        const std::string pointer = address(at(0), at(1), it.type.element);
        return it.operands.size() > 2 ? load_some(pointer, it.type, at(2)) : load(pointer, it.type);
      }
      case Opcode::atomic:
        return value({"llvm.atomicrmw ", mlir_atomic(it), " ", address(at(0), at(1), it.type.element), ", ",
                      at(2), " monotonic : !llvm.ptr, ", type});
      case Opcode::variable: {
        std::string slot = allocate(it.type, 1, it.type.element.size_in_bytes());
        store(slot, it.type, at(0));
        return slot;
      }
      case Opcode::read: return load(at(0), it.type);
      case Opcode::store:
      case Opcode::prefetch:
      case Opcode::write:
      case Opcode::loop:
      case Opcode::branch:
      case Opcode::call: print_statement(id); return {};
      default: return arithmetic(it);
    }
  }

  void print_statement(Id id) {
    const Instruction& it = kernel_.instructions[id];
    const auto at = [&](std::size_t position) -> const std::string& { return operand(it, position); };
    switch (it.opcode) {
      case Opcode::store: {
        const std::string pointer = address(at(0), at(1), it.type.element);
        return it.operands.size() > 3 ? store_some(pointer, it.type, at(2), at(3))
                                      : store(pointer, it.type, at(2));
      }
      case Opcode::prefetch:
        return line({"\"llvm.intr.prefetch\"(", address(at(0), at(1), it.type.element),
                     ") <{cache = 1 : i32, hint = 3 : i32, rw = 0 : i32}> : (!llvm.ptr) -> ()"});
      case Opcode::write: return store(at(0), it.type, at(1));
      case Opcode::loop:
        names_[id] = open_loop(at(0), at(1), at(2), it.type);
        print_block(it.blocks[0]);
        return line({"}"});
      case Opcode::branch:
        line({"scf.if ", at(0), " {"});
        print_block(it.blocks[0]);
        if (!kernel_.blocks[it.blocks[1]].empty()) line({"} else {"});
        print_block(it.blocks[1]);
        return line({"}"});
      default:
        return line({"func.call @", routine_symbols_[it.immediate], "(", operand_list(it),
                     it.operands.empty() ? "" : ", ",
                     "%task, %scratch) : ", mlir_signature(*kernel_.routines[it.immediate]), " -> ()"});
    }
  }

  std::string open_loop(std::string_view begin, std::string_view end, std::string_view step, Type type) {
    std::string counter = new_name();
    line({"scf.for ", counter, " = ", begin, " to ", end, " step ", step, " : ", mlir_type(type), " {"});
    return counter;
  }

  std::string constant(Type type, std::int64_t bits) {
    const std::string number = mlir_literal(type.element, bits);
    if (type.lanes > 1) return value({"arith.constant dense<", number, "> : ", mlir_type(type)});
    if (type.element.is_bool()) return value({"arith.constant ", number});
    return value({"arith.constant ", number, " : ", mlir_type(type)});
  }

  std::string lane_index(Type type) {
    if (type.lanes == 1) return constant(type, 0);
    if (type.element.is_float()) return convert(lane_index({int32, type.lanes}), {int32, type.lanes}, type);
    std::vector<std::int64_t> lanes(type.lanes);
    std::iota(lanes.begin(), lanes.end(), 0);
    return value({"arith.constant dense<", mlir_list(type.element, lanes), "> : ", mlir_type(type)});
  }

  std::string arithmetic(const Instruction& instruction) {
    const Type type = operand_type(instruction, 0);
    return value({mlir_operation(instruction.opcode, type.element), " ", operand_list(instruction), " : ",
                  mlir_type(type)});
  }

  std::string byte_dot(const Instruction& instruction) {
    const auto bytes = [&](std::size_t position) {
      return value({"llvm.bitcast ", operand(instruction, position), " : vector<8xi32> to vector<32xi8>"});
    };
    return value({"llvm.call_intrinsic \"llvm.x86.avx2.pmadd.ub.sw\"(", bytes(0), ", ", bytes(1),
                  ") : (vector<32xi8>, vector<32xi8>) -> vector<16xi16>"});
  }

  std::string bf16_dot(const Instruction& instruction) {
    const auto halves = [&](std::size_t position) {
      return value({"llvm.bitcast ", operand(instruction, position), " : vector<16xi32> to vector<32xbf16>"});
    };
    return value({"llvm.call_intrinsic \"llvm.x86.avx512bf16.dpbf16ps.512\"(", operand(instruction, 0), ", ",
                  halves(1), ", ", halves(2),
                  ") : (vector<16xf32>, vector<32xbf16>, vector<32xbf16>) -> vector<16xf32>"});
  }

  /// Where kernel IR has an unspecified value LLVM has poison, which spreads even through `and` with zero.
  std::string freeze(std::string_view name, Type type) {
    return value({"llvm.freeze ", name, " : ", mlir_type(type)});
  }

  std::string shift(const Instruction& instruction) {
    const Instruction& count = kernel_.instructions[instruction.operands[1]];
    const bool is_in_range = count.opcode == Opcode::constant && count.immediate >= 0 &&
                             count.immediate < mlir_width(count.type.element);
    return is_in_range ? arithmetic(instruction) : freeze(arithmetic(instruction), instruction.type);
  }

  std::string convert(const std::string& name, Type from, Type to) {
    const std::string_view operation = mlir_conversion(from.element, to.element);
    if (operation.empty()) return name;
    const std::string result = value({operation, " ", name, " : ", mlir_type(from), " to ", mlir_type(to)});
    return from.element.is_float() && to.element.is_int() ? freeze(result, to) : result;
  }

  /// `index` is a value's name or a number.
  std::string address(std::string_view pointer, std::string_view index, DType element) {
    return value({"llvm.getelementptr ", pointer, "[", index, "] : (!llvm.ptr",
                  index.starts_with('%') ? ", i64" : "", ") -> !llvm.ptr, ", mlir_type({element})});
  }

  /// Stack memory. It is made at the function's start, where LLVM looks for what it can keep in registers.
  std::string allocate(Type type, std::int64_t count, int alignment) {
    if (allocations_.empty()) allocations_ = "    %one = arith.constant 1 : i32\n";
    const std::string contents =
        count == 1 ? mlir_type(type)
                   : concatenate({"!llvm.array<", std::to_string(count), " x ", mlir_type(type), ">"});
    std::string name = new_name();
    allocations_ += concatenate({"    ", name, " = llvm.alloca %one x ", contents,
                                 " {alignment = ", std::to_string(alignment), "} : (i32) -> !llvm.ptr\n"});
    return name;
  }

  std::string table(Id id) {
    const Instruction& instruction = kernel_.instructions[id];
    const auto& list = kernel_.lists[instruction.immediate];
    const std::string name = concatenate({"@", symbol_, ".table", std::to_string(id)});
    const std::string size = std::to_string(list.size());
    const std::string element = mlir_type({instruction.type.element});
    globals_ += concatenate({"  llvm.mlir.global private constant ", name, "(dense<",
                             mlir_list(instruction.type.element, list), "> : tensor<", size, "x", element,
                             ">) : !llvm.array<", size, " x ", element, ">\n"});
    return value({"llvm.mlir.addressof ", name, " : !llvm.ptr"});
  }

  static std::string alignment(Type type, std::string_view suffix = "") {
    return concatenate({" {alignment = ", std::to_string(type.element.size_in_bytes()), suffix, "} : "});
  }

  std::string load(std::string_view pointer, Type type) {
    return value({"llvm.load ", pointer, alignment(type), "!llvm.ptr -> ", mlir_type(type)});
  }

  void store(std::string_view pointer, Type type, std::string_view name) {
    line({"llvm.store ", name, ", ", pointer, alignment(type), mlir_type(type), ", !llvm.ptr"});
  }

  /// Most processors cannot mask 8- and 16-bit lanes. LLVM would give each lane a branch of its own, which is
  /// slow to compile, so these go through the stack in a loop.
  static bool can_mask(Type type) { return type.element.size_in_bytes() >= 4; }

  std::string load_some(std::string_view pointer, Type type, std::string_view count) {
    const std::string zeros = constant(type, 0);
    if (can_mask(type)) {
      return value({"llvm.intr.masked.load ", pointer, ", ", mask(type, count), ", ", zeros,
                    alignment(type, " : i32"), "(!llvm.ptr, ", mlir_type({bool_, type.lanes}), ", ",
                    mlir_type(type), ") -> ", mlir_type(type)});
    }
    const std::string lanes = allocate(type, 1, type.element.size_in_bytes());
    store(lanes, type, zeros);
    copy_some(pointer, lanes, type, count);
    return load(lanes, type);
  }

  void store_some(std::string_view pointer, Type type, std::string_view name, std::string_view count) {
    if (can_mask(type)) {
      return line({"llvm.intr.masked.store ", name, ", ", pointer, ", ", mask(type, count),
                   alignment(type, " : i32"), mlir_type(type), ", ", mlir_type({bool_, type.lanes}),
                   " into !llvm.ptr"});
    }
    const std::string lanes = allocate(type, 1, type.element.size_in_bytes());
    store(lanes, type, name);
    copy_some(lanes, pointer, type, count);
  }

  std::string at_most(std::string_view count, int lanes) {
    return value({"arith.minsi ", count, ", ", constant(index_type, lanes), " : i64"});
  }

  /// Which lanes of `type` come before `count`. The comparison is as wide as the data, as mask registers are.
  std::string mask(Type type, std::string_view count) {
    const Type lanes{type.element.size_in_bytes() == 8 ? int64 : int32, type.lanes};
    const std::string bounded = at_most(count, type.lanes);
    const std::string clamped = value({"arith.maxsi ", bounded, ", ", constant(index_type, 0), " : i64"});
    const std::string limit =
        value({"vector.splat ", convert(clamped, index_type, {lanes.element}), " : ", mlir_type(lanes)});
    return value({"arith.cmpi slt, ", lane_index(lanes), ", ", limit, " : ", mlir_type(lanes)});
  }

  void copy_some(std::string_view from, std::string_view to, Type type, std::string_view count) {
    const std::string end = at_most(count, type.lanes);
    const std::string begin = constant(index_type, 0);
    const std::string lane = open_loop(begin, end, constant(index_type, 1), index_type);
    indent_ += 2;
    const std::string element = load(address(from, lane, type.element), {type.element});
    store(address(to, lane, type.element), {type.element}, element);
    indent_ -= 2;
    line({"}"});
  }

  const Kernel& kernel_;
  std::string_view symbol_;
  std::span<const std::string> routine_symbols_;
  std::vector<std::string> names_;
  int name_count_ = 0;
  std::size_t indent_ = 2;
  std::string globals_, allocations_, body_;
};

}  // namespace

std::string mlir_function(const Kernel& kernel, std::string_view symbol,
                          std::span<const std::string> routine_symbols) {
  return FunctionPrinter(kernel, symbol, routine_symbols).print();
}

std::string mlir_signature(const Kernel& routine) {
  std::string result = "(";
  for (const kernel::Parameter& parameter : routine.parameters) result += mlir_type(parameter.type) + ", ";
  return result + "i64, !llvm.ptr)";
}

}  // namespace frit::shader
