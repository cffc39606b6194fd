#pragma once

#include <array>

#include "lower/cpu/routines.hpp"
#include "lower/cpu/template.hpp"

/// What the packed matmul's kernel and its planning share. The *left* operand's lines are the rows of the
/// sums, and the *right* one is packed. They are a and b, or b and a when the transposed product is computed.
namespace frit::lower::cpu::matmul {

/// Which way round it goes and what it copies are sizes, so that a new batch size compiles nothing.
enum Size : std::uint8_t {
  task_rows,
  task_columns,
  row_tasks,
  column_tasks,
  block_columns,
  slab_depth,
  strip_rows,  // How many are prepared and finished at once.
  is_swapped,
  row_source,
};

/// How the left operand's rows reach the multiplying routine. Kept copies serve all of a task's blocks.
enum RowSource : std::uint8_t { in_place, copied, kept };

struct Variant {
  std::array<Contiguous, 2> layouts;  ///< Of a and b. `columns` is for an operand that runs across its lines.
  DType packed;                       ///< The product's wide type, or `pairs`.
  DType wide;                         ///< Of the sums.

  bool pairs_bf16() const { return packed == pairs && wide == float32; }
  int depth_per_word() const { return packed == pairs ? 2 : 1; }
  bool can_stay_in_place(int operand, DType dtype) const {
    return layouts[operand] == Contiguous::depth &&
           (packed == pairs ? pairs_bf16() : kernel::memory_type(dtype) == packed);
  }
  bool transposes(int operand) const { return layouts[operand] == Contiguous::columns; }
};

/// What is transposed moves by whole cache lines, and so in strips of this many rows.
inline constexpr int tall_strip = 48;

/// A task on floats with fewer panels than this goes to `multiply_few_columns`.
inline constexpr std::int64_t few_panels = 4;

/// An operand as lines along the depth: the rows of a, or the columns of b.
template <class Size>
struct Lines {
  DType dtype;
  Size count, stride, depth_stride;
};

template <class Operand>
auto lines_of(const Operand& a, const Operand& b) {
  return std::array{Lines{a.dtype(), a.extent(-2), a.stride(-2), a.stride(-1)},
                    Lines{b.dtype(), b.extent(-1), b.stride(-1), b.stride(-2)}};
}

template <class Size>
struct Scratch {
  /// `copied_rows` and `summed_rows` are how many are held at once. The copies come last, so that a kernel
  /// need not know their count.
  Scratch(Variant variant, Tile tile, Size copied_rows, Size summed_rows, Size columns, Size slab,
          Size zero) {
    const DType word = word_type(variant.packed);
    // Strides are kept off powers of two, where rows would fight over the same cache sets.
    const Size words = (slab / variant.depth_per_word() + 63) & -64;
    copy_stride = words + 16;
    panel_stride = words * tile.width() + 16;
    sum_stride = columns + 16;
    ScratchLayout<Size> layout{zero};
    panels = layout.take(panel_stride * (columns / tile.width()), word);
    turned = layout.take(sum_stride * turned_stride, word);
    paired = layout.take(words * (variant.packed == pairs ? turned_stride : 0), word);
    sums = layout.take(sum_stride * (summed_rows + 1), word);
    copies = layout.take(copy_stride * (copied_rows + 16), word);
    bytes = layout.end;
  }

  static constexpr int turned_stride = 80;
  Size copy_stride, panel_stride, sum_stride, panels, turned, paired, sums, copies, bytes;
};

kernel::Kernel emit(const Form& form, const Target& target, Variant variant);

}  // namespace frit::lower::cpu::matmul
