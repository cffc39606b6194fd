#include "shader/glsl.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <optional>
#include <set>

#include "frit/detail/message.hpp"
#include "kernel/emulation.hpp"
#include "kernel/exact_division.hpp"
#include "kernel/relaxed.hpp"
#include "shader/c_like.hpp"

namespace frit::shader {
namespace {

using detail::text;
using kernel::Id;
using kernel::Instruction;
using kernel::Kernel;
using kernel::Opcode;

// An extension asks nothing of the device until a kernel uses it. `zero` is one that no compiler can see:
// Mesa's llvmpipe takes a product or quotient with a constant 0 to be 0, even in precise code.
constexpr std::string_view prelude = R"(#version 460
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_8bit_storage : require
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_KHR_shader_subgroup_shuffle : require
#define i8 int8_t
#define i16 int16_t
#define i32 int
#define i64 int64_t
#define u8 uint8_t
#define u16 uint16_t
#define u32 uint
#define u64 uint64_t
#define f16 float16_t
#define f32 float
#define f64 double
#define zero(T) T(gl_WorkGroupID.z)
mediump f32 relax(mediump f32 a) { return a; }
f64 nearest(f64 a) {
  const f64 whole = 4503599627370496.0LF;
  precise f64 rounded = abs(a) < whole ? abs(a) + whole - whole : abs(a);
  return uint64BitsToDouble(doubleBitsToUint64(rounded) | doubleBitsToUint64(a) & 1UL << 63);
}
)";

constexpr auto all_types = std::to_array<TypeName>({
    {int64, "i64", "$0L"},
    {bool_, "bool", "$0"},
    {int8, "i8", "i8($0)"},
    {int16, "i16", "i16($0)"},
    {int32, "i32", "$0"},
    {uint8, "u8", "u8($0)"},
    {uint16, "u16", "u16($0)"},
    {uint32, "u32", "$0U"},
    {uint64, "u64", "$0UL"},
    {float16, "f16", "f16($0)"},
    {float32, "f32", "$0"},
    {float64, "f64", "$0LF"},
});

// Once wide integers are emulated, an i64 is only ever an index.
constexpr auto narrow_types = [] {
  auto types = all_types;
  types.front() = {int64, "i32", "$0"};
  return types;
}();

bool is_signed(DType dtype) { return dtype.is_signed_int(); }
bool is_word(DType dtype) { return dtype.is_int() && dtype.size_in_bytes() >= 4; }
bool is_i32(DType dtype) { return dtype == int32; }
bool is_wide(DType dtype) { return dtype.is_int() && dtype.size_in_bytes() == 8; }

constexpr auto spellings = std::to_array<Spelling>({
    {Opcode::task_index, "$T(gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x)"},
    {Opcode::thread_index, "i32(gl_LocalInvocationID.x)"},
    {Opcode::barrier, "barrier()"},
    {Opcode::add, "$0 + $1", is_word},
    {Opcode::subtract, "$0 - $1", is_word},
    {Opcode::multiply, "$0 * $1", is_word},
    {Opcode::remainder, "$0 - $0 / $1 * $1", is_signed},  // % is undefined for negative numbers.
    {Opcode::shift_left, "$0 << $1"},
    {Opcode::shift_right, "$0 >> $1"},
    {Opcode::abs, "abs($0)"},
    // llvmpipe's own two are wrong for doubles of 2^24 and more.
    {Opcode::trunc, "$0 < 0.0LF ? ceil($0) : floor($0)", is_f64},
    {Opcode::round, "nearest($0)", is_f64},
    {Opcode::round, "roundEven($0)"},
    {Opcode::bit_and, "$0 && $1", is_bool},
    {Opcode::bit_or, "$0 || $1", is_bool},
    {Opcode::bit_xor, "$0 != $1", is_bool},
    {Opcode::less, "!$0 && $1", nullptr, is_bool},
    {Opcode::less_equal, "!$0 || $1", nullptr, is_bool},
    {Opcode::convert, "$T($0 ? 1 : 0)", nullptr, is_bool},
    // Mesa 22.3 never finds a plain i64($0) less than the constant 0.
    {Opcode::convert, "$T(i64(u32($0) ^ 0x80000000U) - 0x80000000L)", is_wide, is_i32},
    {Opcode::bitcast, "uint16BitsToFloat16(u16($0))", is_f16},
    {Opcode::bitcast, "uintBitsToFloat(u32($0))", is_f32},
    {Opcode::bitcast, "uint64BitsToDouble(u64($0))", is_f64},
    {Opcode::bitcast, "$T(float16BitsToUint16($0))", nullptr, is_f16},
    {Opcode::bitcast, "$T(floatBitsToUint($0))", nullptr, is_f32},
    {Opcode::bitcast, "$T(doubleBitsToUint64($0))", nullptr, is_f64},
    {Opcode::load, "$0[i32($1)]"},
    {Opcode::store, "$0[i32($1)] = $2"},
});

// In the order of `kernel::Atomic`.
constexpr std::array atomic_names = {"Add", "Min", "Max", "And", "Or", "Xor", "Exchange"};

bool has(const Kernel& kernel, Opcode opcode) {
  return std::ranges::find(kernel.instructions, opcode, &Instruction::opcode) != kernel.instructions.end();
}

/// An aligned vector in a buffer moves through another view of the same binding, as a few vectors of words.
struct Pack {
  /// None if `access` moves an element at a time.
  static std::optional<Pack> of(const Kernel& kernel, const Instruction& access) {
    if (access.opcode != Opcode::load && access.opcode != Opcode::store) return {};
    const DType dtype = access.type.element;
    const int bytes = access.type.lanes * dtype.size_in_bytes();
    if (access.immediate == 0 || access.type.lanes == 1 || bytes < 4 ||
        !std::has_single_bit(unsigned(bytes)) ||
        kernel.instructions[access.operands[0]].opcode != Opcode::parameter) {
      return {};
    }
    const DType word = dtype.size_in_bytes() >= 4 ? dtype : uint32;
    return Pack{word, std::min(bytes, kernel::widest_access) / word.size_in_bytes()};
  }

