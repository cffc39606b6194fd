// A transposed convolution. A matmul gives what each tap of each channel sends from each
// position, and that is added into padded images in scratch memory. Each row there has a line for each phase
// of the last stride, so that what a tap sends along a row of positions is consecutive. A task owns a block
// of channels.

#include "frit/detail/message.hpp"
#include "lower/cpu/windows/filter_product.hpp"

namespace frit::lower::cpu {
namespace {

struct Variant {
  Contiguous cotangent;  // Its positions are the columns.
  Contiguous filters;    // Their first axis is the columns.
};

template <class Size>
struct Scratch {
  Scratch(const Window& window, const std::array<Size, 3>& positions, DType wide, int width, Size channels,
          Size filters, Size slab, Size rows, ScratchLayout<Size> layout)
      : product(layout, wide, width, channels * window.taps(), slab, rows * positions[2]),
        filter_stride(((filters + 63) & -64) + 16) {
    const auto padded = [&](int axis) {
      const WindowAxis& along = window[axis];
      return along.extent(positions[axis]) + (along.before + std::max<std::int64_t>(along.after, 0));
    };
    phase_size = (padded(2) / window[2].stride + 8) & -8;
    row_size = phase_size * window[2].stride;
    depth_size = row_size * padded(1);
    channel_size = depth_size * padded(0);
    images = layout.take(channel_size * channels, wide);
    result = layout.take(channel_size, wide);
    this->filters = layout.take(filter_stride * (channels * window.taps() + 16), wide);
    bytes = layout.end;
  }

  ProductLayout<Size> product;
  Size filter_stride, phase_size, row_size, depth_size, channel_size, images, result, filters, bytes;
};

class Transposed : Template {
 public:
  enum Size : std::uint8_t { block_channels, slab, band_rows, parts };

  Transposed(const Form& form, const Target& target, Variant variant)
      : Template(form, target),
        variant_(variant),
        window_(Window::of(form.heavy->attributes)),
        wide_(product_type(form.heavy->dtype)),
        tile_(register_tile(wide_, target)),
        cotangent_(operand(0)),
        filters_(operand(1)),
        scratch_(window_, {positions(0), positions(1), positions(2)}, wide_, tile_.width(),
                 size(block_channels), filters_.extent(1), size(slab), size(band_rows), {builder_.index(0)}),
        product_(builder_, wide_, scratch_.product, target) {}

  kernel::Kernel emit() {
    const Value all = filters_.extent(2) / window_.taps(), batch = cotangent_.extent(0);
    const std::vector<Value> task =
        unflatten(builder_.task_index(), {Value(), divide_up(all, size(block_channels)), size(parts)});
    const Value group = task[0], first = task[1] * size(block_channels);
    const Value channels = min(all - first, size(block_channels));
    // Panels that lie side by side are a plain matrix, so this transposes.
    builder_.call(pack_panels(filters_.dtype(), wide_, variant_.filters, target_),
                  {advance(filters_.at({group}), first * window_.taps() * filters_.stride(2)),
                   filters_.stride(2), filters_.stride(1), channels * window_.taps(), filters_.extent(1),
                   scratch(scratch_.filters), tile_.width(), scratch_.filter_stride});
    builder_.loop(batch * task[2] / size(parts), batch * (task[2] + 1) / size(parts), 1, [&](Value image) {
      builder_.loop(0, channels * scratch_.channel_size, tile_.lanes, [&](Value at) {
        store(scratch(scratch_.images), at, splat(builder_.constant(wide_, 0), tile_.lanes));
      });
      builder_.loop(positions(0), [&](Value depth) {
        builder_.loop(0, positions(1), size(band_rows), [&](Value row) {
          const Value rows = min(positions(1) - row, size(band_rows));
          multiply(cotangent_.at({image, group, builder_.index(0), depth, row}), channels,
                   rows * positions(2));
          spread(channels, depth, row, rows);
        });
      });
      builder_.loop(channels, [&](Value channel) {
        interleave(channel);
        finish_rows((image * cotangent_.extent(1) + group) * all + first + channel, 1, 0,
                    extent(0) * extent(1) * extent(2), scratch(scratch_.result), 0);
      });
    });
    return builder_.finish();
  }

 private:
  Value scratch(Value offset) { return builder_.scratch(wide_, offset); }
  Value positions(int axis) const { return cotangent_.extent(axis - 3); }
  Value extent(int axis) const { return window_[axis].extent(positions(axis)); }

  // Where a place in the padded image lies.
  Value place(Value channel, Value depth, Value row, Value column) {
    const std::int64_t stride = window_[2].stride;
    return advance(scratch(scratch_.images), channel * scratch_.channel_size + depth * scratch_.depth_size +
                                                 row * scratch_.row_size +
                                                 column % stride * scratch_.phase_size + column / stride);
  }

  void multiply(Value band, Value channels, Value count) {
    builder_.loop(0, filters_.extent(1), size(slab), [&](Value filter) {
      const Value depth = min(filters_.extent(1) - filter, size(slab));
      product_.pack(advance(band, filter * cotangent_.stride(2)), cotangent_.dtype(), variant_.cotangent,
                    cotangent_.stride(2), cotangent_.stride(-1), 0, depth, count);
      product_.seal(depth, count);
      product_.multiply(advance(scratch(scratch_.filters), filter), scratch_.filter_stride, builder_.index(0),
                        channels * window_.taps(), depth, count, filter);
    });
  }

