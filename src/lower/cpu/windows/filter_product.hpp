#pragma once

#include <optional>

#include "lower/cpu/windows/bands.hpp"
#include "lower/lower.hpp"

/// The convolutions that are a matmul of rows of filters by panels of positions, a slab of the depth at a
/// time.
namespace frit::lower::cpu {

/// Packs patches into panels. Gives nothing where there are too few filters to pay for that.
std::optional<Lowering> lower_patches(const Fusion& fusion, const Target& target, int threads);
/// For a transposed window.
Lowering lower_transposed(const Fusion& fusion, const Target& target, int threads);

/// The most positions that such a product should have.
constexpr std::int64_t product_positions = 224;

/// The most depth that a slab with this many positions should have.
inline std::int64_t deepest_slab(std::int64_t positions, DType wide, const Target& target) {
  return std::clamp<std::int64_t>(target.l2_bytes * 3 / 8 / wide.size_in_bytes() / positions, 192, 768);
}

/// Up to this many positions past the last whole panel are dot products. A small image, such as 7 by 7, would
/// otherwise spend much of its time on an almost empty panel.
constexpr int most_stragglers = 4;

/// Where a product lies in scratch memory.
template <class Size>
struct ProductLayout {
  ProductLayout(ScratchLayout<Size>& layout, DType wide, int width, Size rows, Size slab, Size positions)
      : line(((slab + 63) & -64) + 16), sum_stride(((positions + (width - 1)) & -width) + 16) {
    panels = layout.take(line * sum_stride, wide);
    stragglers = layout.take(line * most_stragglers, wide);
    dots = layout.take((rows + 16) * most_stragglers, wide);
    sums = layout.take(sum_stride * (rows + 1), wide);
  }

  Size line, sum_stride, panels, stragglers, dots, sums;
};

/// Emits such a product.
class FilterProduct {
 public:
  FilterProduct(Builder& builder, DType wide, const ProductLayout<Value>& layout, const Target& target)
      : builder_(builder),
        wide_(wide),
        tile_(register_tile(wide, target)),
        layout_(layout),
        target_(target) {}

  /// Packs a [depth, positions] matrix of `dtype` into the slab, from depth `first` on.
  void pack(Value source, DType dtype, Contiguous contiguous, const Operand& depth_stride,
            const Operand& position_stride, const Operand& first, Value depth, Value positions) const;
  /// Must come between packing a slab and multiplying by it.
  void seal(Value depth, Value positions) const;
  /// Sets `count` rows of sums from `first`, or adds to them if `accumulate` is not 0.
  void multiply(Value filters, Value filter_stride, Value first, Value count, Value depth, Value positions,
                Value accumulate) const;

  Value sums(const Operand& row) const { return advance(scratch(layout_.sums), row * layout_.sum_stride); }

 private:
  Value scratch(Value offset) const { return builder_.scratch(wide_, offset); }
  Value panel_stride() const { return layout_.line * tile_.width(); }
  Value stragglers(Value positions) const;

  Builder& builder_;
  DType wide_;
  Tile tile_;
  ProductLayout<Value> layout_;
  const Target& target_;
};

}  // namespace frit::lower::cpu
