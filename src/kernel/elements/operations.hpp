#pragma once

#include "kernel/elements.hpp"

/// The parts of `apply`.
namespace frit::kernel {

/// The arithmetic operations and shifts on integers.
Value apply_to_integers(ScalarOp op, std::span<const Value> operands);
/// The arithmetic operations and math functions on floats of `dtype`.
Value apply_to_floats(ScalarOp op, DType dtype, std::span<const Value> operands, const Features& features);

Value cast_element(Value value, DType from, DType to, const Features& features);

/// Threefry-2x32 with 20 rounds. The key, the counter and the result are u64, low word first.
Value threefry(Value key, Value counter);

[[noreturn]] void fail_unsupported(ScalarOp op, DType dtype);

}  // namespace frit::kernel
