// The nest for many rows that are too short to fill vectors. A block of rows is transposed into scratch, so
// that each lane has a row of its own: nothing is masked, and no reduction crosses lanes. Results go back the
// same way.

#include <algorithm>

#include "frit/detail/message.hpp"
#include "lower/cpu/nests.hpp"
#include "lower/cpu/shuffles.hpp"
#include "lower/cpu/totals.hpp"

namespace frit::lower::cpu {
namespace {

// The last block also takes the rows that are left over, so that every block fills a vector.
constexpr std::int64_t block_rows = 64;
constexpr std::int64_t tile_stride = 2 * block_rows + 16;
constexpr std::int64_t fewest_rows = 512;
constexpr std::size_t most_transposed = 8;

enum Size : std::uint8_t { block_count, blocks_per_task, blocks_per_axis };

struct Variant {
  int row_axis;
  int column_axis;
  int length;                   // Of a row if that is less than a vector, and otherwise 0.
  std::vector<int> transposed;  // Accesses that run along the rows.
  std::vector<int> contiguous;  // Those that run across them, as the vectors do.
};

template <class Size>
Size take_tile(ScratchLayout<Size>& layout, Size length, DType dtype) {
  return layout.take(length * tile_stride, dtype);
}

Form with_contiguous_steps(Form form, const Variant& variant) {
  for (const int access : variant.contiguous) form.accesses[access].steps[variant.row_axis] = Step::one;
  return form;
}

class ShortRowNest {
 public:
  ShortRowNest(const Form& form, const Target& target, const Variant& variant)
      : form_(with_contiguous_steps(form, variant)),
        variant_(variant),
        features_(target.features),
        lanes_(target.vector_bytes / 4),
        builder_(name(form)),
        body_(builder_, form_, features_),
        passes_(form_),
        kept_(terms_worth_keeping(form_, passes_)),
        length_(variant.length > 0 ? builder_.index(variant.length) : builder_.size(variant.column_axis)),
        access_tiles_(form.accesses.size()),
        term_tiles_(form.terms.size()) {
    ScratchLayout<Value> layout{builder_.index(0)};
    const auto tile = [&](DType dtype) { return builder_.scratch(dtype, take_tile(layout, length_, dtype)); };
    for (const int access : variant.transposed)
      access_tiles_[access] = tile(kernel::memory_type(form.accesses[access].dtype));
    for (const std::vector<int>& terms : kept_) {
      for (const int term : terms) term_tiles_[term] = tile(kernel::register_type(form.terms[term].dtype));
    }
    if (form.reduced_rank == 0) std::swap(passes_.row_stores, passes_.point_stores);
  }

  kernel::Kernel emit() {
    std::vector<Value> digits = extents(builder_, 0, form_.rank() - 2);
    digits.push_back(size(blocks_per_axis));
    const Value first = builder_.task_index() * size(blocks_per_task);
    for_positions(builder_, digits, first, min(first + size(blocks_per_task), size(block_count)),
                  [&](Value, const std::vector<Value>& indices) {
                    const Value top = indices.back() * block_rows;
                    const Value left = builder_.size(variant_.row_axis) - top;
                    emit_block(place(body_.origin(), 0, indices)
                                   .at(variant_.row_axis, top)
                                   .at(variant_.column_axis, builder_.index(0)),
                               select(left < 2 * block_rows, left, block_rows));
                  });
    return builder_.finish();
  }

 private:
  Value size(Size which) { return builder_.size(first_launch_size(form_) + which); }
  bool is_written(int access) const { return std::ranges::count(form_.stores, access, &Store::access) > 0; }

  void emit_block(const Point& corner, Value rows) {
    for (const int access : variant_.transposed) {
      if (!is_written(access)) move_tile(access, corner, rows);
    }
    const int work = cost(form_);
    const Vectors vectors{lanes_, work > 120 ? 0 : work > 60 ? 2 : 4};
    for_vectors(builder_, 0, rows, vectors, [&](Value row, int lanes, Value count) {
      emit_rows(corner.along(variant_.row_axis, corner.indices[variant_.row_axis] + row, lanes, count), row);
    });
    for (const int access : variant_.transposed) {
      if (is_written(access)) move_tile(access, corner, rows);
    }
  }

