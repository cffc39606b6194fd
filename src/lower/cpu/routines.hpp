#pragma once

#include <memory>

#include "lower/cpu/loops.hpp"

/// The routines that the templates call. They compute in a `wide` type (f32, f64, i32 or i64) and read any
/// narrower `dtype`. Strides count elements, and no count is 0.
namespace frit::lower::cpu {

using Routine = std::shared_ptr<const kernel::Kernel>;

/// As the wide type of `pack_panels` and `multiply_rows`: two consecutive depths share an i32, whose two
/// products are one instruction. `multiply_rows` counts the depth in these words.
inline constexpr DType pairs = int16;
/// As the wide type of the multiplying routines: `pairs` that hold the bits of bf16, with sums of f32. It
/// needs `Features::bf16_dot`, and takes subnormals for 0.
inline constexpr DType bf16_pairs = bfloat16;
/// What panels are made of.
inline DType word_type(DType wide) { return wide == pairs || wide == bf16_pairs ? int32 : wide; }

/// `length` in equal pieces of about `most` or less, each a multiple of `unit`.
inline std::int64_t even_piece(std::int64_t length, std::int64_t most, std::int64_t unit = 1) {
  return round_up(ceil_divide(length, ceil_divide(length, most)), unit);
}

/// A register tile. Its width is that of a panel: a block of columns packed with the depth outermost.
struct Tile {
  int rows;
  int lanes;
  int vectors;

  int width() const { return lanes * vectors; }
};
Tile register_tile(DType wide, const Target& target);

/// Which of a matrix's strides is 1.
enum class Contiguous : std::uint8_t { columns, depth, neither };
Contiguous contiguous_axis(std::int64_t depth_stride, std::int64_t column_stride);

/// c = a b, or c += a b if `accumulate` is not 0, where b is in panels. It writes whole panels, and up to one
/// row too many. (a, a row stride, a depth stride, rows, depth, b, b panel stride, panels, c, c row stride,
/// accumulate)
Routine multiply_panels(DType wide, const Target& target);
/// The same without the depth stride, which is 1. Its addresses then fit the registers.
Routine multiply_rows(DType wide, const Target& target);
/// `multiply_rows` for floats, where b has so few panels that fetching a takes much of the time. It takes a
/// count of columns for that of panels, leaves out the vectors that are empty, and writes whole strips of
/// rows.
Routine multiply_few_columns(DType wide, const Target& target);
/// `multiply_rows` for `bf16_pairs` that keeps subnormals, at under half the speed.
Routine multiply_tiny_bf16(const Target& target);
/// Whether a product with any of these pairs could meet a subnormal. `stride` and `length` count words.
Value holds_tiny_bf16(Value words, Value stride, Value lines, Value length, const Target& target);

/// Copies a [depth, columns] matrix into panels. It fills the last panel with harmless values, and may write
/// a vector's worth too far along the depth. (source, depth stride, column stride, depth, columns, panels,
/// panel stride, panel depth stride)
Routine pack_panels(DType dtype, DType wide, Contiguous contiguous, const Target& target);

/// Copies a [rows, columns] matrix into rows with unit stride. It may write a vector too far in each.
/// An odd row of pairs ends with a 0. (source, row stride, column stride, rows, columns, destination,
/// destination row stride)
Routine copy_rows(DType dtype, DType wide, bool unit_stride, const Target& target);

/// c = a b for exactly `rows` rows of a, which is wide with unit stride along the depth, reading b as it
/// lies, once. It may write a vector too far in each row of c. (a, a row stride, depth, b, b's other stride,
/// columns, c, c row stride)
Routine multiply_few_rows(DType dtype, DType wide, int rows, Contiguous contiguous, const Target& target);

// For the files that define routines.

/// The routine that `emit` builds, which is done once for each name and kind of target.
Routine define_routine(const std::string& name, const Target& target,
                       const std::function<void(Builder&)>& emit);

/// Consecutive elements of `dtype`, converted to `wide`.
Value load_wide(Value source, const Operand& index, int lanes, Value count, DType dtype, DType wide,
                const Target& target);

}  // namespace frit::lower::cpu
