#include "shader/cuda_matrix.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "frit/detail/message.hpp"
#include "kernel/matrix.hpp"

namespace frit::shader {
namespace {

using detail::text;
using kernel::Id;
using kernel::Instruction;
using kernel::MatrixProduct;
using kernel::Opcode;

// A tile's descriptor holds, in units of 16 bytes, its start, the distance between its panels, and that
// between groups of eight lines. Its top bits select the 128-byte swizzle. `pin` keeps the compiler from
// moving a use of the sums across the statement beside it.
constexpr std::string_view fixed_prelude = R"(namespace ptx {
#define HELPER __device__ __forceinline__
enum class Of { f16, bf16, i8, flex32 };
HELPER u32 shared_address(const u8* a) { return u32(__cvta_generic_to_shared(a)); }
HELPER void copy_async(u8* to, const u8* from, i32 bytes) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
               :: "r"(shared_address(to)), "l"(__cvta_generic_to_global(from)), "r"(bytes) : "memory");
}
HELPER void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }
template <int Pending> HELPER void await_copies() {
  asm volatile("cp.async.wait_group %0;" :: "n"(Pending) : "memory");
}
template <bool Transposed> HELPER Pack<u32, 4> load_fragments(const u8* line) {
  u32 a, b, c, d;
  if (Transposed) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(a), "=r"(b), "=r"(c), "=r"(d) : "r"(shared_address(line)) : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(a), "=r"(b), "=r"(c), "=r"(d) : "r"(shared_address(line)) : "memory");
  }
  return {{a, b, c, d}};
}
template <u64 PanelBytes> HELPER u64 describe_tile(const u8* start) {
  return shared_address(start) >> 4 & 0x3FFF | PanelBytes >> 4 << 16 | 1024ULL >> 4 << 32 | 1ULL << 62;
}
HELPER void publish_tiles() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }
HELPER void pin(f32& sum) { asm volatile("" : "+f"(sum) :: "memory"); }
HELPER void pin(i32& sum) { asm volatile("" : "+r"(sum) :: "memory"); }
template <class Sum, int Count> HELPER void pin(Sum (&sums)[Count]) {
#pragma unroll
  for (int i = 0; i < Count; ++i) pin(sums[i]);
}
template <class Sums> HELPER void begin_products(Sums& sums) {
  pin(sums);
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}
HELPER void commit_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }
template <int Pending, class Sums> HELPER void await_products(Sums& sums) {
  asm volatile("wgmma.wait_group.sync.aligned %0;" :: "n"(Pending) : "memory");
  pin(sums);
}
template <Of Element> HELPER u32 pack_halves(f32 low, f32 high) {
  u32 r;
  if (Element == Of::f16) asm volatile("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(r) : "f"(high), "f"(low));
  else asm volatile("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(r) : "f"(high), "f"(low));
  return r;
}
HELPER f32 quick_exp2(f32 a) { f32 r; asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(r) : "f"(a)); return r; }
HELPER f32 larger_number(f32 a, f32 b) { return fmaxf(a, b); }
template <Of Element, class... Operands> __device__ void multiply_fragments(Operands...);
template <Of Element, int Columns, bool AByDepth, bool BByDepth, class... Operands>
__device__ void multiply_tiles(Operands...);
)";

bool is_matrix_operation(Opcode opcode) {
  return opcode >= Opcode::copy_async && opcode <= Opcode::larger_number;
}

// `count` items, made from their numbers.
std::string list(int count, const auto& item) {
  std::string result;
  for (int i = 0; i < count; ++i) result += text(i == 0 ? "" : ", ", item(i));
  return result;
}

std::string registers(int first, int count) {
  return '{' + list(count, [&](int i) { return text('%', first + i); }) + '}';
}

std::string function_name(const Instruction& it) {
  const std::string name(facts(it.opcode).name);
  const auto product = MatrixProduct::of(it);
  switch (it.opcode) {
    case Opcode::await_copies:
    case Opcode::load_fragments:
    case Opcode::describe_tile:
    case Opcode::await_products: return text(name, '<', it.immediate, '>');
    case Opcode::pack_halves:
    case Opcode::multiply_fragments: return text(name, "<ptx::Of::", product.element, '>');
    case Opcode::multiply_tiles:
      return text(name, "<ptx::Of::", product.element, ", ", product.columns, ", ", int{product.a_by_depth},
                  ", ", int{product.b_by_depth}, '>');
    default: return text(name);
  }
}