  std::string type(const Printer& printer) const {
    return words == 1 ? printer.type(word) : text(printer.type(word), "vec", words);
  }

  DType word;
  int words;
};

// Whether threads may pass values to each other through an array, if it is a buffer.
bool may_pass_values(const Kernel& kernel, const ArrayUse& use) {
  return use.is_read && use.is_written && has(kernel, Opcode::barrier);
}

bool passes_values_through_buffers(const Kernel& kernel) {
  const std::vector<ArrayUse> uses = find_array_uses(kernel);
  for (std::size_t id = 0; id < uses.size(); ++id) {
    if (kernel.instructions[id].opcode == Opcode::parameter && may_pass_values(kernel, uses[id])) return true;
  }
  return false;
}

void declare_buffer(Printer& printer, Id id, const ArrayUse& use) {
  const Kernel& kernel = printer.kernel();
  const int number = kernel.parameters[printer.instruction(id).immediate].index;
  const std::string name = text("buffer", number);
  const char* qualifier = !use.is_written ? "readonly " : may_pass_values(kernel, use) ? "coherent " : "";
  std::set<std::pair<std::string, std::string>> views;
  for (const Instruction& access : kernel.instructions) {
    if (access.operands.empty() || access.operands[0] != id) continue;
    const std::optional<Pack> pack = Pack::of(kernel, access);
    const std::string type = pack ? pack->type(printer) : printer.type(access.type.element);
    views.emplace(type, pack ? text(name, '_', type) : name);
  }
  for (const auto& [type, view] : views) {
    printer.line(text("layout(std430, binding = ", number + 1, ") ", qualifier, "buffer ", view, "_block { ",
                      type, ' ', view, "[]; };"));
  }
  printer.bind(id, {name});
}

// The compiler keeps every float constant as a double, so an f32 needs the digits of one.
std::string constant(const Printer& printer, DType dtype, std::int64_t bits) {
  if (dtype.is_float() && bits == 0) return text("zero(", printer.type(dtype), ')');
  const float number = std::bit_cast<float>(static_cast<std::uint32_t>(bits));
  if (dtype != float32 || !std::isnormal(number)) return printer.constant(dtype, bits);
  std::string digits = printer.constant(float64, std::bit_cast<std::int64_t>(double{number}));
  return digits.erase(digits.find("LF"), 2);
}

void declare_array(Printer& printer, Id id) {
  const Instruction& it = printer.instruction(id);
  const std::string type = printer.type(it.type.element);
  printer.bind(id, {printer.new_name()});
  if (it.opcode != Opcode::table) {
    return printer.line(text(it.opcode == Opcode::shared ? "shared " : "", type, ' ', printer.scalar(id), '[',
                             it.immediate, "];"));
  }
  Lanes elements;
  for (const std::int64_t bits : printer.kernel().lists[it.immediate]) {
    elements.push_back(constant(printer, it.type.element, bits));
  }
  printer.line(text(type, ' ', printer.scalar(id), "[] = {", join(elements), "};"));
}

void open(Printer& printer, std::string_view symbol) {
  const Kernel& kernel = printer.kernel();
  const std::vector<ArrayUse> uses = find_array_uses(kernel);
  printer.line(text("// ", symbol));
  printer.line(text("layout(local_size_x = ", kernel.workgroup_size, ") in;"));
  int words = 1;
  for (Id id = 0; id < std::ssize(kernel.instructions); ++id) {
    const Instruction& it = printer.instruction(id);
    if (it.opcode == Opcode::shared || it.opcode == Opcode::table) declare_array(printer, id);
    if (it.opcode != Opcode::parameter) continue;
    const kernel::Parameter& parameter = kernel.parameters[it.immediate];
    if (it.type.pointer) {
      declare_buffer(printer, id, uses[id]);
    } else {
      words = std::max(words, parameter.index + 1);
      printer.bind(id, {text("arguments[", parameter.index / 4, "].", "xyzw"[parameter.index % 4])});
    }
  }
  printer.line(text("layout(std140, binding = 0) uniform arguments_block { uvec4 arguments[", (words + 3) / 4,
                    "]; };"));
  printer.line("void main() {");
}

void print_packed_access(Printer& printer, Id id, const Pack& pack) {
  const Instruction& it = printer.instruction(id);
  const DType dtype = it.type.element;
  const int lanes = pack.words * pack.word.size_in_bytes() / dtype.size_in_bytes();
  const std::string type = pack.type(printer);
  const bool is_load = it.opcode == Opcode::load;
  Lanes words = is_load ? Lanes() : printer.regroup(printer.lanes(it.operands[2]), dtype, pack.word);
  for (int i = 0; i < it.type.lanes / lanes; ++i) {
    const std::string place =
        text(printer.scalar(it.operands[0]), '_', type, "[u32(", printer.scalar(it.operands[1]), ") / ",
             lanes, i > 0 ? text(" + ", i) : "", ']');
    if (!is_load) {
      const auto stored = std::span(words).subspan(std::size_t(i) * pack.words, pack.words);
      printer.line(text(place, " = ", type, '(', join(stored), ");"));
      continue;
    }
    const std::string name = printer.new_name();
    printer.line(text(type, ' ', name, " = ", place, ';'));
    for (int word = 0; word < pack.words; ++word) words.push_back(text(name, '.', "xyzw"[word]));
  }
  if (is_load) printer.bind(id, printer.regroup(words, pack.word, dtype));
}

// Only 32-bit values are shuffled, since other sizes need a feature of their own.
void print_shuffle(Printer& printer, Id id) {
  const Instruction& it = printer.instruction(id);
  const DType dtype = it.type.element;
  const DType word = dtype.size_in_bytes() == 4 ? dtype : uint32;
  const bool is_split = dtype.size_in_bytes() == 8;
  const bool is_xor = it.opcode == Opcode::subgroup_xor;
  const std::string place = is_xor ? text(it.immediate) : printer.scalar(it.operands[1]);
  const Lanes& given = printer.lanes(it.operands[0]);
  Lanes lanes = is_split ? printer.regroup(given, dtype, word) : given;
  for (std::string& lane : lanes) {
    const std::string moved =
        text("subgroupShuffle", is_xor ? "Xor(" : "(", printer.type(word), '(', lane, "), u32(", place, "))");
    lane = is_split ? printer.define(word, moved)
                    : printer.define(dtype, text(printer.type(dtype), '(', moved, ')'));
  }
  printer.bind(id, is_split ? printer.regroup(lanes, word, dtype) : lanes);
}

// An operation has the precision of its operands. Its result is a plain f32 again.
bool print_relaxed(Printer& printer, Id id, std::string_view symbol) {
  const Instruction& it = printer.instruction(id);
  if (it.immediate != kernel::relaxed_precision) return false;
  Lanes results;
  for (int lane = 0; lane < it.type.lanes; ++lane) {
    results.push_back(
        printer.define(float32, text("relax(", printer.lanes(it.operands[0])[lane], ") ", symbol, " relax(",
                                     printer.lanes(it.operands[1])[lane], ')')));
  }
  printer.bind(id, std::move(results));
  return true;
}

// Whether a value is an i32 that was widened only because the IR's indices and counts are i64.
bool is_only_index(const Printer& printer, Id id) {
  const Instruction& it = printer.instruction(id);
  if (it.type.element != int64 || printer.instruction(it.operands[0]).type.element != int32) return false;
  if (printer.type(int64) == printer.type(int32)) return true;
  return std::ranges::all_of(printer.kernel().instructions, [&](const Instruction& user) {
    if (user.opcode == Opcode::load) return true;
    if (user.opcode == Opcode::store || user.opcode == Opcode::atomic) return user.operands[2] != id;
    return std::ranges::find(user.operands, id) == user.operands.end();
  });
}

// GLSL can only ask for a loop to be unrolled whole.
bool is_to_be_unrolled(const Printer& printer, const Instruction& loop) {
  const auto bound = [&](int position) { return printer.instruction(loop.operands[position]); };
  const auto is_known = [&](Id id) { return printer.instruction(id).opcode == Opcode::constant; };
  return loop.immediate > 0 && std::ranges::all_of(loop.operands, is_known) &&
         bound(1).immediate - bound(0).immediate <= loop.immediate * bound(2).immediate;
}

bool print_instruction(Printer& printer, Id id) {
  const Instruction& it = printer.instruction(id);
  const DType dtype = it.type.element;
  const auto operand = [&](int position) { return printer.scalar(it.operands[position]); };
  switch (it.opcode) {
    case Opcode::shared:
    case Opcode::table: return true;
    case Opcode::array: declare_array(printer, id); return true;
    case Opcode::constant:
      printer.bind(id, Lanes(it.type.lanes, constant(printer, dtype, it.immediate)));
      return true;
    case Opcode::convert:
      if (!is_only_index(printer, id)) return false;
      printer.bind(id, printer.lanes(it.operands[0]));
      return true;
    case Opcode::add: return print_relaxed(printer, id, "+");
    case Opcode::subtract: return print_relaxed(printer, id, "-");
    case Opcode::multiply: return print_relaxed(printer, id, "*");
    case Opcode::divide: return print_relaxed(printer, id, "/");
    case Opcode::subgroup_xor:
    case Opcode::subgroup_read: print_shuffle(printer, id); return true;
    case Opcode::atomic:
      printer.bind(id, {printer.define(dtype, text("atomic", atomic_names[it.immediate], '(', operand(0),
                                                   "[i32(", operand(1), ")], ", operand(2), ')'))});
      return true;
    case Opcode::thread_index:
      // Vulkan does not say which threads make a subgroup, so they are numbered by it.
      if (!uses_subgroups(printer.kernel())) return false;
      printer.bind(id,
                   {printer.define(dtype, "i32(gl_SubgroupID * gl_SubgroupSize + gl_SubgroupInvocationID)")});
      return true;
    case Opcode::barrier:
      if (passes_values_through_buffers(printer.kernel())) printer.line("groupMemoryBarrier();");
      return false;
    case Opcode::loop:
      if (is_to_be_unrolled(printer, it)) printer.line("[[unroll]]");
      return false;
    default: break;
  }
  const std::optional<Pack> pack = Pack::of(printer.kernel(), it);
  if (pack) print_packed_access(printer, id, *pack);
  return pack.has_value();
}

std::string print_shader(const Kernel& original, const Variant& variant, GlslDevice device) {
  Kernel kernel = bind_arrays(original, variant);
  if (!device.exact_division) kernel = kernel::round_divisions(kernel);
  if (!device.wide_integers) kernel = kernel::emulate_wide_integers(kernel);
  if (!device.small_integers) kernel = kernel::emulate_small_integers(kernel);
  // Nothing is `const`, or the compiler would fold chains of f32 operations in f64.
  const Dialect dialect{.name = "GLSL",
                        .types = device.wide_integers ? all_types : narrow_types,
                        .spellings = spellings,
                        .constant = "$0 $1 = $2;",
                        .float_qualifier = "precise ",
                        .open = open,
                        .instruction = print_instruction};
  return Printer(dialect, kernel).print(kernel.name);
}

}  // namespace

std::string print_glsl(const Kernel& kernel, const Variant& variant, GlslDevice device) {
  return text(prelude, '\n', print_shader(kernel, variant, device));
}

std::string print_glsl(std::span<const Kernel> kernels) {
  if (kernels.empty()) return text(prelude, "\nvoid main() {}\n");
  if (kernels.size() == 1) return print_glsl(kernels[0], {}, {});
  std::string result = text(prelude, "#ifndef KERNEL\n#define KERNEL 0\n#endif\n");
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    result += text("\n#if KERNEL == ", i, '\n', print_shader(kernels[i], {}, {}), "#endif\n");
  }
  return result;
}

bool uses_subgroups(const Kernel& kernel) {
  return has(kernel, Opcode::subgroup_xor) || has(kernel, Opcode::subgroup_read);
}

}  // namespace frit::shader
