#include "shader/opencl.hpp"

#include <algorithm>
#include <bit>

#include "frit/detail/message.hpp"

namespace frit::shader {
namespace {

using detail::text;
using kernel::Id;
using kernel::Instruction;
using kernel::Opcode;

constexpr AddressSpaces spaces = {.buffer = "__global ", .shared = "__local ", .table = "__constant "};

struct Builtin {
  DType dtype;
  std::string_view name;
};

constexpr auto builtins = std::to_array<Builtin>({
    {int8, "char"},
    {int16, "short"},
    {int32, "int"},
    {int64, "long"},
    {uint8, "uchar"},
    {uint16, "ushort"},
    {uint32, "uint"},
    {uint64, "ulong"},
    {float32, "float"},
    {float64, "double"},
});

constexpr auto spellings = std::to_array<Spelling>({
    {Opcode::task_index, "get_group_id(0)"},
    {Opcode::thread_index, "get_local_id(0)"},
    {Opcode::barrier, "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)"},
    {Opcode::fma, "fma_f32($0, $1, $2)", is_f32},
    {Opcode::convert, "from_f16($0)", nullptr, is_f16},
    {Opcode::convert, "to_f16($0)", is_f16},
    {Opcode::bitcast, "as_float(u32($0))", is_f32},
    {Opcode::bitcast, "as_double(u64($0))", is_f64},
    {Opcode::bitcast, "$T(as_uint($0))", nullptr, is_f32},
    {Opcode::bitcast, "$T(as_ulong($0))", nullptr, is_f64},
});

// In the order of `kernel::Atomic`.
constexpr std::array atomics = {"add", "min", "max", "and", "or", "xor", "xchg"};

constexpr std::string_view half_conversions =
    R"(static inline f32 from_f16(u16 a) { return vload_half(0, (const half*)&a); }
static inline u16 to_f16(f32 a) { u16 r; vstore_half_rte(a, 0, (half*)&r); return r; }
)";

bool uses(std::span<const kernel::Kernel> kernels, DType dtype) {
  return std::ranges::any_of(kernels, [&](const kernel::Kernel& kernel) {
    return std::ranges::any_of(kernel.instructions,
                               [&](const Instruction& it) { return it.type.element == dtype; });
  });
}

std::string prelude(std::span<const kernel::Kernel> kernels) {
  const bool has_f64 = uses(kernels, float64);
  std::string result = "#pragma OPENCL FP_CONTRACT OFF\n";
  if (has_f64) result += "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n";
  for (const auto& [dtype, name] : builtins) {
    if (dtype == float64 && !has_f64) continue;
    // The macro gives C the cast that C++ writes as a call.
    result += text("typedef ", name, ' ', dtype, ";\n#define ", dtype, "(a) ((", dtype, ")(a))\n");
  }
  result += text("#ifdef ", opencl_lacks_fma,
                 "\n#define fma_f32(a, b, c) (a * b + c)\n#else\n#define fma_f32 fma\n#endif\n");
  return uses(kernels, float16) ? text(result, half_conversions) : result;
}

void open(Printer& printer, std::string_view symbol) {
  const kernel::Kernel& kernel = printer.kernel();
  const bool is_in_buffer = opencl_words_are_in_a_buffer(kernel);
  const std::string words = text(symbol, "_words");
  Lanes arguments;
  Lanes pointers;
  for (const Id id : parameter_instructions(kernel)) {
    const Instruction& it = printer.instruction(id);
    const std::string name = parameter_name(kernel.parameters[it.immediate]);
    const std::string word = text(is_in_buffer ? "words->" : "words.", name);
    printer.bind(id, {it.type.pointer ? name : word});
    if (!it.type.pointer) continue;
    arguments.push_back(text("__global u8* ", can_restrict(printer, id) ? "restrict " : "", name, "_base"));
    const std::string type = text("__global ", printer.type(it.type.element), '*');
    pointers.push_back(text("  ", type, " const ", name, " = (", type, ")(", name, "_base + ", word, ");"));
  }
  if (define_words(printer, words, true) > 0) {
    arguments.push_back(is_in_buffer ? text("__global const ", words, "* restrict words")
                                     : text("const ", words, " words"));
  }
  printer.line(text("__kernel __attribute__((reqd_work_group_size(", kernel.workgroup_size, ", 1, 1)))"));
  printer.line(
      text("void ", function_name(symbol), '(', arguments.empty() ? "void" : join(arguments), ") {"));
  for (const std::string& pointer : pointers) printer.line(pointer);
  declare_arrays(printer, spaces);
}

// Only a pointer to a vector tells the compiler that an access is aligned.
void print_vector_access(Printer& printer, Id id) {
  const Instruction& it = printer.instruction(id);
  const bool is_aligned = it.immediate != 0;
  const int count =
      std::min(it.type.lanes, is_aligned ? kernel::widest_access / it.type.element.size_in_bytes() : 16);
  const std::string vector = text(std::ranges::find(builtins, it.type.element, &Builtin::dtype)->name, count);
  Lanes loaded;
  for (int first = 0; first < it.type.lanes; first += count) {
    std::string address = access_address(printer, it);
    if (first > 0) address += text(" + ", first);
    const std::string place = text("*(", spaces.of(printer, it.operands[0]), vector, "*)(", address, ')');
    if (it.opcode == Opcode::store) {
      const std::string value =
          text('(', vector, ")(", join(std::span(printer.lanes(it.operands[2])).subspan(first, count)), ')');
      printer.line(is_aligned ? text(place, " = ", value, ';')
                              : text("vstore", count, '(', value, ", 0, ", address, ");"));
      continue;
    }
    const std::string name = printer.new_name();
    printer.line(text("const ", vector, ' ', name, " = ",
                      is_aligned ? place : text("vload", count, "(0, ", address, ')'), ';'));
    for (int lane = 0; lane < count; ++lane) loaded.push_back(text(name, ".s", "0123456789abcdef"[lane]));
  }
  printer.bind(id, std::move(loaded));
}

bool print_instruction(Printer& printer, Id id) {
  const Instruction& it = printer.instruction(id);
  const bool is_whole_access = (it.opcode == Opcode::load && it.operands.size() == 2) ||
                               (it.opcode == Opcode::store && it.operands.size() == 3);
  if (is_whole_access && it.type.lanes > 1 && std::has_single_bit(static_cast<unsigned>(it.type.lanes))) {
    print_vector_access(printer, id);
  } else if (it.opcode == Opcode::atomic) {
    print_atomic_call(printer, id, text("atomic_", atomics[it.immediate]));
  } else {
    return print_derived_pointer(printer, id, spaces);
  }
  return true;
}

}  // namespace

const Dialect& opencl_dialect() {
  static constexpr Dialect dialect{.name = "OpenCL C",
                                   .types = c_types,
                                   .spellings = spellings,
                                   .unroll = "#pragma unroll $0",
                                   .prelude = prelude,
                                   .open = open,
                                   .instruction = print_instruction};
  return dialect;
}

bool opencl_words_are_in_a_buffer(const kernel::Kernel& kernel) {
  const auto buffers =
      std::ranges::count(kernel.parameters, kernel::ParameterKind::buffer, &kernel::Parameter::kind);
  return (kernel.parameters.size() + buffers) * sizeof(std::uint64_t) > opencl_argument_bytes;
}

}  // namespace frit::shader
