#pragma once

#include <string>

#include "kernel/builder.hpp"

/// The operations of a GPU's matrix units, and those that feed them. Pointers into shared memory are to u8.
///
/// Each subgroup of 32 threads works on fragments. Thread 4g + t holds these parts of them:
/// - a, 16 rows by 32 bytes of depth: bytes 4t to 4t + 3 of row g, then of row g + 8, then both 16 bytes on;
/// - b, 8 columns by 32 bytes of depth: bytes 4t to 4t + 3 of column g, then 16 bytes on;
/// - sums, 16 rows by 8 columns: columns 2t and 2t + 1 of row g, then of row g + 8.
///
/// A tile is a matrix in shared memory that starts at a multiple of 1024 bytes. Its lines are cut into panels
/// 128 bytes wide, which follow one another. In line i of a panel, the 16 bytes number j are at place
/// j xor (i mod 8), so that eight lines never meet in one bank.
namespace frit::kernel {

inline constexpr int copy_bytes = 16;
inline constexpr int fragment_depth_bytes = 32;
inline constexpr int panel_line_bytes = 128;
inline constexpr int tile_alignment = 1024;

/// True of f16, bf16, i8, and flex32, of which the units read only the upper 19 bits.
bool has_matrix_product(DType element);

/// The `immediate` of the two multiplications, and of `pack_halves`.
struct MatrixProduct {
  DType element;
  int columns = 8;
  /// Whether a tile has a line for each depth, and not for each row of a or column of b.
  bool a_by_depth = false;
  bool b_by_depth = false;

  static MatrixProduct of(const Instruction& instruction);
  std::int64_t immediate() const;
  DType sum_type() const { return element.is_int() ? int32 : float32; }
};

std::string to_string(const MatrixProduct& product);

/// Starts to fill 16 aligned bytes of shared memory: the first `bytes` (i32) from a buffer, the rest with 0.
void copy_async(Value destination, Value source, const Operand& bytes);
/// Makes a group of the copies that this thread has started since the last.
void commit_copies(Builder& builder);
/// Waits for all but this thread's last `pending` groups. Other threads see the bytes after a barrier.
void await_copies(Builder& builder, int pending);

/// Loads four matrices of 8 by 8 16-bit elements; thread 8m + r gives the `line` that is row r of matrix m.
/// In lane m, thread 4g + t gets elements 2t and 2t + 1 of row g, or if `transposed` of column g.
Value load_fragments(Value line, bool transposed);
/// Adds a b to the four private elements at `sums`.
void multiply_fragments(DType element, Value sums, Value a, Value b);

// Four subgroups that start at a multiple of four multiply tiles together, while their threads go on.

/// A u64 that names the part of a tile from `start` on. Adding 1 to it moves the start by 16 bytes.
Value describe_tile(Value start, int panel_bytes);
/// Lets `multiply_tiles` see, after the next barrier, what this thread has put in shared memory.
void publish_tiles(Builder& builder);
/// Hands the array `sums`, and the fragments that the thread has made, to the multiplications that follow.
void begin_products(Value sums);
/// Starts to multiply 64 rows of a by `product.columns` columns of b, over 32 bytes of depth. Subgroup i
/// takes the rows from 16i on, and has one fragment at `sums` for every 8 columns. It adds to them if `keep`,
/// and else replaces them. `b` describes a tile; `a` does too, or is the subgroup's fragment.
void multiply_tiles(const MatrixProduct& product, Value sums, Value a, Value b, bool keep);
/// Makes a group of the multiplications that have started since the last.
void commit_products(Builder& builder);
/// Waits for all but the last `pending` groups. The array `sums` may be read once none of those writes it.
void await_products(Value sums, int pending);

/// Two f32, rounded to f16 or bf16, as the low and the high half of a u32.
Value pack_halves(DType dtype, Value low, Value high);
/// 2 to the power of an f32, within 2 ulp. A result below the least normal number is 0.
Value quick_exp2(Value x);
/// The larger of two f32, or the other if one is NaN.
Value larger_number(Value a, Value b);

}  // namespace frit::kernel
