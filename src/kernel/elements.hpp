#pragma once

#include <span>

#include "kernel/builder.hpp"
#include "kernel/scalar_op.hpp"

/// Tensor elements in kernel IR. Each real dtype has a type in memory and a type in registers, where a float
/// narrower than f32 is an f32 that holds one of its values exactly. Everything works at any number of lanes,
/// and gives the same bits at each.
namespace frit::kernel {

/// What a target does in one instruction.
struct Features {
  bool f16_conversion = false;   ///< `convert` between f16 and f32.
  bool bf16_conversion = false;  ///< `convert` from f32 to bf16.
  bool exact_fma = true;         ///< Whether `fma` is sure to round once.
  bool relaxed_flex32 = false;   ///< Whether flex32 has arithmetic of its own, with less precision.
  bool byte_dot = false;         ///< `Opcode::byte_dot`.
  bool bf16_dot = false;         ///< `Opcode::bf16_dot`.
};

/// u8 for bool and the 8-bit floats, u16 for the 16-bit floats, f32 for flex32, else `dtype`.
DType memory_type(DType dtype);
/// f32 for the floats up to f32, else `dtype`.
DType register_type(DType dtype);

/// An element of `dtype`, from its memory type to its register type. Any byte but 0 is true.
Value decode(Value stored, DType dtype, const Features& features);
/// From the register type to the memory type, rounding to nearest even if the value is not one of `dtype`.
Value encode(Value value, DType dtype, const Features& features);

/// `op` as the semantics define it, on registers. `from` is the dtype of the last operand, and `to` the
/// result's. `real`, `imag` and `complex` do not reach kernels.
Value apply(ScalarOp op, DType from, DType to, std::span<const Value> operands, const Features& features);

}  // namespace frit::kernel
