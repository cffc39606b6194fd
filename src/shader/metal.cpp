#include "shader/metal.hpp"

#include "frit/detail/message.hpp"
#include "shader/c_family.hpp"

namespace frit::shader {
namespace {

using detail::text;
using kernel::Id;
using kernel::Instruction;
using kernel::Opcode;

constexpr AddressSpaces spaces = {
    .buffer = "device ", .shared = "threadgroup ", .array = "thread ", .table = "thread const "};

constexpr std::string_view declarations = R"(// Compile with -fno-fast-math.
#include <metal_stdlib>
#pragma METAL fp contract(off)
using namespace metal;
typedef char i8;
typedef short i16;
typedef int i32;
typedef long i64;
typedef uchar u8;
typedef ushort u16;
typedef uint u32;
typedef ulong u64;
typedef float f32;
)";

bool has_64_bits(DType dtype) { return dtype.size_in_bytes() == 8; }

// A SIMD group exchanges neither bool nor 64-bit integers.
constexpr auto spellings = std::to_array<Spelling>({
    {Opcode::task_index, "task"},
    {Opcode::thread_index, "member"},
    {Opcode::barrier, "threadgroup_barrier(mem_flags::mem_threadgroup | mem_flags::mem_device)"},
    {Opcode::subgroup_xor, "as_type<$T>(simd_shuffle_xor(as_type<uint2>($0), $I))", has_64_bits},
    {Opcode::subgroup_read, "as_type<$T>(simd_shuffle(as_type<uint2>($0), u16($1)))", has_64_bits},
    {Opcode::subgroup_xor, "simd_shuffle_xor(+$0, $I)"},
    {Opcode::subgroup_read, "simd_shuffle(+$0, u16($1))"},
    {Opcode::sqrt, "precise::sqrt($0)"},
    {Opcode::convert, "f32(as_type<half>($0))", nullptr, is_f16},
    {Opcode::convert, "as_type<u16>(half($0))", is_f16},
    {Opcode::bitcast, "as_type<f32>(u32($0))", is_f32},
    {Opcode::bitcast, "as_type<$T>($0)", nullptr, is_f32},
});

// In the order of `kernel::Atomic`.
constexpr std::array atomics = {"fetch_add", "fetch_min", "fetch_max", "fetch_and",
                                "fetch_or",  "fetch_xor", "exchange"};

std::string prelude(std::span<const kernel::Kernel> /*kernels*/) { return text(declarations, pack_template); }

void open(Printer& printer, std::string_view symbol) {
  const kernel::Kernel& kernel = printer.kernel();
  Lanes arguments;
  const auto add_buffer = [&](const std::string& declaration) {
    arguments.push_back(text(declaration, " [[buffer(", arguments.size(), ")]]"));
  };
  for (const Id id : parameter_instructions(kernel)) {
    const Instruction& it = printer.instruction(id);
    const std::string name = parameter_name(kernel.parameters[it.immediate]);
    printer.bind(id, {it.type.pointer ? name : "words." + name});
    if (it.type.pointer) add_buffer(text(spaces.buffer, printer.type(it.type.element), "* ", name));
  }
  if (std::ssize(arguments) > metal_buffers) {
    detail::fail(ErrorKind::value, "kernel ", kernel.name, " has ", arguments.size(),
                 " buffers, and Metal takes ", metal_buffers);
  }
  const std::string words = text(symbol, "_words");
  if (define_words(printer, words, false) > 0) add_buffer(text("constant ", words, "& words"));
  arguments.emplace_back("uint task [[threadgroup_position_in_grid]]");
  arguments.emplace_back("uint member [[thread_index_in_threadgroup]]");
  printer.line(text("[[max_total_threads_per_threadgroup(", kernel.workgroup_size, ")]]"));
  printer.line(text("kernel void ", function_name(symbol), '(', join(arguments), ") {"));
  declare_arrays(printer, spaces);
}

bool print_instruction(Printer& printer, Id id) {
  const Instruction& it = printer.instruction(id);
  if (it.opcode != Opcode::atomic) {
    return print_packed_access(printer, id, spaces) || print_derived_pointer(printer, id, spaces);
  }
  const std::string object = text('(', spaces.of(printer, it.operands[0]), "atomic<",
                                  printer.type(it.type.element), ">*)(", access_address(printer, it), ')');
  printer.bind(
      id, {printer.define(it.type.element, text("atomic_", atomics[it.immediate], "_explicit(", object, ", ",
                                                printer.scalar(it.operands[2]), ", memory_order_relaxed)"))});
  return true;
}

}  // namespace

const Dialect& metal_dialect() {
  static constexpr Dialect dialect{.name = "Metal",
                                   .types = std::span(c_types).first(c_types.size() - 1),
                                   .spellings = spellings,
                                   .unroll = "#pragma unroll $0",
                                   .prelude = prelude,
                                   .open = open,
                                   .instruction = print_instruction};
  return dialect;
}

}  // namespace frit::shader
