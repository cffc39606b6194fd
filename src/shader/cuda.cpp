#include "shader/cuda.hpp"

#include <algorithm>
#include <array>

#include "frit/detail/message.hpp"
#include "shader/cuda_matrix.hpp"

namespace frit::shader {
namespace {

using detail::text;
using kernel::Id;
using kernel::Instruction;
using kernel::Opcode;

constexpr std::string_view common_prelude = R"(// Compile with --fmad=false.
typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned u32;
typedef unsigned long long u64;
typedef float f32;
typedef double f64;
template <class T, int Count> struct alignas(sizeof(T) * Count) Pack { T lane[Count]; };
extern __shared__ __align__(1024) u8 shared_memory[];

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

// A 16-bit float is held as its bits.
constexpr auto types = std::to_array<TypeName>({
    {bool_, "bool", "$0"},
    {int8, "i8", "i8($0)"},
    {int16, "i16", "i16($0)"},
    {int32, "i32", "$0"},
    {int64, "i64", "$0LL"},
    {uint8, "u8", "u8($0)"},
    {uint16, "u16", "u16($0)"},
    {uint32, "u32", "$0U"},
    {uint64, "u64", "$0ULL"},
    {float16, "u16", "u16($0)"},
    {bfloat16, "u16", "u16($0)"},
    {float32, "f32", "$0f"},
    {float64, "f64", "$0"},
});

bool is_f16(DType dtype) { return dtype == float16; }
bool is_bf16(DType dtype) { return dtype == bfloat16; }
bool is_f32(DType dtype) { return dtype == float32; }
bool is_f64(DType dtype) { return dtype == float64; }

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

std::string prelude(std::span<const kernel::Kernel> kernels) {
  return text(common_prelude, cuda_matrix_prelude(kernels));
}

std::string join(std::span<const std::string> items) {
  std::string result;
  for (const std::string& item : items) result += result.empty() ? item : ", " + item;
  return result;
}

void open(Printer& printer, std::string_view symbol) {
  const kernel::Kernel& kernel = printer.kernel();
  constexpr std::array kinds = {"buffer", "scalar", "size"};
  Lanes parameters(kernel.parameters.size());
  for (Id id = 0; id < std::ssize(kernel.instructions); ++id) {
    const Instruction& it = printer.instruction(id);
    if (it.opcode != Opcode::parameter) continue;
    const kernel::Parameter& parameter = kernel.parameters[it.immediate];
    const std::string name = text(kinds[static_cast<std::size_t>(parameter.kind)], parameter.index);
    // Accesses through a restricted pointer may be moved across a barrier, so only what holds still is one.
    const char* pointer = printer.is_written(id) ? "* " : "* __restrict__ ";
    parameters[it.immediate] = text(printer.type(it.type.element), it.type.pointer ? pointer : " ", name);
    printer.bind(id, {name});
  }
  printer.line(text("extern \"C\" __global__ void __launch_bounds__(", kernel.workgroup_size,
                    kernel.resident_workgroups > 0 ? text(", ", kernel.resident_workgroups) : "", ") ",
                    cuda_symbol(symbol), '(', join(parameters), ") {"));
}

// Small elements move as whole words, which the compiler never splits.
void print_aligned_access(Printer& printer, Id id) {
  const Instruction& it = printer.instruction(id);
  const DType dtype = it.type.element;
  const int bytes = it.type.lanes * dtype.size_in_bytes();
  const DType word = dtype.size_in_bytes() >= 4 ? dtype : bytes >= 4 ? uint32 : uint16;
  const int pack_bytes = std::min(bytes, kernel::widest_access);
  const std::size_t count = pack_bytes / word.size_in_bytes();
  const std::string pack = text("Pack<", printer.type(word), ", ", count, '>');
  const bool is_load = it.opcode == Opcode::load;
  Lanes words = is_load ? Lanes() : printer.regroup(printer.lanes(it.operands[2]), dtype, word);
  for (int i = 0; i < bytes / pack_bytes; ++i) {
    const std::string place = text("((", pack, "*)(", printer.scalar(it.operands[0]), " + ",
                                   printer.scalar(it.operands[1]), "))[", i, ']');
    if (!is_load) {
      printer.line(text(place, " = ", pack, "{{", join(std::span(words).subspan(i * count, count)), "}};"));
      continue;
    }
    const std::string name = printer.new_name();
    printer.line(text("const ", pack, ' ', name, " = ", place, ';'));
    for (std::size_t lane = 0; lane < count; ++lane) words.push_back(text(name, ".lane[", lane, ']'));
  }
  if (is_load) printer.bind(id, printer.regroup(words, word, dtype));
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

// The pointer that an instruction makes, or nothing.
std::string print_pointer(Printer& printer, Id id) {
  const Instruction& it = printer.instruction(id);
  const DType dtype = it.type.element;
  const std::string type = printer.type(dtype);
  switch (it.opcode) {
    case Opcode::bitcast:
      return printer.define_pointer(dtype, text('(', type, "*)", printer.scalar(it.operands[0])));
    case Opcode::shared:
      return printer.define_pointer(dtype, text('(', type, "*)(shared_memory + ",
                                                kernel::SharedLayout(printer.kernel()).offsets[id], ')'));
    case Opcode::array: {
      std::string name = printer.new_name();
      printer.line(text("alignas(", kernel::widest_access, ") ", type, ' ', name, '[', it.immediate, "];"));
      return name;
    }
    case Opcode::table: {
      Lanes elements;
      for (const std::int64_t bits : printer.kernel().lists[it.immediate])
        elements.push_back(printer.constant(dtype, bits));
      const std::string name = printer.new_name();
      printer.line(text("static const ", type, ' ', name, "[] = {", join(elements), "};"));
      return printer.define_pointer(dtype, text('(', type, "*)", name));
    }
    case Opcode::variable: {
      std::string name = printer.new_name();
      printer.line(text(type, "* ", name, " = ", printer.scalar(it.operands[0]), ';'));
      return name;
    }
    default: return {};
  }
}

bool print_instruction(Printer& printer, Id id) {
  const Instruction& it = printer.instruction(id);
  if (it.type.pointer) {
    const std::string pointer = print_pointer(printer, id);
    if (!pointer.empty()) printer.bind(id, {pointer});
    return !pointer.empty();
  }
  const bool is_access = it.opcode == Opcode::load || it.opcode == Opcode::store;
  const bool narrows = it.opcode == Opcode::convert && (is_f16(it.type.element) || is_bf16(it.type.element));
  if (is_access && it.immediate != 0 && it.type.lanes > 1) {
    print_aligned_access(printer, id);
  } else if (narrows && it.type.lanes % 2 == 0) {
    print_paired_conversion(printer, id);
  } else {
    return print_cuda_matrix_instruction(printer, id);
  }
  return true;
}

}  // namespace

const Dialect& cuda_dialect() {
  static constexpr Dialect dialect{.name = "CUDA",
                                   .types = types,
                                   .spellings = spellings,
                                   .unroll = "#pragma unroll $0",
                                   .prelude = prelude,
                                   .open = open,
                                   .instruction = print_instruction};
  return dialect;
}

}  // namespace frit::shader
