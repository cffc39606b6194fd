#include "shader/mlir_spelling.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "frit/detail/message.hpp"

namespace frit::shader {
namespace {

using kernel::Opcode;

/// The operations that MLIR spells `NAME operands : type`, by the kind of their operands.
struct Spelling {
  Opcode opcode;
  std::string_view floating, signed_integer, unsigned_integer;
};
constexpr auto spellings = std::to_array<Spelling>({
    {Opcode::add, "arith.addf", "arith.addi", "arith.addi"},
    {Opcode::subtract, "arith.subf", "arith.subi", "arith.subi"},
    {Opcode::multiply, "arith.mulf", "arith.muli", "arith.muli"},
    {Opcode::divide, "arith.divf", "arith.divsi", "arith.divui"},
    {Opcode::remainder, "", "arith.remsi", "arith.remui"},
    {Opcode::fma, "math.fma"},
    {Opcode::negate, "arith.negf"},
    {Opcode::abs, "math.absf"},
    {Opcode::sqrt, "math.sqrt"},
    {Opcode::floor, "math.floor"},
    {Opcode::ceil, "math.ceil"},
    {Opcode::trunc, "math.trunc"},
    {Opcode::round, "math.roundeven"},
    {Opcode::bit_and, "", "arith.andi", "arith.andi"},
    {Opcode::bit_or, "", "arith.ori", "arith.ori"},
    {Opcode::bit_xor, "", "arith.xori", "arith.xori"},
    {Opcode::shift_left, "", "arith.shli", "arith.shli"},
    {Opcode::shift_right, "", "arith.shrsi", "arith.shrui"},
    {Opcode::equal, "arith.cmpf oeq,", "arith.cmpi eq,", "arith.cmpi eq,"},
    {Opcode::not_equal, "arith.cmpf une,", "arith.cmpi ne,", "arith.cmpi ne,"},
    {Opcode::less, "arith.cmpf olt,", "arith.cmpi slt,", "arith.cmpi ult,"},
    {Opcode::less_equal, "arith.cmpf ole,", "arith.cmpi sle,", "arith.cmpi ule,"},
});

}  // namespace

std::string_view mlir_operation(Opcode opcode, DType dtype) {
  const auto* row = std::ranges::find(spellings, opcode, &Spelling::opcode);
  if (row == spellings.end())
    detail::fail(ErrorKind::internal, "mlir: cannot print `", facts(opcode).name, '`');
  return dtype.is_float()        ? row->floating
         : dtype.is_signed_int() ? row->signed_integer
                                 : row->unsigned_integer;
}

std::string_view mlir_atomic(const kernel::Instruction& atomic) {
  // In the order of `kernel::Atomic`.
  constexpr std::array for_signed = {"add", "min", "max", "_and", "_or", "_xor", "xchg"};
  constexpr std::array for_unsigned = {"add", "umin", "umax", "_and", "_or", "_xor", "xchg"};
  return (atomic.type.element.is_signed_int() ? for_signed : for_unsigned)[atomic.immediate];
}

int mlir_width(DType dtype) { return dtype.is_bool() ? 1 : dtype.size_in_bits(); }

std::string_view mlir_conversion(DType from, DType to) {
  if (from.is_float() != to.is_float()) {
    if (to.is_float()) return from.is_signed_int() ? "arith.sitofp" : "arith.uitofp";
    return to.is_signed_int() ? "arith.fptosi" : "arith.fptoui";
  }
  if (mlir_width(to) == mlir_width(from)) return {};
  if (mlir_width(to) < mlir_width(from)) return to.is_float() ? "arith.truncf" : "arith.trunci";
  return to.is_float() ? "arith.extf" : from.is_signed_int() ? "arith.extsi" : "arith.extui";
}

std::string concatenate(std::initializer_list<std::string_view> parts) {
  std::string result;
  for (const std::string_view part : parts) result += part;
  return result;
}

std::string mlir_type(kernel::Type type) {
  if (type.pointer) return "!llvm.ptr";
  const std::string element =
      (type.element.is_float() ? 'f' : 'i') + std::to_string(mlir_width(type.element));
  return type.lanes == 1 ? element : concatenate({"vector<", std::to_string(type.lanes), "x", element, ">"});
}

std::string mlir_literal(DType dtype, std::int64_t bits) {
  if (dtype.is_bool()) return bits != 0 ? "true" : "false";
  const int spare = 64 - mlir_width(dtype);
  if (dtype.is_int()) return std::to_string(bits << spare >> spare);
  std::array<char, 16> digits{};
  char* end =
      std::to_chars(digits.begin(), digits.end(), static_cast<std::uint64_t>(bits) << spare >> spare, 16).ptr;
  return concatenate({"0x", {digits.data(), end}});
}

std::string mlir_list(DType dtype, std::span<const std::int64_t> list) {
  std::string result;
  for (const std::int64_t bits : list)
    result += concatenate({result.empty() ? "[" : ", ", mlir_literal(dtype, bits)});
  return result + ']';
}

}  // namespace frit::shader
