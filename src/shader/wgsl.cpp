#include "shader/wgsl.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "dtype/sizes.hpp"
#include "frit/detail/message.hpp"
#include "kernel/emulation.hpp"
#include "kernel/exact_division.hpp"

namespace frit::shader {
namespace {

using detail::text;
using kernel::Id;
using kernel::Instruction;
using kernel::Kernel;
using kernel::Opcode;

// After emulation an i64 is only ever an index.
constexpr auto types = std::to_array<TypeName>({
    {bool_, "bool", "$0"},
    {int32, "i32", "$0i"},
    {int64, "i32", "$0i"},
    {uint32, "u32", "$0u"},
    {float32, "f32", "$0f"},
});

bool is_float(DType dtype) { return dtype.is_float(); }

// WGSL lets a compiler contract and reassociate floats, and has no way to forbid it. So each result passes
// through an integer operation with `zero`, whose value the compiler cannot know. So does what is
// subtracted, or x - x would be 0 even for NaN.
constexpr auto spellings = std::to_array<Spelling>({
    {Opcode::task_index, "i32(group.y * groups.x + group.x)"},
    {Opcode::thread_index, "i32(thread & 1023u)"},  // Known not to be negative, it divides by shifts.
    {Opcode::add, "bitcast<f32>(bitcast<u32>($0 + $1) | zero)", is_float},
    {Opcode::subtract, "bitcast<f32>(bitcast<u32>($0 - bitcast<f32>(bitcast<u32>($1) | zero)) | zero)",
     is_float},
    {Opcode::negate, "bitcast<f32>(bitcast<u32>($0) ^ (zero | 0x80000000u))"},
    {Opcode::multiply, "bitcast<f32>(bitcast<u32>($0 * $1) | zero)", is_float},
    {Opcode::divide, "bitcast<f32>(bitcast<u32>($0 / $1) | zero)", is_float},
    {Opcode::fma, "bitcast<f32>(bitcast<u32>(fma($0, $1, $2)) | zero)"},
    {Opcode::sqrt, "bitcast<f32>(bitcast<u32>(sqrt($0)) | zero)"},
    {Opcode::add, "$0 + $1"},
    {Opcode::subtract, "$0 - $1"},
    {Opcode::multiply, "$0 * $1"},
    {Opcode::shift_left, "$0 << u32($1)"},
    {Opcode::shift_right, "$0 >> u32($1)"},
    {Opcode::abs, "abs($0)"},
    {Opcode::round, "round($0)"},
    {Opcode::bit_xor, "$0 != $1", is_bool},
    {Opcode::not_equal, "!($0 == $1)", nullptr, is_float},  // wgpu makes `!=` false for NaN.
    {Opcode::less, "!$0 & $1", nullptr, is_bool},
    {Opcode::less_equal, "!$0 | $1", nullptr, is_bool},
    {Opcode::select, "select($2, $1, $0)"},
    {Opcode::bitcast, "bitcast<$T>($0)"},
});

constexpr auto atomic_names = std::to_array<std::string_view>(
    {"atomicAdd", "atomicMin", "atomicMax", "atomicAnd", "atomicOr", "atomicXor", "atomicExchange"});

/// How many elements an access may move at once.
int width_of(const Instruction& access) {
  const int lanes = access.type.lanes;
  return access.immediate == 0 ? 1 : lanes % 4 == 0 ? 4 : lanes % 2 == 0 ? 2 : 1;
}

/// How one array is declared. Its value in the printer is its name, its width, and a mark if it is atomic.
struct Array {
  std::string name;
  int width = 1;  ///< Above 1, it is an array of vectors.
  bool is_atomic = false;

  static Array of(const Lanes& value) { return {value[0], std::stoi(value[1]), !value[2].empty()}; }
  Lanes value() const { return {name, std::to_string(width), is_atomic ? "atomic" : ""}; }

  std::string element(const std::string& type) const {
    return is_atomic ? text("atomic<", type, '>') : width > 1 ? text("vec", width, '<', type, '>') : type;
  }

