#pragma once

#include "kernel/builder.hpp"

/// 64-bit arithmetic on 32-bit words. It has no loop or branch, so the builder drops the half that nobody
/// uses.
namespace frit::kernel::emulation {

/// The bits of a 64-bit integer, as two u32 with the same lanes.
struct Pair {
  Value low, high;
};

/// A bool or an integer of up to 32 bits, by value.
Pair extend(Value a);
/// An f32 or f64, truncated.
Pair from_float(Value a);
/// Rounds once.
Value to_float(Pair a, bool is_signed, DType real);

Pair add(Pair a, Pair b);
Pair subtract(Pair a, Pair b);
Pair multiply(Pair a, Pair b);
/// Truncates.
Pair divide(Pair a, Pair b, bool is_signed);
Pair shift_left(Pair a, Value count);
Pair shift_right(Pair a, Value count, bool is_signed);
Value equal(Pair a, Pair b);
Value less(Pair a, Pair b, bool is_signed);

}  // namespace frit::kernel::emulation