  // Fills the tile of a load, or empties that of a store. The last vectors each way overlap those before
  // them.
  void move_tile(int number, const Point& corner, Value rows) {
    const Access& access = form_.accesses[number];
    const bool writes = is_written(number);
    const bool is_square = variant_.length == 0;
    const auto move = [&](Value in_memory, Value memory_stride, Value in_tile) {
      const Value tile_step = builder_.index(tile_stride);
      std::vector<Value> vectors(is_square ? lanes_ : variant_.length);
      for (int i = 0; i < std::ssize(vectors); ++i)
        vectors[i] =
            writes ? load(in_tile, i * tile_step, lanes_) : load(in_memory, i * memory_stride, lanes_);
      if (is_square) {
        transpose(vectors);
      } else {
        vectors = writes ? interleave(vectors) : deinterleave(vectors);
      }
      for (int i = 0; i < std::ssize(vectors); ++i)
        writes ? store(in_memory, i * memory_stride, vectors[i]) : store(in_tile, i * tile_step, vectors[i]);
    };
    const Value row_stride = builder_.size(access.stride(variant_.row_axis));
    builder_.loop(0, rows, lanes_, [&](Value next_row) {
      const Value row = min(next_row, rows - lanes_);
      const Value in_memory = advance(body_.address(access, corner), row * row_stride);
      const Value in_tile = advance(access_tiles_[number], row);
      if (!is_square) return move(in_memory, builder_.index(lanes_), in_tile);
      builder_.loop(0, length_, lanes_, [&](Value next_column) {
        const Value column = min(next_column, length_ - lanes_);
        move(advance(in_memory, column), row_stride, advance(in_tile, column * tile_stride));
      });
    });
  }

  // Memory is idle while a block is computed, so each column fetches its share of what these rows will write,
  // and of what their counterparts in the next block will read.
  void prefetch_share(const Point& point, Value column) {
    for (const int number : variant_.transposed) {
      const Access& access = form_.accesses[number];
      const Value ahead =
          builder_.size(access.stride(variant_.row_axis)) * (is_written(number) ? 0 : block_rows);
      prefetch_lanes(advance(body_.address(access, point), ahead + column * point.lanes), point.lanes);
    }
  }

  // `body(point, values, slot)` for each column. `values` are `results`, the transposed loads, and what the
  // passes before `pass` kept; `slot` is the place in a tile.
  void for_columns(const Point& point, Value row, int pass, const TermValues& results,
                   const std::function<void(const Point&, TermValues&, Value)>& body) {
    builder_.loop(length_, [&](Value column) {
      const Value slot = column * tile_stride + row;
      if (pass == std::max(passes_.count() - 1, 0)) prefetch_share(point, column);
      TermValues values = results;
      for (std::size_t i = 0; i < values.size(); ++i) {
        const Term& term = form_.terms[i];
        if (term.kind == Term::Kind::load && access_tiles_[term.access])
          values[i] = decode(load(access_tiles_[term.access], slot, point.lanes), term.dtype, features_);
      }
      for (int earlier = 0; earlier < pass; ++earlier) {
        for (const int term : kept_[earlier]) values[term] = load(term_tiles_[term], slot, point.lanes);
      }
      body(point.at(variant_.column_axis, column), values, slot);
    });
  }

  void reduce(int pass, const Point& point, Value row, TermValues& results) {
    const std::vector<int>& terms = passes_.reductions[pass];
    std::vector<Reduction> reductions;
    std::vector<Variable> runs;
    for (const int term : terms) {
      reductions.emplace_back(body_, form_, passes_, term);
      runs.emplace_back(reductions.back().empty_run(point.lanes));
    }
    for_columns(point, row, pass, results, [&](const Point& here, TermValues& values, Value slot) {
      for (std::size_t i = 0; i < terms.size(); ++i)
        runs[i].set(
            reductions[i].add_to_run(runs[i].get(), body_.evaluate(reductions[i].operand(), here, values)));
      for (const int term : kept_[pass])
        store(term_tiles_[term], slot, splat(body_.evaluate(term, here, values), here.lanes));
    });
    for (std::size_t i = 0; i < terms.size(); ++i) results[terms[i]] = reductions[i].result(runs[i].get());
  }