  /// The vector, or else the element, that holds `index`.
  std::string at(const std::string& index) const {
    if (width == 1) return text(name, '[', index, ']');
    return text(name, "[(", index, ") >> ", std::countr_zero(static_cast<unsigned>(width)), "u]");
  }
};

// Writing one component of a vector may write them all, so no store may be narrower than its array's vectors.
Array lay_out(const Kernel& kernel, Id id, std::string name) {
  int widest = 1;
  int narrowest_store = 4;
  for (const Instruction& access : kernel.instructions) {
    if (access.operands.empty() || access.operands[0] != id) continue;
    if (access.opcode == Opcode::atomic) return {std::move(name), 1, true};
    widest = std::max(widest, width_of(access));
    if (access.opcode == Opcode::store) narrowest_store = std::min(narrowest_store, width_of(access));
  }
  return {std::move(name), std::min(widest, narrowest_store)};
}

std::string sized_type(const Printer& printer, const Instruction& it, const Array& array) {
  return text("array<", array.element(printer.type(it.type.element)), ", ",
              ceil_divide(it.immediate, array.width), '>');
}

// A table holds bits, since no constant may be infinite or NaN.
void declare_table(Printer& printer, Id id, const std::string& name) {
  Lanes elements;
  for (const std::int64_t bits : printer.kernel().lists[printer.instruction(id).immediate]) {
    elements.push_back(printer.constant(uint32, bits & 0xFFFF'FFFF));
  }
  printer.line(text("var<private> ", name, " = array<u32, ", elements.size(), ">(", join(elements), ");"));
  printer.bind(id, Array{name}.value());
}

void open(Printer& printer, std::string_view name) {
  const Kernel& kernel = printer.kernel();
  const std::string symbol = function_name(name);
  const std::vector<ArrayUse> uses = find_array_uses(kernel);
  int last_word = 0;
  for (Id id = 0; id < std::ssize(kernel.instructions); ++id) {
    const Instruction& it = printer.instruction(id);
    if (it.opcode == Opcode::table) declare_table(printer, id, text(symbol, "_table", id));
    if (it.opcode == Opcode::shared) {
      const Array array = lay_out(kernel, id, text(symbol, "_shared", id));
      printer.line(text("var<workgroup> ", array.name, ": ", sized_type(printer, it, array), ';'));
      printer.bind(id, array.value());
    }
    if (it.opcode != Opcode::parameter) continue;
    const int index = kernel.parameters[it.immediate].index;
    if (!it.type.pointer) {
      last_word = std::max(last_word, index);
      continue;
    }
    const Array array = lay_out(kernel, id, text(symbol, "_buffer", index));
    printer.line(text("@group(0) @binding(", index + 1, ") var<storage, ",
                      uses[id].is_written ? "read_write" : "read", "> ", array.name, ": array<",
                      array.element(printer.type(it.type.element)), ">;"));
    printer.bind(id, array.value());
  }
  const std::string arguments = symbol + "_arguments";
  printer.line(
      text("@group(0) @binding(0) var<uniform> ", arguments, ": array<vec4<u32>, ", last_word / 4 + 1, ">;"));
  printer.line(text("@compute @workgroup_size(", kernel.workgroup_size, ')'));
  printer.line(text("fn ", symbol,
                    "(@builtin(workgroup_id) group: vec3<u32>, @builtin(num_workgroups) groups: vec3<u32>, "
                    "@builtin(local_invocation_index) thread: u32) {"));
  printer.line(text("  let zero = ", arguments, "[0].y;"));  // The high word of the count of tasks.
  for (Id id = 0; id < std::ssize(kernel.instructions); ++id) {
    const Instruction& it = printer.instruction(id);
    if (it.opcode != Opcode::parameter || it.type.pointer) continue;
    const int word = kernel.parameters[it.immediate].index;
    printer.bind(id, {text("word", word)});
    printer.line(text("  let word", word, " = ", arguments, '[', word / 4, "].", "xyzw"[word % 4], ';'));
  }
}

// Arithmetic on literals is an error where it overflows or divides by zero, which that on a `let` never is.
// Floats that are not normal are hidden from the compiler, which may assume that there are no infinities or
// NaNs, and ignore the sign of zero.
void print_constant(Printer& printer, Id id) {
  const Instruction& it = printer.instruction(id);
  const DType dtype = it.type.element;
  const bool is_hidden =
      dtype == float32 && !std::isnormal(std::bit_cast<float>(static_cast<std::uint32_t>(it.immediate)));
  const std::string value = is_hidden
                                ? text("bitcast<f32>(", printer.constant(uint32, it.immediate), " | zero)")
                                : printer.constant(dtype, it.immediate);
  printer.bind(id, Lanes(it.type.lanes, printer.define(dtype, value)));
}

/// Whether an `fma` adds to a running sum, which may be rounded in any way.
bool accumulates(const Printer& printer, Id id) {
  while (printer.instruction(id).opcode == Opcode::fma) id = printer.instruction(id).operands[2];
  return printer.instruction(id).opcode == Opcode::read;
}

void print_accumulation(Printer& printer, Id id) {
  const Instruction& it = printer.instruction(id);
  Lanes sums;
  for (int lane = 0; lane < it.type.lanes; ++lane) {
    Lanes operands;
    for (const Id operand : it.operands) operands.push_back(printer.lanes(operand)[lane]);
    sums.push_back(printer.define(float32, text("fma(", join(operands), ')')));
  }
  printer.bind(id, std::move(sums));
}

std::string lane_index(const Printer& printer, const Instruction& access, int lane) {
  const std::string& first = printer.scalar(access.operands[1]);
  return lane == 0 ? first : text(first, " + ", lane);
}

void print_load(Printer& printer, Id id) {
  const Instruction& it = printer.instruction(id);
  const DType dtype = it.type.element;
  const Array array = Array::of(printer.lanes(it.operands[0]));
  const bool is_whole = array.width > 1 && width_of(it) >= array.width;
  Lanes lanes;
  for (int lane = 0; lane < it.type.lanes; lane += is_whole ? array.width : 1) {
    const std::string index = lane_index(printer, it, lane);
    std::string value = array.at(index);
    if (is_whole) {
      const std::string vector = printer.new_name();
      printer.line(text("let ", vector, " = ", value, ';'));
      for (int part = 0; part < array.width; ++part) lanes.push_back(text(vector, '.', "xyzw"[part]));
      continue;
    }
    if (array.width > 1) value += text("[(", index, ") & ", array.width - 1, ']');
    if (array.is_atomic) value = text("atomicLoad(&", value, ')');
    if (printer.instruction(it.operands[0]).opcode == Opcode::table) {
      value = text("bitcast<", printer.type(dtype), ">(", value, ')');
    }
    if (it.operands.size() == 2) {
      lanes.push_back(printer.define(dtype, value));
    } else {
      lanes.push_back(printer.define_variable(dtype, printer.constant(dtype, 0)));
      printer.line(text("if (", lane, " < ", printer.scalar(it.operands[2]), ") { ", lanes.back(), " = ",
                        value, "; }"));
    }
  }
  printer.bind(id, std::move(lanes));
}

void print_store(Printer& printer, const Instruction& it) {
  const Array array = Array::of(printer.lanes(it.operands[0]));
  for (int lane = 0; lane < it.type.lanes; lane += array.width) {
    const std::string place = array.at(lane_index(printer, it, lane));
    std::string value = join(std::span(printer.lanes(it.operands[2])).subspan(lane, array.width));
    if (array.width > 1) value = text("vec", array.width, '(', value, ')');
    const std::string store =
        array.is_atomic ? text("atomicStore(&", place, ", ", value, ");") : text(place, " = ", value, ';');
    printer.line(it.operands.size() == 3
                     ? store
                     : text("if (", lane, " < ", printer.scalar(it.operands[3]), ") { ", store, " }"));
  }
}

void print_atomic(Printer& printer, Id id) {
  const Instruction& it = printer.instruction(id);
  const std::string place = Array::of(printer.lanes(it.operands[0])).at(printer.scalar(it.operands[1]));
  printer.bind(id, {printer.define(it.type.element, text(atomic_names[it.immediate], "(&", place, ", ",
                                                         printer.scalar(it.operands[2]), ')'))});
}

void print_barrier(Printer& printer) {
  const Kernel& kernel = printer.kernel();
  const std::vector<ArrayUse> uses = find_array_uses(kernel);
  for (std::size_t id = 0; id < uses.size(); ++id) {
    if (kernel.instructions[id].opcode != Opcode::parameter || !uses[id].is_read || !uses[id].is_written)
      continue;
    printer.line("storageBarrier();");
    break;
  }
  printer.line("workgroupBarrier();");
}

bool print_instruction(Printer& printer, Id id) {
  const Instruction& it = printer.instruction(id);
  switch (it.opcode) {
    case Opcode::shared:
    case Opcode::table: break;
    case Opcode::array: {
      const Array array = lay_out(printer.kernel(), id, printer.new_name());
      printer.line(text("var ", array.name, ": ", sized_type(printer, it, array), ';'));
      printer.bind(id, array.value());
      break;
    }
    case Opcode::constant: print_constant(printer, id); break;
    case Opcode::convert:
      if (it.type.element != int64) return false;
      printer.bind(id, printer.lanes(it.operands[0]));
      break;
    case Opcode::fma:
      if (!accumulates(printer, id)) return false;
      print_accumulation(printer, id);
      break;
    case Opcode::load: print_load(printer, id); break;
    case Opcode::store: print_store(printer, it); break;
    case Opcode::atomic: print_atomic(printer, id); break;
    case Opcode::barrier: print_barrier(printer); break;
    default: return false;
  }
  return true;
}

std::string prelude(std::span<const Kernel> /*kernels*/) {
  return "// `zero` is 0. A compiler cannot know that, so it rounds each float that passes through it.\n";
}

}  // namespace

Kernel lower_for_wgsl(const Kernel& kernel, const Variant& variant, bool divides_exactly) {
  Kernel lowered = bind_arrays(kernel, variant);
  if (!divides_exactly) lowered = kernel::round_divisions(lowered);
  return kernel::emulate_small_integers(kernel::emulate_wide_integers(lowered));
}

const Dialect& wgsl_dialect() {
  static constexpr Dialect dialect{.name = "WGSL",
                                   .types = types,
                                   .spellings = spellings,
                                   .constant = "let $1 = $2;",
                                   .variable = "var $1 = $2;",
                                   .loop = "for (var $1 = $2; $1 < $3; $1 += $4) {",
                                   .prelude = prelude,
                                   .open = open,
                                   .instruction = print_instruction};
  return dialect;
}

std::string print_wgsl(std::span<const Kernel> kernels) {
  std::vector<Kernel> lowered;
  lowered.reserve(kernels.size());
  for (const Kernel& kernel : kernels) lowered.push_back(lower_for_wgsl(kernel));
  return print(wgsl_dialect(), lowered);
}

}  // namespace frit::shader
