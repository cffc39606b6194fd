#include "lower/gpu/templates/core_product.hpp"

namespace frit::lower::gpu::templates {
namespace {

using kernel::copy_bytes;
using kernel::panel_line_bytes;

constexpr int panel_chunks = panel_line_bytes / copy_bytes;

}  // namespace

MatrixUnits matrix_units(const Target& target) {
  if (target.compute_capability == 90) return MatrixUnits::tiles;
  return target.compute_capability >= 80 ? MatrixUnits::fragments : MatrixUnits::none;
}

Value SharedTile::offset(Value line, Value chunk) const {
  return (chunk >> 3) * panel_bytes() + line * panel_line_bytes + ((chunk ^ line) & 7) * copy_bytes;
}

void SharedTile::fill(int threads, Value first, Value stride, Value count, Value length) const {
  Builder& builder = start.builder();
  const int element_bytes = first.dtype().size_in_bytes();
  const int chunks = line_bytes / copy_bytes;
  const int pass = threads / chunks;
  const Value line = builder.thread_index() / chunks;
  const Value chunk = builder.thread_index() % chunks;
  const Value source = advance(bitcast(first, uint8), convert(line, int64) * stride * element_bytes +
                                                          convert(chunk * copy_bytes, int64));
  const auto copy_all = [&](const std::function<Operand(int)>& bytes) {
    for (int further = 0; further < lines; further += pass) {
      // The pattern repeats every eight lines, so most of the distance is a constant.
      const Value place = advance(start, offset(line + further % 8, chunk));
      copy_async(advance(place, further / 8 * 8 * panel_line_bytes),
                 advance(source, stride * (further * element_bytes)), bytes(further));
    }
  };
  builder.branch((count >= lines) & (length >= line_bytes / element_bytes),
                 [&] { copy_all([](int) { return copy_bytes; }); },
                 [&] {
                   const Value left = min(length, line_bytes) * element_bytes - chunk * copy_bytes;
                   const Value bytes = clamp_count(left, copy_bytes);
                   copy_all([&](int further) { return select(line + further < count, bytes, 0); });
                 });
}

std::string to_string(const CoreTiling& tiling) {
  return detail::text(Shape{tiling.rows, tiling.columns, tiling.down, tiling.across});
}

CoreProduct::CoreProduct(Builder& builder, MatrixUnits units, DType element, const CoreTiling& tiling)
    : builder_(builder),
      units_(units),
      element_(element),
      tiling_(tiling),
      row_fragments_(tiling.rows / tiling.down / 16),
      column_fragments_(tiling.columns / tiling.across / 8),
      sums_(builder.array(kernel::MatrixProduct{element}.sum_type(),
                          std::int64_t{4} * row_fragments_ * column_fragments_)),
      lane_(builder.thread_index() % subgroup) {
  // Reading it from one thread tells the compiler that the whole subgroup has one value.
  const Value which = subgroup_read(builder.thread_index() / subgroup, 0);
  first_row_ = (which & (tiling.down - 1)) * 16;
  first_column_ =
      tiling.across == 1 ? builder.constant(int32, 0) : which / tiling.down * (8 * column_fragments_);
  clear();
}

void CoreProduct::clear() const {
  for (int i = 0; i < 4 * row_fragments_ * column_fragments_; ++i) {
    store(sums_, i, builder_.constant(sums_.dtype(), 0));
  }
}

Value CoreProduct::row(int i) const { return first_row_ + lane_ / 4 + (fragment_row(i / 2) + i % 2 * 8); }

Value CoreProduct::column(int j) const { return first_column_ + lane_ % 4 * 2 + (j / 2 * 8 + j % 2); }

std::vector<Run> CoreProduct::runs() const {
  std::vector<Run> result;
  for (int i = 0; i < thread_rows(); ++i) {
    for (int j = 0; j < thread_columns(); j += 2) {
      result.push_back({row(i), column(j), kernel::make_vector(std::array{get(i, j), get(i, j + 1)})});
    }
  }
  return result;
}

std::vector<Value> CoreProduct::as_fragments() const {
  const auto pair = [&](int i, int j) { return pack_halves(element_, get(i, j), get(i, j + 1)); };
  std::vector<Value> result;
  for (int j = 0; j < thread_columns(); j += 4) {
    for (int i = 0; i < thread_rows(); i += 2) {
      result.push_back(
          kernel::make_vector(std::array{pair(i, j), pair(i + 1, j), pair(i, j + 2), pair(i + 1, j + 2)}));
    }
  }
  return result;
}

int CoreProduct::steps(const SharedTile& tile) const {
  return (tile.by_depth ? tile.lines * element_.size_in_bytes() : tile.line_bytes) /
         kernel::fragment_depth_bytes;
}

// One fragment of a or two of b, `further` rows or columns on from the subgroup's first.
Value CoreProduct::fetch(const SharedTile& tile, bool is_a, int further, int step) const {
  const Value odd = lane_ / 8 % 2;
  const Value late = lane_ / 16;
  const Value place = is_a ? first_row_ + odd * 8 : first_column_ + late * 8;
  const Value depth_half = is_a ? late : odd;
  const Value own = tile.by_depth ? tile.offset(depth_half * 8 + lane_ % 8, place >> 3)
                                  : tile.offset(place + lane_ % 8, depth_half);
  // These share no bits with the thread's own line and chunk, so a few registers serve the whole tile.
  const int line = tile.by_depth ? 16 * step : further;
  const int chunk = tile.by_depth ? further / 8 : 2 * step;
  const Value near = advance(tile.start, own ^ (chunk % panel_chunks * copy_bytes));
  return load_fragments(advance(near, chunk / panel_chunks * tile.panel_bytes() + line * panel_line_bytes),
                        tile.by_depth);
}

// The tile from row or column `first` + `further` on, both multiples of 64.
Value CoreProduct::describe(const SharedTile& tile, Value first, int further, int step) const {
  const int place_bytes = tile.by_depth ? tile.panel_bytes() / 64 : panel_line_bytes;
  const int depth_bytes = step * kernel::fragment_depth_bytes;
  const int step_bytes =
      tile.by_depth ? 16 * step * panel_line_bytes
                    : depth_bytes / panel_line_bytes * tile.panel_bytes() + depth_bytes % panel_line_bytes;
  return describe_tile(advance(tile.start, first * place_bytes), tile.panel_bytes()) +
         (further * place_bytes + step_bytes) / 16;
}

void CoreProduct::multiply(const Source& a, bool a_by_depth, const SharedTile& b, bool keep) {
  const auto sums = [&](int i, int j) { return advance(sums_, index(2 * i, 2 * j)); };
  if (units_ == MatrixUnits::tiles) {
    begin_products(sums_);
    for (int step = 0; step < steps(b); ++step) {
      for (int i = 0; i < row_fragments_; ++i) {
        multiply_tiles({element_, 8 * column_fragments_, a_by_depth, b.by_depth}, sums(i, 0), a(i, step),
                       describe(b, first_column_, 0, step), keep || step > 0);
      }
    }
    return commit_products(builder_);
  }
  if (!keep) clear();
  std::vector<Value> left(row_fragments_);
  for (int step = 0; step < steps(b); ++step) {
    for (int i = 0; i < row_fragments_; ++i) left[i] = a(i, step);
    for (int j = 0; j < column_fragments_; j += 2) {
      const Value right = fetch(b, false, 8 * j, step);
      for (int i = 0; i < row_fragments_; ++i) {
        multiply_fragments(element_, sums(i, j), left[i], take_lanes(right, 0, 2));
        multiply_fragments(element_, sums(i, j + 1), left[i], take_lanes(right, 2, 2));
      }
    }
  }
}

void CoreProduct::start(const SharedTile& a, const SharedTile& b, bool keep) {
  const auto source = [&](int i, int step) {
    return units_ == MatrixUnits::tiles ? describe(a, first_row_ & -64, fragment_row(i), step)
                                        : fetch(a, true, fragment_row(i), step);
  };
  multiply(source, a.by_depth, b, keep);
}

void CoreProduct::start(const std::vector<Value>& a, const SharedTile& b) {
  multiply([&](int i, int step) { return a[step * row_fragments_ + i]; }, false, b, true);
}

void CoreProduct::await(int pending) {
  if (units_ == MatrixUnits::tiles) await_products(sums_, pending);
}

void await_tiles(Builder& builder, MatrixUnits units, int pending) {
  await_copies(builder, pending);
  if (units == MatrixUnits::tiles) publish_tiles(builder);
  builder.barrier();
}

}  // namespace frit::lower::gpu::templates
