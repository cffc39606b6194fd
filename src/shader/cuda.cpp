#include "shader/cuda.hpp"

#include <array>

#include "frit/detail/message.hpp"
#include "shader/cuda_matrix.hpp"

namespace frit::shader {
namespace {

using detail::text;
using kernel::Id;
using kernel::Instruction;
using kernel::Opcode;

constexpr std::string_view type_names = R"(typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned u32;
typedef unsigned long long u64;
typedef float f32;
typedef double f64;
)";

constexpr std::string_view conversions = R"(
namespace ptx {
__device__ inline f32 from_f16(u16 a) { f32 r; asm("cvt.f32.f16 %0, %1;" : "=f"(r) : "h"(a)); return r; }
__device__ inline u16 to_f16(f32 a) { u16 r; asm("cvt.rn.f16.f32 %0, %1;" : "=h"(r) : "f"(a)); return r; }
__device__ inline u32 to_f16_pair(f32 low, f32 high) {
#if __CUDA_ARCH__ >= 800
  u32 r; asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(r) : "f"(high), "f"(low)); return r;
#else
  return to_f16(low) | u32(to_f16(high)) << 16;
#endif
}
__device__ inline u32 to_bf16_pair(f32 low, f32 high) {
  u32 r; asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(r) : "f"(high), "f"(low)); return r;
}
}  // namespace ptx
)";

bool is_bf16(DType dtype) { return dtype == bfloat16; }

constexpr auto spellings = std::to_array<Spelling>({
    {Opcode::task_index, "blockIdx.x"},
    {Opcode::thread_index, "threadIdx.x & 1023"},  // Known not to be negative, it divides by shifts.
    {Opcode::barrier, "__syncthreads()"},
    {Opcode::subgroup_xor, "__shfl_xor_sync(0xFFFFFFFF, +$0, $I)"},
    {Opcode::subgroup_read, "__shfl_sync(0xFFFFFFFF, +$0, $1)"},
    {Opcode::fma, "fmaf($0, $1, $2)", is_f32},
    {Opcode::abs, "fabsf($0)", is_f32},
    {Opcode::sqrt, "sqrtf($0)", is_f32},
    {Opcode::floor, "floorf($0)", is_f32},
    {Opcode::ceil, "ceilf($0)", is_f32},
    {Opcode::trunc, "truncf($0)", is_f32},
    {Opcode::round, "rintf($0)", is_f32},
    {Opcode::convert, "ptx::from_f16($0)", nullptr, is_f16},
    {Opcode::convert, "ptx::to_f16($0)", is_f16},
    {Opcode::convert, "u16(ptx::to_bf16_pair($0, 0))", is_bf16},
    {Opcode::bitcast, "__uint_as_float($0)", is_f32},
    {Opcode::bitcast, "__longlong_as_double($0)", is_f64},
    {Opcode::bitcast, "$T(__float_as_uint($0))", nullptr, is_f32},
    {Opcode::bitcast, "$T(__double_as_longlong($0))", nullptr, is_f64},
});

// In the order of `kernel::Atomic`.
constexpr std::array atomics = {"Add", "Min", "Max", "And", "Or", "Xor", "Exch"};

std::string prelude(std::span<const kernel::Kernel> kernels) {
  return text("// Compile with --fmad=false.\n", cuda_declarations(), conversions,
              cuda_matrix_prelude(kernels));
}

void open(Printer& printer, std::string_view symbol) {
  const kernel::Kernel& kernel = printer.kernel();
  Lanes parameters;
  for (const Id id : parameter_instructions(kernel)) {
    const Instruction& it = printer.instruction(id);
    const std::string name = parameter_name(kernel.parameters[it.immediate]);
    const char* pointer = can_restrict(printer, id) ? "* __restrict__ " : "* ";
    parameters.push_back(text(printer.type(it.type.element), it.type.pointer ? pointer : " ", name));
    printer.bind(id, {name});
  }
  printer.line(text("extern \"C\" __global__ void __launch_bounds__(", kernel.workgroup_size,
                    kernel.resident_workgroups > 0 ? text(", ", kernel.resident_workgroups) : "", ") ",
                    function_name(symbol), '(', join(parameters), ") {"));
}

// One instruction rounds two floats.
void print_paired_conversion(Printer& printer, Id id) {
  const Instruction& it = printer.instruction(id);
  const Lanes& floats = printer.lanes(it.operands[0]);
  Lanes pairs;
  for (std::size_t lane = 0; lane < floats.size(); lane += 2) {
    pairs.push_back(printer.define(
        uint32, text("ptx::to_", it.type.element, "_pair(", floats[lane], ", ", floats[lane + 1], ')')));
  }
  printer.bind(id, printer.regroup(pairs, uint32, uint16));
}

// The array or table that an instruction makes, or nothing.
std::string print_array(Printer& printer, Id id) {
  const Instruction& it = printer.instruction(id);
  const DType dtype = it.type.element;
  const std::string type = printer.type(dtype);
  switch (it.opcode) {
    case Opcode::shared:
      return printer.define_pointer(dtype, text('(', type, "*)(shared_memory + ",
                                                kernel::SharedLayout(printer.kernel()).offsets[id], ')'));
    case Opcode::array: {
      std::string name = printer.new_name();
      printer.line(text("alignas(", kernel::widest_access, ") ", type, ' ', name, '[', it.immediate, "];"));
      return name;
    }
    case Opcode::table: {
      const std::string name = printer.new_name();
      printer.line(text("static const ", type, ' ', name, "[] = ", table_initializer(printer, it), ';'));
      return printer.define_pointer(dtype, text('(', type, "*)", name));
    }
    default: return {};
  }
}

bool print_instruction(Printer& printer, Id id) {
  const Instruction& it = printer.instruction(id);
  if (it.type.pointer) {
    const std::string array = print_array(printer, id);
    if (!array.empty()) printer.bind(id, {array});
    return print_derived_pointer(printer, id, {});
  }
  if (print_packed_access(printer, id, {})) return true;
  const bool narrows = it.opcode == Opcode::convert && (is_f16(it.type.element) || is_bf16(it.type.element));
  if (it.opcode == Opcode::atomic) {
    print_atomic_call(printer, id, text("atomic", atomics[it.immediate]));
  } else if (narrows && it.type.lanes % 2 == 0) {
    print_paired_conversion(printer, id);
  } else {
    return print_cuda_matrix_instruction(printer, id);
  }
  return true;
}

}  // namespace

std::string cuda_declarations() {
  return text(type_names, pack_template, "extern __shared__ __align__(1024) u8 shared_memory[];\n");
}

const Dialect& cuda_dialect() {
  static constexpr Dialect dialect{.name = "CUDA",
                                   .types = c_types,
                                   .spellings = spellings,
                                   .unroll = "#pragma unroll $0",
                                   .prelude = prelude,
                                   .open = open,
                                   .instruction = print_instruction};
  return dialect;
}

}  // namespace frit::shader
