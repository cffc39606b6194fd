// Max pooling and its gradient. The gradient finds the largest taps again, which costs less than storing them
// would, and adds into one whole image at a time, because windows may overlap.

#include "frit/detail/message.hpp"
#include "lower/cpu/nests.hpp"
#include "lower/cpu/windows/bands.hpp"

namespace frit::lower::cpu {
namespace {

template <class Size>
struct Scratch {
  Scratch(const Staging<Size>& staging, DType wide, std::int64_t taps, Size positions, Size image_size,
          Size zero) {
    ScratchLayout<Size> layout{zero};
    staged = layout.take(staging.channel_size, wide);
    offsets = layout.take(zero + taps, int64);
    shifts = layout.take(zero + taps, int64);
    found = layout.take(positions, wide);
    image = layout.take(image_size, wide);
    bytes = layout.end;
  }

  Size staged, offsets, shifts, found, image, bytes;
};

class MaxPool : WindowTemplate {
 public:
  enum Size : std::uint8_t { parts = first_own_size };

  MaxPool(const Form& form, const Target& target, Spacing spacing)
      : WindowTemplate(form, target, spacing),
        image_size_(images_.extent(1) * images_.extent(2) * images_.extent(3)),
        scratch_(staging_, wide_, window_.taps(), size(band_rows) * size(band_columns), image_size_,
                 builder_.index(0)) {
    list_offsets(builder_.scratch(int64, scratch_.offsets), 1);
  }

  kernel::Kernel emit_pool() {
    for_bands({images_.extent(0)}, builder_.task_index(), size(parts),
              [&](const std::vector<Value>& indices, const Band& band) {
                finish_rows(indices[0], 1, band.first, band.positions(), search(indices[0], band, false), 0);
              });
    return builder_.finish();
  }

  kernel::Kernel emit_unpool() {
    const OperandView cotangent = operand(1);
    const Value shifts = builder_.scratch(int64, scratch_.shifts),
                image = builder_.scratch(wide_, scratch_.image);
    builder_.loop(window_.taps(), [&](Value tap) {
      std::vector<Value> steps =
          unflatten(tap, {Value(), builder_.index(window_[1].size), builder_.index(window_[2].size)});
      for (int axis = 0; axis < 3; ++axis) steps[axis] = steps[axis] * window_[axis].dilation;
      store(shifts, tap, place_of(steps));
    });
    const Value count = images_.extent(0), part = builder_.task_index();
    builder_.loop(count * part / size(parts), count * (part + 1) / size(parts), 1, [&](Value number) {
      builder_.loop(0, image_size_, tile_.width(),
                    [&](Value at) { store(image, at, splat(builder_.constant(wide_, 0), tile_.width())); });
      for_bands({}, 0, 1, [&](const std::vector<Value>&, const Band& band) {
        const Value taps = search(number, band, true);
        builder_.loop(band.rows, [&](Value row) {
          builder_.loop(band.columns, [&](Value column) {
            const Value at = row * band.columns + column;
            const Value amount = load_wide(cotangent.at({number, band.first}), at * cotangent.stride(1), 1,
                                           {}, cotangent.dtype(), wide_, target_);
            add_at_tap(
                image,
                {start(0, band.depth), start(1, band.first_row + row), start(2, band.first_column + column)},
                convert(load(taps, at), int64), shifts, amount);
          });
        });
      });
      finish_rows(number, 1, 0, image_size_, image, 0);
    });
    return builder_.finish();
  }

 private:
  Value place_of(const std::vector<Value>& point) const {
    return (point[0] * images_.extent(2) + point[1]) * images_.extent(3) + point[2];
  }

  // Gives for each position of a band its largest element, or the number of the tap that reads it.
  Value search(Value number, const Band& band, bool wants_taps) {
    const Value staged = builder_.scratch(wide_, scratch_.staged),
                offsets = builder_.scratch(int64, scratch_.offsets);
    const Value found = builder_.scratch(wants_taps ? int32 : wide_, scratch_.found);
    stage(images_.at({number}), 1, 0, band, staged, true);
    builder_.loop(band.rows, [&](Value row) {
      builder_.loop(0, band.columns, tile_.lanes, [&](Value column) {
        const Value source = advance(staged, row * staging_.pitch + column);
        const Variable largest(load(source, 0, tile_.lanes));
        const Variable chosen(splat(builder_.constant(int32, 0), tile_.lanes));
        builder_.loop(1, window_.taps(), 1, [&](Value tap) {
          const Value element = load(source, load(offsets, tap), tile_.lanes);
          const Value wins = (element > largest.get()) | (element != element);
          largest.set(select(wins, element, largest.get()));
          if (wants_taps) chosen.set(select(wins, convert(tap, int32), chosen.get()));
        });
        store(found, row * band.columns + column, (wants_taps ? chosen : largest).get());
      });
    });
    return found;
  }

  // Padding never wins, but tap 0 may be padding that nothing beat. The first tap inside the image, if there
  // is one, then stands for it.
  void add_at_tap(Value image, const std::vector<Value>& corner, Value tap, Value shifts, Value amount) {
    const auto add = [&](Value place) { store(image, place, load(image, place) + amount); };
    const auto add_as_found = [&] { add(place_of(corner) + load(shifts, tap)); };
    if (std::ranges::all_of(window_, [](const WindowAxis& axis) { return axis.before == 0; }))
      return add_as_found();
    builder_.branch((tap != 0) | (min(corner[0], min(corner[1], corner[2])) >= 0), add_as_found, [&] {
      std::vector<Value> point;
      Value is_inside = builder_.constant(bool_, 1);
      for (int axis = 0; axis < 3; ++axis) {
        const std::int64_t dilation = window_[axis].dilation;
        point.push_back(corner[axis] + divide_up(max(-corner[axis], 0), dilation) * dilation);
        is_inside = is_inside & (point[axis] < images_.extent(axis + 1));
      }
      builder_.branch(is_inside, [&] { add(place_of(point)); });
    });
  }

  Value image_size_;
  Scratch<Value> scratch_;
};

}  // namespace

Lowering lower_max_pool(const Fusion& fusion, const Target& target, int threads) {
  if (std::optional<Lowering> small = lower_small_max_pool(fusion, target, threads)) return std::move(*small);
  const OperandSizes images(fusion, 0);
  const DType wide = product_type(fusion.form.heavy->dtype);
  const bool is_gradient = fusion.form.heavy->primitive == Primitive::max_unpool;
  const BandPlan bands(fusion, wide, 1, 1024, target);
  const std::int64_t count = images.extent(0), taps = bands.window.taps();
  const std::int64_t parts = std::min(task_count(count * bands.positions * taps * 4, threads),
                                      count * (is_gradient ? 1 : bands.count));
  const Scratch<std::int64_t> scratch({bands.window, bands.rows, bands.columns}, wide, taps,
                                      bands.rows * bands.columns,
                                      is_gradient ? fusion.parallel_points() / count : 0, 0);
  const auto emit = [&target, is_gradient, spacing = bands.spacing](const Form& form) {
    MaxPool pool(form, target, spacing);
    return is_gradient ? pool.emit_unpool() : pool.emit_pool();
  };
  return {{{detail::text("max pool ", static_cast<int>(bands.spacing)), emit, bands.sizes({parts}), parts,
            scratch.bytes}}};
}

}  // namespace frit::lower::cpu
