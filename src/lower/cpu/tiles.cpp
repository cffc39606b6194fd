// The nest for elementwise work with transposed operands. It takes the two innermost axes in tiles. Each such
// operand's tile is first transposed into scratch through registers, so that every cache line is read once.

#include <algorithm>
#include <numeric>

#include "frit/detail/message.hpp"
#include "lower/cpu/nests.hpp"
#include "lower/cpu/routines.hpp"

namespace frit::lower::cpu {
namespace {

constexpr std::int64_t tile_rows = 64;
constexpr std::int64_t tile_columns = 128;
constexpr std::int64_t tile_stride = tile_columns + 16;
constexpr std::size_t most_transposed = 4;

enum Size : std::uint8_t { tile_count, tiles_per_task, tiles_down, tiles_across };

template <class Size>
Size take_tile(ScratchLayout<Size>& layout, DType dtype, Size zero) {
  return layout.take(zero + tile_rows * tile_stride, product_type(dtype));
}

kernel::Kernel emit(const Form& form, const Target& target, const std::vector<int>& transposed) {
  Builder builder(name(form));
  const Body body(builder, form, target.features);
  const auto size = [&](Size which) { return builder.size(first_launch_size(form) + which); };
  const int down = form.rank() - 2;
  const int across = down + 1;
  std::vector<int> stores(form.stores.size());
  std::iota(stores.begin(), stores.end(), 0);
  std::vector<Value> digits = extents(builder, 0, form.rank());
  digits[down] = size(tiles_down);
  digits[across] = size(tiles_across);

  const auto emit_tile = [&](Value, const std::vector<Value>& indices) {
    const Value top = indices[down] * tile_rows;
    const Value left = indices[across] * tile_columns;
    const Value rows = min(builder.size(down) - top, tile_rows);
    const Value columns = min(builder.size(across) - left, tile_columns);
    const Point corner = place(body.origin(), 0, indices).at(down, top).at(across, left);
    ScratchLayout<Value> layout{builder.index(0)};
    std::vector<Value> tiles;
    for (const int term : transposed) {
      const Access& access = form.accesses[form.terms[term].access];
      const DType wide = product_type(access.dtype);
      tiles.push_back(builder.scratch(wide, take_tile(layout, access.dtype, builder.index(0))));
      builder.call(pack_panels(access.dtype, wide, Contiguous::depth, target),
                   {body.address(access, corner), 1, builder.size(access.stride(across)), rows, columns,
                    tiles.back(), register_tile(wide, target).width(), tile_stride});
    }
    builder.loop(rows, [&](Value row) {
      for_vectors(
          builder, 0, columns, {target.vector_bytes / 4, 1}, [&](Value column, int lanes, Value count) {
            TermValues values = body.no_values();
            for (std::size_t i = 0; i < tiles.size(); ++i) {
              const Value wide = load(tiles[i], row * tile_stride + column, lanes);
              const DType held = kernel::register_type(form.terms[transposed[i]].dtype);
              values[transposed[i]] = held == wide.dtype() ? wide : convert(wide, held);
            }
            body.write(stores, corner.at(down, top + row).along(across, left + column, lanes, count), values);
          });
    });
  };
  const Value first = builder.task_index() * size(tiles_per_task);
  for_positions(builder, digits, first, min(first + size(tiles_per_task), size(tile_count)), emit_tile);
  return builder.finish();
}

}  // namespace

std::optional<Lowering> lower_tiles(const Fusion& fusion, const Target& target, int threads) {
  const Form& form = fusion.form;
  const int across = form.rank() - 1;
  if (form.heavy || form.reduced_rank > 0 || across == 0 || fusion.sizes[across - 1] < 4) return std::nullopt;
  std::vector<int> transposed;
  std::string variant = "tiles";
  ScratchLayout<std::int64_t> layout{0};
  for (int i = 0; i < static_cast<int>(form.terms.size()) && transposed.size() < most_transposed; ++i) {
    const Term& term = form.terms[i];
    if (term.kind != Term::Kind::load || !term.operands.empty()) continue;
    const Access& access = form.accesses[term.access];
    if (access.steps[across] != Step::any || fusion.sizes[access.stride(across - 1)] != 1) continue;
    transposed.push_back(i);
    variant += detail::text(' ', i);
    take_tile<std::int64_t>(layout, term.dtype, 0);
  }
  if (transposed.empty()) return std::nullopt;
  const std::int64_t down = ceil_divide(fusion.sizes[across - 1], tile_rows);
  const std::int64_t wide = ceil_divide(fusion.sizes[across], tile_columns);
  const std::int64_t tiles = fusion.points(0, across - 1) * down * wide;
  const std::int64_t per_task =
      ceil_divide(tiles, task_count(fusion.parallel_points() * (cost(form) + 4), threads));
  return Lowering{{{variant,
                    [&target, transposed](const Form& same) { return emit(same, target, transposed); },
                    {tiles, per_task, down, wide},
                    ceil_divide(tiles, per_task),
                    layout.end}}};
}

}  // namespace frit::lower::cpu