  void emit_rows(const Point& point, Value row) {
    TermValues results = body_.no_values();
    for (int pass = 0; pass < passes_.count(); ++pass) reduce(pass, point, row, results);
    TermValues row_values = results;
    body_.write(passes_.row_stores, point, row_values);
    if (passes_.point_stores.empty()) return;
    for_columns(point, row, passes_.count(), results, [&](const Point& here, TermValues& values, Value slot) {
      std::vector<int> direct;
      for (const int number : passes_.point_stores) {
        const Store& target = form_.stores[number];
        if (const Value tile = access_tiles_[target.access]) {
          const Value value = splat(body_.evaluate(target.term, here, values), here.lanes);
          store(tile, slot, encode(value, form_.accesses[target.access].dtype, features_));
        } else {
          direct.push_back(number);
        }
      }
      body_.write(direct, here, values);
    });
  }

  Form form_;
  const Variant& variant_;
  kernel::Features features_;
  int lanes_;
  Builder builder_;
  Body body_;
  Passes passes_;
  std::vector<std::vector<int>> kept_;
  Value length_;
  std::vector<Value> access_tiles_;  // For each transposed access, its elements as they are stored.
  std::vector<Value> term_tiles_;    // For each kept term.
};

std::optional<Variant> choose_variant(const Fusion& fusion, const Target& target) {
  const Form& form = fusion.form;
  const auto is_plain = [](const Store& store) { return store.mode == Store::Mode::set && store.index < 0; };
  const auto is_gather = [](const Term& term) {
    return term.kind == Term::Kind::load && !term.operands.empty();
  };
  if (form.heavy || form.ordered || form.rank() < 2 || form.reduced_rank > 1 ||
      !std::ranges::all_of(form.stores, is_plain) || std::ranges::any_of(form.terms, is_gather)) {
    return std::nullopt;
  }
  Variant variant{form.rank() - 2, form.rank() - 1};
  if (form.reduced_rank == 0 && fusion.sizes[variant.row_axis] < fusion.sizes[variant.column_axis])
    std::swap(variant.row_axis, variant.column_axis);
  const std::int64_t length = fusion.sizes[variant.column_axis];
  const Vectors usual = choose_vectors(form, target);
  const int too_long = form.reduced_rank > 0 ? 4 * usual.lanes : std::max(usual.lanes, usual.wide());
  if (length >= too_long || fusion.sizes[variant.row_axis] < fewest_rows) return std::nullopt;
  variant.length = length < usual.lanes ? static_cast<int>(length) : 0;

  for (int number = 0; number < std::ssize(form.accesses); ++number) {
    const Access& access = form.accesses[number];
    const std::int64_t row_stride = fusion.sizes[access.stride(variant.row_axis)];
    if (access.buffer < 0 || row_stride == 0) continue;
    if (row_stride == 1) {
      variant.contiguous.push_back(number);
    } else if (fusion.sizes[access.stride(variant.column_axis)] == 1 &&
               (variant.length == 0 || row_stride == length)) {
      variant.transposed.push_back(number);
    } else {
      return std::nullopt;
    }
  }
  if (variant.transposed.empty() || variant.transposed.size() > most_transposed) return std::nullopt;
  return variant;
}

}  // namespace

std::optional<Lowering> lower_short_rows(const Fusion& fusion, const Target& target, int threads) {
  const std::optional<Variant> chosen = choose_variant(fusion, target);
  if (!chosen) return std::nullopt;
  const Variant& variant = *chosen;
  const Form& form = fusion.form;
  const std::int64_t length = fusion.sizes[variant.column_axis];
  std::string text = detail::text("short rows ", variant.row_axis, ' ', variant.length);
  ScratchLayout<std::int64_t> layout{0};
  for (const int access : variant.contiguous) text += detail::text(" c", access);
  for (const int access : variant.transposed) {
    text += detail::text(" t", access);
    take_tile(layout, length, kernel::memory_type(form.accesses[access].dtype));
  }
  for (const std::vector<int>& terms : terms_worth_keeping(form, Passes(form))) {
    for (const int term : terms) take_tile(layout, length, kernel::register_type(form.terms[term].dtype));
  }
  const std::int64_t per_axis = fusion.sizes[variant.row_axis] / block_rows;
  const std::int64_t blocks = fusion.points(0, form.rank() - 2) * per_axis;
  const std::int64_t work = fusion.points(0, form.rank()) * (cost(form) + 4);
  const std::int64_t per_task = ceil_divide(blocks, task_count(work, threads));
  return Lowering{
      {{text,
        [&target, variant](const Form& same) { return ShortRowNest(same, target, variant).emit(); },
        {blocks, per_task, per_axis},
        ceil_divide(blocks, per_task),
        layout.end}}};
}

}  // namespace frit::lower::cpu
