// The routines that multiply by panels. Each sum has the same order in all of them, and so the same bits.

#include "frit/detail/message.hpp"
#include "lower/cpu/routines.hpp"

namespace frit::lower::cpu {
namespace {

// What the words of a and b hold, and how they are multiplied.
enum class Factors : std::uint8_t { plain, integer_pairs, bf16_pairs, tiny_bf16_pairs };

Factors factors_of(DType wide) {
  return wide == pairs ? Factors::integer_pairs : wide == bf16_pairs ? Factors::bf16_pairs : Factors::plain;
}

// A routine's parameters, and the code for one tile.
struct PanelProduct {
  PanelProduct(Builder& builder, DType wide, Factors factors, bool strided, const Target& target)
      : builder(builder), factors(factors), tile(register_tile(word_type(wide), target)) {
    int sizes = 0;
    a = builder.buffer(0, word_type(wide));
    a_row_stride = builder.size(sizes++);
    a_depth_stride = strided ? builder.size(sizes++) : builder.index(1);
    rows = builder.size(sizes++);
    depth = builder.size(sizes++);
    b = builder.buffer(1, word_type(wide));
    b_panel_stride = builder.size(sizes++);
    across = builder.size(sizes++);
    c = builder.buffer(2, wide == bf16_pairs ? float32 : word_type(wide));
    c_row_stride = builder.size(sizes++);
    accumulate = builder.size(sizes++);
  }

  // A row past the end repeats the last.
  std::vector<Value> strip(Value first, int height) const {
    std::vector<Value> starts(height);
    for (int row = 0; row < height; ++row)
      starts[row] = advance(a, min(first + row, rows - 1) * a_row_stride);
    return starts;
  }

  Value c_row(Value row, Value panel) const { return advance(c, row * c_row_stride + panel * tile.width()); }

  // The strip from row `first` by the first `vectors` of one panel. With `fetch`, the loop over the depth is
  // unrolled and runs that at each of its steps.
  void multiply_tile(const std::vector<Value>& starts, Value first, Value panel, int vectors,
                     const std::function<void(Value)>& fetch) const {
    const auto height = static_cast<int>(starts.size());
    const Value from = advance(b, panel * b_panel_stride);
    std::vector<Variable> sums;
    for (int i = 0; i < height * vectors; ++i)
      sums.emplace_back(splat(builder.constant(c.dtype(), 0), tile.lanes));
    const auto step = [&](Value k) {
      for (int number = 0; number < parts(); ++number) {
        std::vector<Value> b_row(vectors);
        for (int v = 0; v < vectors; ++v)
          b_row[v] = part(load(from, k * tile.width() + v * tile.lanes, tile.lanes), number);
        for (int row = 0; row < height; ++row) {
          const Value element = part(load(starts[row], k * a_depth_stride), number);
          for (int v = 0; v < vectors; ++v) {
            const Variable& sum = sums[row * vectors + v];
            sum.set(multiply_add(element, b_row[v], sum.get()));
          }
        }
      }
    };
    const Value whole = fetch ? depth & -unroll : builder.index(0);
    if (fetch) {
      builder.loop(0, whole, unroll, [&](Value k) {
        for (int i = 0; i < unroll; ++i) step(k + i);
        fetch(k);
      });
    }
    builder.loop(whole, depth, 1, step);
    const auto finish = [&](bool adds) {
      for (int i = 0; i < height * vectors; ++i) {
        const Value to = c_row(first + i / vectors, panel);
        const int column = i % vectors * tile.lanes;
        store(to, column, adds ? load(to, column, tile.lanes) + sums[i].get() : sums[i].get());
      }
    };
    builder.branch(accumulate != 0, [&] { finish(true); }, [&] { finish(false); });
  }

  // A word takes this many multiply-adds, each of one `part`.
  int parts() const { return factors == Factors::tiny_bf16_pairs ? 2 : 1; }
  Value part(Value word, int number) const {
    return parts() == 1 ? word : bitcast(number == 0 ? word & -0x10000 : word << 16, float32);
  }
  Value multiply_add(Value x, Value y, Value sum) const {
    if (factors == Factors::integer_pairs) return sum + pair_dot(x, y);
    if (factors != Factors::bf16_pairs) return fma(x, y, sum);
    return builder.emit(kernel::Opcode::bf16_dot, sum.type(), {sum, splat(x, y.lanes()), y});
  }

