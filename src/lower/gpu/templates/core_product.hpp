#pragma once

#include "kernel/matrix.hpp"
#include "lower/gpu/templates/template.hpp"

namespace frit::lower::gpu::templates {

/// Who issues a target's matrix instructions: nobody, each subgroup, or groups of four subgroups.
enum class MatrixUnits : std::uint8_t { none, fragments, tiles };

MatrixUnits matrix_units(const Target& target);

/// Rows of a or columns of b in shared memory, laid out as kernel/matrix.hpp says.
struct SharedTile {
  Value start;
  int lines, line_bytes;
  bool by_depth;  ///< Whether there is a line for each depth.

  int bytes() const { return lines * line_bytes; }
  int panel_bytes() const { return lines * kernel::panel_line_bytes; }
  /// The place of the 16 bytes number `chunk` of a line.
  Value offset(Value line, Value chunk) const;

  /// Has `threads` threads start to copy `count` (i32) lines of `length` (i32) elements, which lie `stride`
  /// elements apart from the aligned `first` on. The rest of the tile becomes 0.
  void fill(int threads, Value first, Value stride, Value count, Value length) const;
};

/// How a block of a product is shared out among subgroups. With `MatrixUnits::tiles`, `down` is a multiple of
/// 4.
struct CoreTiling {
  int rows, columns;
  int down, across;

  int threads() const { return down * across * subgroup; }
};

std::string to_string(const CoreTiling& tiling);

/// A block of a matrix product on matrix units.
class CoreProduct {
 public:
  /// The sums start at 0.
  CoreProduct(Builder& builder, MatrixUnits units, DType element, const CoreTiling& tiling);

  /// Starts to multiply two tiles, and to add the product to the sums or else, without `keep`, replace them.
  void start(const SharedTile& a, const SharedTile& b, bool keep = true);
  /// The same where a is what `as_fragments` gave.
  void start(const std::vector<Value>& a, const SharedTile& b);
  /// Waits for all but the last `pending` products that any `CoreProduct` has started.
  void await(int pending);

  /// A thread has sums in this many rows and columns. Four neighbouring threads share each row.
  int thread_rows() const { return 2 * row_fragments_; }
  int thread_columns() const { return 2 * column_fragments_; }
  Value row(int i) const;
  Value column(int j) const;
  Value get(int i, int j) const { return load(sums_, index(i, j)); }
  void set(int i, int j, Value sum) const { store(sums_, index(i, j), sum); }

  std::vector<Run> runs() const;
  /// The sums, rounded to 16 bits, as the left side of another product with the same rows.
  std::vector<Value> as_fragments() const;

 private:
  using Source = std::function<Value(int fragment, int step)>;

  int index(int i, int j) const { return (i / 2 * column_fragments_ + j / 2) * 4 + i % 2 * 2 + j % 2; }
  int fragment_row(int fragment) const { return fragment * 16 * tiling_.down; }
  int steps(const SharedTile& tile) const;
  void clear() const;
  Value fetch(const SharedTile& tile, bool is_a, int further, int step) const;
  Value describe(const SharedTile& tile, Value first, int further, int step) const;
  void multiply(const Source& a, bool a_by_depth, const SharedTile& b, bool keep);

  Builder& builder_;
  MatrixUnits units_;
  DType element_;
  CoreTiling tiling_;
  int row_fragments_, column_fragments_;
  Value sums_, lane_, first_row_, first_column_;
};

/// Waits for all but this thread's last `pending` groups of copies, and for the other threads to do so.
void await_tiles(Builder& builder, MatrixUnits units, int pending);

}  // namespace frit::lower::gpu::templates
