#include "shader/hip.hpp"

#include "frit/detail/message.hpp"
#include "shader/cuda.hpp"

namespace frit::shader {
namespace {

using kernel::Opcode;

// These come before CUDA's.
constexpr auto own_spellings = std::to_array<Spelling>({
    {Opcode::subgroup_xor, "__shfl_xor(+$0, $I, 32)"},
    {Opcode::subgroup_read, "__shfl(+$0, $1, 32)"},
    {Opcode::convert, "f32(__builtin_bit_cast(_Float16, $0))", nullptr, is_f16},
    {Opcode::convert, "__builtin_bit_cast(u16, _Float16($0))", is_f16},
});

std::string prelude(std::span<const kernel::Kernel> /*kernels*/) {
  return detail::text("#include <hip/hip_runtime.h>\n#pragma clang fp contract(off)\n", cuda_declarations());
}

bool print_instruction(Printer& printer, kernel::Id id) {
  // CUDA converts pairs of floats in PTX.
  return printer.instruction(id).opcode != Opcode::convert && cuda_dialect().instruction(printer, id);
}

}  // namespace

const Dialect& hip_dialect() {
  static const std::vector<Spelling> spellings = [] {
    std::vector<Spelling> all(own_spellings.begin(), own_spellings.end());
    all.insert(all.end(), cuda_dialect().spellings.begin(), cuda_dialect().spellings.end());
    return all;
  }();
  static const Dialect dialect = [] {
    Dialect hip = cuda_dialect();
    hip.name = "HIP";
    hip.spellings = spellings;
    hip.prelude = prelude;
    hip.instruction = print_instruction;
    return hip;
  }();
  return dialect;
}

}  // namespace frit::shader