  // Adds a band's products into the images. No load closely follows a store that it overlaps, which stalls.
  void spread(Value channels, Value depth, Value first_row, Value rows) {
    std::vector<Value> taps;
    for (const WindowAxis& axis : window_) taps.push_back(builder_.index(axis.size));
    for_positions(builder_, taps, 0, window_.taps(), [&](Value tap, const std::vector<Value>& at) {
      for_vectors(builder_, 0, positions(2), {tile_.lanes, 1}, [&](Value column, int lanes, Value count) {
        builder_.loop(channels, [&](Value channel) {
          const Value from = advance(product_.sums(channel * window_.taps() + tap), column);
          const Value to = advance(
              place(channel, depth * window_[0].stride + at[0] * window_[0].dilation,
                    first_row * window_[1].stride + at[1] * window_[1].dilation, at[2] * window_[2].dilation),
              column);
          builder_.loop(rows, [&](Value row) {
            const Value index = row * (scratch_.row_size * window_[1].stride);
            store(to, index, load(to, index, lanes) + load(from, row * positions(2), lanes, count));
          });
        });
      });
    });
  }

  // Makes a plain image of a channel. The next row overwrites a vector's overrun.
  void interleave(Value channel) {
    const int lanes = tile_.lanes;
    const std::int64_t stride = window_[2].stride;
    std::vector<std::int64_t> picks;
    for (int lane = 0; lane < lanes; ++lane) picks.insert(picks.end(), {lane, lanes + lane});
    builder_.loop(extent(0), [&](Value depth) {
      builder_.loop(extent(1), [&](Value row) {
        const Value to = advance(scratch(scratch_.result), (depth * extent(1) + row) * extent(2));
        const auto read = [&](Value column, int count) {
          return load(
              place(channel, depth + window_[0].before, row + window_[1].before, column + window_[2].before),
              0, count);
        };
        if (stride > 2)
          return builder_.loop(extent(2), [&](Value column) { store(to, column, read(column, 1)); });
        builder_.loop(0, extent(2), stride * lanes, [&](Value column) {
          const Value first = read(column, lanes);
          store(to, column, stride == 1 ? first : shuffle(first, read(column + 1, lanes), picks));
        });
      });
    });
  }

  Variant variant_;
  Window window_;
  DType wide_;
  Tile tile_;
  OperandView cotangent_, filters_;
  Scratch<Value> scratch_;
  FilterProduct product_;
};

}  // namespace

Lowering lower_transposed(const Fusion& fusion, const Target& target, int threads) {
  const OperandSizes cotangent(fusion, 0);
  const OperandSizes filters(fusion, 1);
  const Window window = Window::of(fusion.form.heavy->attributes);
  const DType wide = product_type(fusion.form.heavy->dtype);
  const std::int64_t batch = cotangent.extent(0), groups = cotangent.extent(1), count = filters.extent(1);
  const std::int64_t channels = filters.extent(2) / window.taps();
  const std::array positions = {cotangent.extent(-3), cotangent.extent(-2), cotangent.extent(-1)};

  // Bands and slabs fix the order of each sum, so they must not depend on the thread count.
  const bool rows_join = cotangent.stride(-2) == positions[2] * cotangent.stride(-1);
  const std::int64_t rows =
      rows_join ? even_piece(positions[1], std::max<std::int64_t>(product_positions / positions[2], 1)) : 1;
  const std::int64_t slab = even_piece(count, deepest_slab(rows * positions[2], wide, target));

  // Each block packs the cotangent again, which this many rows of the product pay for.
  constexpr std::int64_t usual_rows = 144;
  const std::int64_t image_bytes =
      fusion.parallel_points() / (batch * groups * channels) * wide.size_in_bytes();
  const std::int64_t wanted = task_count(fusion.parallel_points() * count / 4, threads);
  const std::int64_t most =
      std::min({ceil_divide(usual_rows, window.taps()), ceil_divide(8 * target.l2_bytes, image_bytes),
                ceil_divide(batch * groups * channels, std::min<std::int64_t>(wanted, threads))});
  const std::int64_t block = even_piece(channels, most), blocks = groups * ceil_divide(channels, block);
  const std::int64_t parts = std::min(batch, ceil_divide(wanted, blocks));

  const Variant variant{contiguous_axis(cotangent.stride(2), cotangent.stride(-1)),
                        contiguous_axis(filters.stride(2), filters.stride(1))};
  const Scratch<std::int64_t> scratch(window, positions, wide, register_tile(wide, target).width(), block,
                                      count, slab, rows, {0});
  return {
      {{detail::text("transposed ", static_cast<int>(variant.cotangent), static_cast<int>(variant.filters)),
        [&target, variant](const Form& form) { return Transposed(form, target, variant).emit(); },
        {block, slab, rows, parts},
        blocks * parts,
        scratch.bytes}}};
}

}  // namespace frit::lower::cpu
