// Max pooling and its gradient for many small images, whose rows would not fill a vector. A panel of whole
// images is transposed, so that each lane has an image, and so are the results.

#include <limits>

#include "frit/detail/message.hpp"
#include "lower/cpu/nests.hpp"
#include "lower/cpu/windows/bands.hpp"

namespace frit::lower::cpu {
namespace {

constexpr std::int64_t most_taps = 27;  // They are unrolled.

template <class Size>
struct Scratch {
  Scratch(DType wide, int width, Size image_size, Size positions, Size result_size, Size zero)
      : row_stride((result_size + width) & -width) {
    ScratchLayout<Size> layout{zero};
    images = layout.take((image_size + width) * width, wide);
    cotangent = layout.take((positions + width) * width, wide);
    results = layout.take((result_size + 1) * width, wide);
    rows = layout.take(row_stride * width, wide);
    bytes = layout.end;
  }

  Size row_stride, images, cotangent, results, rows, bytes;
};

class SmallMaxPool : Template {
 public:
  enum Size : std::uint8_t { parts };

  SmallMaxPool(const Form& form, const Target& target, Contiguous cotangent)
      : Template(form, target),
        is_gradient_(form.heavy->primitive == Primitive::max_unpool),
        cotangent_(cotangent),
        window_(Window::of(form.heavy->attributes)),
        wide_(product_type(form.heavy->dtype)),
        tile_(register_tile(wide_, target)),
        images_(operand(0)),
        image_size_(images_.extent(1) * images_.extent(2) * images_.extent(3)),
        position_count_(positions(0) * positions(1) * positions(2)),
        result_size_(is_gradient_ ? image_size_ : position_count_),
        scratch_(wide_, tile_.width(), image_size_, position_count_, result_size_, builder_.index(0)) {}

  kernel::Kernel emit() {
    const int width = tile_.width();
    const Value panels = divide_up(images_.extent(0), width), part = builder_.task_index();
    builder_.loop(panels * part / size(parts), panels * (part + 1) / size(parts), 1, [&](Value panel) {
      const Value first = panel * width, count = min(images_.extent(0) - first, width);
      prepare(first, count);
      builder_.loop(positions(0), [&](Value depth) {
        builder_.loop(positions(1), [&](Value row) {
          builder_.loop(positions(2), [&](Value column) { pool({depth, row, column}); });
        });
      });
      // Panels that lie side by side are a plain matrix, so this transposes.
      builder_.call(pack_panels(wide_, wide_, Contiguous::depth, target_),
                    {scratch(scratch_.results), 1, width, width, result_size_, scratch(scratch_.rows), width,
                     scratch_.row_stride});
      finish_rows(first, count, 0, result_size_, scratch(scratch_.rows), scratch_.row_stride);
    });
    return builder_.finish();
  }

 private:
  struct Tap {
    Value offset;  // In a panel. Padding is one more element after the last.
    Value is_inside;
  };

  Value scratch(Value offset) { return builder_.scratch(wide_, offset); }
  Value positions(int axis) const { return window_[axis].positions(images_.extent(axis + 1)); }
  Value filled(double number) { return splat(builder_.constant(wide_, number), tile_.width()); }

  void prepare(Value first, Value count) {
    const int width = tile_.width();
    builder_.call(
        pack_panels(images_.dtype(), wide_, Contiguous::depth, target_),
        {images_.at({first}), 1, images_.stride(0), image_size_, count, scratch(scratch_.images), 0, width});
    store(scratch(scratch_.images), image_size_ * width, filled(-std::numeric_limits<double>::infinity()));
    if (!is_gradient_) return;
    const OperandView cotangent = operand(1);
    builder_.call(pack_panels(cotangent.dtype(), wide_, cotangent_, target_),
                  {cotangent.at({first}), cotangent.stride(1), cotangent.stride(0), position_count_, count,
                   scratch(scratch_.cotangent), 0, width});
    builder_.loop(image_size_ + 1,
                  [&](Value at) { store(scratch(scratch_.results), at * width, filled(0)); });
  }