// A multiplication names each of its registers, so its function is made to measure.
std::string define_product(const kernel::Kernel& kernel, const Instruction& it) {
  const auto product = MatrixProduct::of(it);
  const DType element = product.element;
  const int count = product.columns / 2;
  const std::string sums = registers(0, count);
  const std::string shape =
      text('n', product.columns, 'k', kernel::fragment_depth_bytes / element.size_in_bytes());
  const std::string sum_type = element.is_int() ? ".s32" : ".f32";
  const std::string input_type = element.is_int()           ? ".s8"
                                 : element == DType::flex32 ? ".tf32"
                                                            : text('.', element);
  const std::string types = sum_type + input_type + input_type;
  const bool in_registers = kernel.instructions[it.operands[1]].type.lanes > 1;
  const std::string a = in_registers ? registers(count, 4) : text('%', count);
  const int next = count + (in_registers ? 4 : 1);
  std::string parameters = in_registers ? "u32 a0, u32 a1, u32 a2, u32 a3" : "u64 a";
  std::string inputs = in_registers ? R"("r"(a0), "r"(a1), "r"(a2), "r"(a3))" : R"("l"(a))";
  std::string code;
  if (it.opcode == Opcode::multiply_fragments) {
    parameters += ", u32 b0, u32 b1";
    inputs += R"(, "r"(b0), "r"(b1))";
    code = text("mma.sync.aligned.m16", shape, ".row.col", types, sum_type, ' ', sums, ", ", a, ", ",
                registers(next, 2), ", ", sums, ';');
  } else {
    parameters += ", u64 b, bool keep";
    inputs += R"(, "l"(b), "r"(i32(keep)))";
    // Floats take a sign for each side, and 16-bit ones also a layout for each tile.
    std::string options = element.is_int() ? "" : ", 1, 1";
    if (element.size_in_bytes() == 2) {
      options += text(in_registers ? "" : product.a_by_depth ? ", 1" : ", 0", ", ", int{product.b_by_depth});
    }
    code = text("{ .reg .pred keep; setp.ne.b32 keep, %", next + 1, ", 0; wgmma.mma_async.sync.aligned.m64",
                shape, types, ' ', sums, ", ", a, ", %", next, ", keep", options, "; }");
  }
  const std::string outputs =
      list(count, [&](int i) { return text(element.is_int() ? "\"+r\"" : "\"+f\"", "(sums[", i, "])"); });
  return text("template <> HELPER void ", function_name(it), '(', product.sum_type(), "* sums, ", parameters,
              ") {\n  asm volatile(\"", code, "\"\n    : ", outputs, "\n    : ", inputs, ");\n}\n");
}

}  // namespace

std::string cuda_matrix_prelude(std::span<const kernel::Kernel> kernels) {
  bool is_needed = false;
  std::set<std::string> products;
  for (const kernel::Kernel& kernel : kernels) {
    for (const Instruction& it : kernel.instructions) {
      is_needed = is_needed || is_matrix_operation(it.opcode);
      if (it.opcode == Opcode::multiply_fragments || it.opcode == Opcode::multiply_tiles) {
        products.insert(define_product(kernel, it));
      }
    }
  }
  if (!is_needed) return {};
  std::string result(fixed_prelude);
  for (const std::string& product : products) result += product;
  return result + "}  // namespace ptx\n";
}

bool print_cuda_matrix_instruction(Printer& printer, Id id) {
  const Instruction& it = printer.instruction(id);
  if (!is_matrix_operation(it.opcode)) return false;
  Lanes arguments;
  for (const Id operand : it.operands)
    std::ranges::copy(printer.lanes(operand), std::back_inserter(arguments));
  const std::string call =
      text("ptx::", function_name(it), '(',
           list(static_cast<int>(arguments.size()), [&](int i) { return arguments[i]; }), ')');
  if (!facts(it.opcode).has_value) {
    printer.line(call + ';');
  } else if (it.type.lanes == 1) {
    printer.bind(id, {printer.define(it.type.element, call)});
  } else {
    const std::string name = printer.new_name();
    printer.line(text("const auto ", name, " = ", call, ';'));
    Lanes lanes(it.type.lanes);
    for (int lane = 0; lane < it.type.lanes; ++lane) lanes[lane] = text(name, ".lane[", lane, ']');
    printer.bind(id, std::move(lanes));
  }
  return true;
}

}  // namespace frit::shader
