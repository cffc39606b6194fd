// A tiled matrix product. A workgroup makes a square of the result from tiles in shared memory, and each of
// its threads keeps a few rows of a few columns in vectors.

#pragma once

#include <frit/kernel.hpp>

namespace example {

using frit::FloatElement;
using frit::Tensor;
using namespace frit::kernels;

template <FloatElement T, int Tile, int Rows, int Columns>
void multiply(Input<T> a, Input<T> b, Output<T> c) {
  using Sum = Accumulator<T>;
  const Int top = workgroup_index(0) * Tile, left = workgroup_index(1) * Tile;
  const Int row = thread_index() / (Tile / Columns) * Rows,
            column = thread_index() % (Tile / Columns) * Columns;

  // Past the matrix's edges a tile holds zeros.
  const auto fill = [](const Shared<Sum>& tile, const Input<T>& matrix, const Int& top, const Int& left) {
    loop(thread_index(), Tile * Tile, workgroup_size(), [&](const Int& place) {
      const Int i = top + place / Tile, j = left + place % Tile;
      when(
          i < matrix.shape(0) && j < matrix.shape(1), [&] { tile[place] = cast<Sum>(matrix(i, j)); },
          [&] { tile[place] = 0; });
    });
  };

  const Shared<Sum> a_tile({Tile, Tile}), b_tile({Tile, Tile});
  std::array<Variable<Sum, Columns>, Rows> sums;
  loop(0, a.shape(1), Tile, [&](const Int& depth) {
    fill(a_tile, a, top, depth);
    fill(b_tile, b, depth, left);
    barrier();
    loop(Tile, [&](const Int& k) {
      const auto line = vector_at<Columns>(b_tile, k, column);
      // A C++ loop runs while the kernel is recorded, and so is unrolled.
      for (int i = 0; i < Rows; ++i) sums[i] = fma(a_tile(row + i, k), line, sums[i]);
    });
    barrier();
  });

  for (int i = 0; i < Rows; ++i) {
    for (int j = 0; j < Columns; ++j) {
      const Int y = top + row + i, x = left + column + j;
      when(y < c.shape(0) && x < c.shape(1), [&] { c(y, x) = cast<T>(sums[i][j]); });
    }
  }
}

template <FloatElement T>
Tensor matmul(const Tensor& a, const Tensor& b) {
  constexpr int tile = 32, rows = 4, columns = 8;
  return launch({.name = "tiled_matmul",
                 .workgroups = {divide_up(a.shape(0), tile), divide_up(b.shape(1), tile)},
                 .threads = tile * tile / (rows * columns)},
                multiply<T, tile, rows, columns>, a, b, Uninitialized{{a.shape(0), b.shape(1)}});
}

}  // namespace example
