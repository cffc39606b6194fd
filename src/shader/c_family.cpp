#include "shader/c_family.hpp"

#include <algorithm>

#include "frit/detail/message.hpp"

namespace frit::shader {

using detail::text;
using kernel::Id;
using kernel::Instruction;
using kernel::Opcode;

std::string parameter_name(const kernel::Parameter& parameter) {
  constexpr std::array kinds = {"buffer", "scalar", "size"};
  return text(kinds[static_cast<std::size_t>(parameter.kind)], parameter.index);
}

std::vector<Id> parameter_instructions(const kernel::Kernel& kernel) {
  std::vector<Id> ids(kernel.parameters.size());
  for (Id id = 0; id < std::ssize(kernel.instructions); ++id) {
    if (kernel.instructions[id].opcode == Opcode::parameter) ids[kernel.instructions[id].immediate] = id;
  }
  return ids;
}

std::string_view AddressSpaces::of(const Printer& printer, Id pointer) const {
  const Instruction& it = printer.instruction(pointer);
  switch (it.opcode) {
    case Opcode::parameter: return buffer;
    case Opcode::shared: return shared;
    case Opcode::scratch:
    case Opcode::array: return array;
    case Opcode::table: return table;
    default: return of(printer, it.operands[it.opcode == Opcode::select ? 1 : 0]);
  }
}

std::string access_address(const Printer& printer, const Instruction& access) {
  return text(printer.scalar(access.operands[0]), " + ", printer.scalar(access.operands[1]));
}

std::string table_initializer(const Printer& printer, const Instruction& table) {
  Lanes elements;
  for (const std::int64_t bits : printer.kernel().lists[table.immediate]) {
    elements.push_back(printer.constant(table.type.element, bits));
  }
  return text('{', join(elements), '}');
}

void print_atomic_call(Printer& printer, Id id, std::string_view function) {
  const Instruction& it = printer.instruction(id);
  const std::string call =
      text(function, '(', access_address(printer, it), ", ", printer.scalar(it.operands[2]), ')');
  printer.bind(id, {printer.define(it.type.element, call)});
}

void declare_arrays(Printer& printer, const AddressSpaces& spaces) {
  for (Id id = 0; id < std::ssize(printer.kernel().instructions); ++id) {
    const Instruction& it = printer.instruction(id);
    if (it.opcode != Opcode::shared && it.opcode != Opcode::array && it.opcode != Opcode::table) continue;
    printer.bind(id, {printer.new_name()});
    const std::string head =
        text("  ", spaces.of(printer, id), printer.type(it.type.element), ' ', printer.scalar(id));
    if (it.opcode != Opcode::table) {
      printer.line(text(head, '[', it.immediate, "] __attribute__((aligned(", kernel::widest_access, ")));"));
      continue;
    }
    printer.line(text(head, "[] = ", table_initializer(printer, it), ';'));
  }
}

bool print_derived_pointer(Printer& printer, Id id, const AddressSpaces& spaces) {
  const Instruction& it = printer.instruction(id);
  if (!it.type.pointer) return false;
  const auto operand = [&](int position) { return printer.scalar(it.operands[position]); };
  const std::string type = text(spaces.of(printer, id), printer.type(it.type.element), '*');
  std::string value;
  switch (it.opcode) {
    case Opcode::shared:
    case Opcode::array:
    case Opcode::table: return true;
    case Opcode::advance: value = text(operand(0), " + ", operand(1)); break;
    case Opcode::bitcast: value = text('(', type, ')', operand(0)); break;
    case Opcode::select: value = text(operand(0), " ? ", operand(1), " : ", operand(2)); break;
    case Opcode::variable:
    case Opcode::read: value = operand(0); break;
    default: return false;
  }
  printer.bind(id, {printer.new_name()});
  printer.line(
      text(type, it.opcode == Opcode::variable ? " " : " const ", printer.scalar(id), " = ", value, ';'));
  return true;
}

// Small elements move as whole words, which the compiler never splits.
bool print_packed_access(Printer& printer, Id id, const AddressSpaces& spaces) {
  const Instruction& it = printer.instruction(id);
  const bool is_load = it.opcode == Opcode::load;
  if ((!is_load && it.opcode != Opcode::store) || it.immediate == 0 || it.type.lanes == 1) return false;
  const DType dtype = it.type.element;
  const int bytes = it.type.lanes * dtype.size_in_bytes();
  const DType word = dtype.size_in_bytes() >= 4 ? dtype : bytes >= 4 ? uint32 : uint16;
  const int pack_bytes = std::min(bytes, kernel::widest_access);
  const std::size_t count = pack_bytes / word.size_in_bytes();
  const std::string pack = text("Pack<", printer.type(word), ", ", count, '>');
  Lanes words = is_load ? Lanes() : printer.regroup(printer.lanes(it.operands[2]), dtype, word);
  for (int i = 0; i < bytes / pack_bytes; ++i) {
    const std::string place = text("((", spaces.of(printer, it.operands[0]), pack, "*)(",
                                   access_address(printer, it), "))[", i, ']');
    if (!is_load) {
      printer.line(text(place, " = ", pack, "{{", join(std::span(words).subspan(i * count, count)), "}};"));
      continue;
    }
    const std::string name = printer.new_name();
    printer.line(text("const ", pack, ' ', name, " = ", place, ';'));
    for (std::size_t lane = 0; lane < count; ++lane) words.push_back(text(name, ".lane[", lane, ']'));
  }
  if (is_load) printer.bind(id, printer.regroup(words, word, dtype));
  return true;
}

int define_words(Printer& printer, std::string_view name, bool with_offsets) {
  int count = 0;
  for (const kernel::Parameter& parameter : printer.kernel().parameters) {
    if (parameter.type.pointer && !with_offsets) continue;
    if (count++ == 0) printer.line("typedef struct {");
    const DType dtype = parameter.type.pointer ? int64 : parameter.type.element;
    printer.line(text("  ", printer.type(dtype), ' ', parameter_name(parameter),
                      dtype.size_in_bytes() < 8 ? " __attribute__((aligned(8)));" : ";"));
  }
  if (count > 0) printer.line(text("} ", name, ';'));
  return count;
}

}  // namespace frit::shader
