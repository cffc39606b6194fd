#include <bit>
#include <charconv>

#include "frit/detail/message.hpp"
#include "kernel/ir.hpp"
#include "kernel/matrix.hpp"

namespace frit::kernel {
namespace {

using detail::text;

/// The shortest text that reads back as the same float; a NaN shows its bits.
template <class Float, class Bits>
std::string float_text(Bits bits) {
  const auto number = std::bit_cast<Float>(bits);
  std::array<char, 32> digits{};
  if (number != number) {  // NOLINT(misc-redundant-expression): the test for NaN
    return text("nan(0x",
                std::string(digits.begin(), std::to_chars(digits.begin(), digits.end(), bits, 16).ptr), ')');
  }
  return {digits.begin(), std::to_chars(digits.begin(), digits.end(), number).ptr};
}

std::string constant_text(DType dtype, std::int64_t bits) {
  if (dtype == float32) return float_text<float>(static_cast<std::uint32_t>(bits));
  if (dtype == float64) return float_text<double>(static_cast<std::uint64_t>(bits));
  if (dtype.is_bool()) return bits != 0 ? "true" : "false";
  return dtype.is_signed_int() ? text(integer_value(dtype, bits)) : text(static_cast<std::uint64_t>(bits));
}

std::string parameter_text(const Parameter& parameter) {
  constexpr std::array kinds = {"buffer ", "scalar ", "size "};
  return text(kinds[static_cast<std::size_t>(parameter.kind)], parameter.index);
}

std::string list_text(const std::vector<std::int64_t>& list, DType dtype) {
  std::string result = "[";
  for (const std::int64_t bits : list)
    result += text(result.size() > 1 ? ", " : "", constant_text(dtype, bits));
  return result + ']';
}

/// What the immediate stands for, or nothing. The verifier prints broken instructions, so none is trusted.
std::string immediate_text(const Kernel& kernel, const Instruction& instruction) {
  const auto at = static_cast<std::size_t>(instruction.immediate);
  const DType dtype = instruction.type.element;
  switch (instruction.opcode) {
    case Opcode::constant: return constant_text(dtype, instruction.immediate);
    case Opcode::extract:
    case Opcode::insert:
    case Opcode::await_copies:
    case Opcode::load_fragments:
    case Opcode::describe_tile:
    case Opcode::await_products:
    case Opcode::shared:
    case Opcode::subgroup_xor:
    case Opcode::array: return text(instruction.immediate);
    case Opcode::load:
    case Opcode::store: return instruction.immediate != 0 ? "aligned" : "";
    case Opcode::loop: return instruction.immediate != 0 ? text("unroll ", instruction.immediate) : "";
    case Opcode::multiply_fragments:
    case Opcode::multiply_tiles: return to_string(MatrixProduct::of(instruction));
    case Opcode::pack_halves: return text(MatrixProduct::of(instruction).element);
    case Opcode::parameter:
      return at < kernel.parameters.size() ? parameter_text(kernel.parameters[at]) : "?";
    case Opcode::shuffle: return at < kernel.lists.size() ? list_text(kernel.lists[at], int64) : "?";
    case Opcode::table: return at < kernel.lists.size() ? list_text(kernel.lists[at], dtype) : "?";
    case Opcode::call: return at < kernel.routines.size() ? text('@', kernel.routines[at]->name) : "?";
    default: return {};
  }
}

void append_block(std::string& result, const Kernel& kernel, int block, const std::string& indent) {
  const std::string inner = indent + "  ";
  result += " {\n";
  for (const Id id : kernel.blocks[block]) {
    const auto [body, otherwise] = kernel.instructions[id].blocks;
    result += inner;
    result += to_string(kernel, id);
    if (body >= 0) append_block(result, kernel, body, inner);
    if (otherwise >= 0 && !kernel.blocks[otherwise].empty()) {
      result += " else";
      append_block(result, kernel, otherwise, inner);
    }
    result += '\n';
  }
  result += indent;
  result += '}';
}

}  // namespace

std::string to_string(const Type& type) {
  return text(type.pointer ? "*" : "", type.element, type.lanes == 1 ? "" : text('x', type.lanes));
}

std::string to_string(const Kernel& kernel, Id id) {
  const Instruction& instruction = kernel.instructions[id];
  std::string line = facts(instruction.opcode).has_value ? text('%', id, ": ", instruction.type, " = ") : "";
  line += facts(instruction.opcode).name;
  const char* separator = " ";
  for (const Id operand : instruction.operands) {
    line += text(separator, '%', operand);
    separator = ", ";
  }
  if (const std::string immediate = immediate_text(kernel, instruction); !immediate.empty()) {
    line += text(separator, immediate);
  }
  return line;
}

std::string to_string(const Kernel& kernel) {
  std::string result = text(kernel.is_routine ? "routine " : "kernel ", kernel.name);
  if (kernel.workgroup_size > 0) result += text(" on ", kernel.workgroup_size, " threads");
  append_block(result, kernel, 0, "");
  return result + '\n';
}

}  // namespace frit::kernel