  static constexpr int unroll = 4;
  Builder& builder;
  Factors factors;
  Tile tile;
  Value a, a_row_stride, a_depth_stride, rows, depth, b, b_panel_stride, c, c_row_stride, accumulate;
  Value across;  // Panels, or for `multiply_few_columns` columns.
};

// `height` rows from `first`, across every panel.
void multiply_strip(const PanelProduct& product, Value first, int height, bool unrolled) {
  const std::vector<Value> starts = product.strip(first, height);
  product.builder.loop(product.across, [&](Value panel) {
    if (!unrolled) return product.multiply_tile(starts, first, panel, product.tile.vectors, {});
    // The rows of the next strip are fetched meanwhile, two with each panel.
    const Value ahead = advance(product.a, (first + height + min(2 * panel, 4)) * product.a_row_stride);
    for (int row = 0; row < height; ++row) prefetch(product.c_row(first + row, panel), 0);
    product.multiply_tile(starts, first, panel, product.tile.vectors, [&](Value k) {
      for (int row = 0; row < 2; ++row)
        prefetch(advance(ahead, row * product.a_row_stride), k * product.a_depth_stride);
    });
  });
}

Routine define_panel_product(const std::string& name, DType wide, Factors factors, bool strided,
                             const Target& target) {
  return define_routine(detail::text(name, wide), target, [&](Builder& builder) {
    const PanelProduct product(builder, wide, factors, strided, target);
    // Other products pass through a register, and the tile leaves none to spare for unrolling them.
    const bool unrolled = wide.is_float() && product.parts() == 1;
    builder.loop(0, product.rows, product.tile.rows, [&](Value first) {
      const Value left = product.rows - first;
      builder.branch(
          left > 4, [&] { multiply_strip(product, first, product.tile.rows, unrolled); },
          [&] {
            builder.branch(
                left > 2, [&] { multiply_strip(product, first, 4, false); },
                [&] { multiply_strip(product, first, 2, false); });
          });
    });
  });
}

}  // namespace

Routine multiply_panels(DType wide, const Target& target) {
  return define_panel_product("multiply_panels_", wide, factors_of(wide), true, target);
}

Routine multiply_rows(DType wide, const Target& target) {
  return define_panel_product("multiply_rows_", wide, factors_of(wide), false, target);
}

Routine multiply_tiny_bf16(const Target& target) {
  return define_panel_product("multiply_tiny_", bf16_pairs, Factors::tiny_bf16_pairs, false, target);
}

Routine multiply_few_columns(DType wide, const Target& target) {
  return define_routine(detail::text("multiply_few_columns_", wide), target, [&](Builder& builder) {
    const PanelProduct product(builder, wide, factors_of(wide), false, target);
    const Tile tile = product.tile;
    builder.loop(0, product.rows, tile.rows, [&](Value first) {
      const std::vector<Value> starts = product.strip(first, tile.rows);
      // One pass must fetch the whole next strip. A cache line lasts four steps, so they take two rows each.
      const Value next = advance(product.a, (first + tile.rows) * product.a_row_stride);
      const auto fetch = [&](Value k) {
        const Value pair = advance(next, (k & (3 * PanelProduct::unroll)) * (product.a_row_stride / 2));
        prefetch(pair, k);
        prefetch(advance(pair, product.a_row_stride), k);
      };
      builder.loop(divide_up(product.across, tile.width()), [&](Value panel) {
        const Value filled = min(divide_up(product.across, tile.lanes) - panel * tile.vectors, tile.vectors);
        for (int vectors = 1; vectors <= tile.vectors; ++vectors)
          builder.branch(filled == vectors,
                         [&] { product.multiply_tile(starts, first, panel, vectors, fetch); });
      });
    });
  });
}

Value holds_tiny_bf16(Value words, Value stride, Value lines, Value length, const Target& target) {
  // From 2^-56 on a bf16 is a multiple of 2^-63, so products and their sums are multiples of 2^-126, the
  // least normal number. A shift drops the sign, and taking 1 off makes zeros the largest.
  constexpr int least_safe = ((127 - 56) << 8) - 1;
  Builder& builder = words.builder();
  const int lanes = register_tile(words.dtype(), target).lanes;
  const Variable least(splat(builder.constant(uint16, least_safe), 2 * lanes));
  builder.loop(lines, [&](Value line) {
    for_vectors(builder, 0, length, {lanes, 2}, [&](Value at, int run, Value count) {
      const Value keys = (bitcast(load(advance(words, line * stride), at, run, count), uint16) << 1) - 1;
      least.set(min(least.get(), fold_lanes(keys, [](Value x, Value y) { return min(x, y); }, 2 * lanes)));
    });
  });
  return any(least.get() < least_safe);
}

}  // namespace frit::lower::cpu