  Tap locate(const std::array<Value, 3>& position, std::int64_t tap) {
    Value place = builder_.index(0), is_inside = builder_.constant(bool_, 1);
    std::int64_t inner_taps = window_.taps();
    for (int axis = 0; axis < 3; ++axis) {
      const WindowAxis& along = window_[axis];
      inner_taps /= along.size;
      const std::int64_t shift = tap / inner_taps % along.size * along.dilation - along.before;
      const Value at = position[axis] * along.stride + shift;
      if (shift < 0) is_inside = is_inside & (at >= 0);
      if (along.after > 0) is_inside = is_inside & (at < images_.extent(axis + 1));
      place = place * images_.extent(axis + 1) + at;
    }
    return {select(is_inside, place, image_size_) * tile_.width(), is_inside};
  }

  void pool(const std::array<Value, 3>& position) {
    const Value own =
        ((position[0] * positions(1) + position[1]) * positions(2) + position[2]) * tile_.width();
    std::vector<Tap> taps;
    for (std::int64_t tap = 0; tap < window_.taps(); ++tap) taps.push_back(locate(position, tap));
    for (int lane = 0; lane < tile_.width(); lane += tile_.lanes) {
      const auto read = [&](Value panel, Value offset) {
        return load(scratch(panel), offset + lane, tile_.lanes);
      };
      Value largest = read(scratch_.images, taps[0].offset), has_element = taps[0].is_inside;
      Value chosen = splat(builder_.constant(wide_, 0), tile_.lanes);
      for (std::size_t tap = 1; tap < taps.size(); ++tap) {
        const Value element = read(scratch_.images, taps[tap].offset);
        const Value wins = (element > largest) | (element != element);
        largest = select(wins, element, largest);
        // The first tap inside the image beats padding, whatever it holds.
        chosen = select(wins | ~has_element, tap, chosen);
        has_element = has_element | taps[tap].is_inside;
      }
      if (!is_gradient_) {
        store(scratch(scratch_.results), own + lane, largest);
        continue;
      }
      const Value amount = read(scratch_.cotangent, own);
      for (std::size_t tap = 0; tap < taps.size(); ++tap) {
        store(scratch(scratch_.results), taps[tap].offset + lane,
              read(scratch_.results, taps[tap].offset) + select(chosen == tap, amount, 0));
      }
    }
  }

  bool is_gradient_;
  Contiguous cotangent_;
  Window window_;
  DType wide_;
  Tile tile_;
  OperandView images_;
  Value image_size_, position_count_, result_size_;
  Scratch<Value> scratch_;
};

}  // namespace

std::optional<Lowering> lower_small_max_pool(const Fusion& fusion, const Target& target, int threads) {
  const OperandSizes images(fusion, 0);
  const Window window = Window::of(fusion.form.heavy->attributes);
  const DType wide = product_type(fusion.form.heavy->dtype);
  const int width = register_tile(wide, target).width();
  const Shape extents = {images.extent(1), images.extent(2), images.extent(3)};
  const std::int64_t count = images.extent(0), image_size = element_count(extents);
  if (count < width || window.taps() > most_taps || !has_dense_images(images) ||
      image_size * width * wide.size_in_bytes() > target.l2_bytes / 2)
    return std::nullopt;
  Contiguous contiguous = Contiguous::depth;
  if (fusion.form.heavy->primitive == Primitive::max_unpool) {
    const OperandSizes cotangent(fusion, 1);
    contiguous = contiguous_axis(cotangent.extent(1) == 1 ? 1 : cotangent.stride(1), cotangent.stride(0));
  }
  const std::int64_t parts = std::min(task_count(count * image_size * 4, threads), ceil_divide(count, width));
  const Scratch<std::int64_t> scratch(wide, width, image_size, element_count(window.positions(extents)),
                                      fusion.parallel_points() / count, 0);
  return Lowering{
      {{detail::text("small max pool ", static_cast<int>(contiguous)),
        [&target, contiguous](const Form& form) { return SmallMaxPool(form, target, contiguous).emit(); },
        {parts},
        parts,
        scratch.bytes}}};
}

}  // namespace frit::lower::cpu
