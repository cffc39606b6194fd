// The gradient of a convolution's filters, which sums over the batch and the positions. The bands are cut
// into chunks by the shapes alone. A task sums one chunk for a block of channels and filters, and a second
// launch adds the chunks in order. Vectors run across filters, whose cotangents are packed into panels; with
// too few filters for that, they run along the positions.

#include <bit>

#include "frit/detail/message.hpp"
#include "lower/cpu/nests.hpp"
#include "lower/cpu/windows/bands.hpp"

namespace frit::lower::cpu {
namespace {

constexpr std::int64_t few_filters = 3;
constexpr std::int64_t total_taps = 128;  // How many taps the second launch takes at once.

// sums[tap, filter], a panel wide, is set or added to. `cotangent` is a panel, or one filter's positions.
struct Correlation {
  Value staged, offsets, taps, rows, columns, pitch, cotangent, sums, accumulate;

  // Where `count` taps from `first` read in the band's first row. A tap past the last repeats it.
  std::vector<Value> sources(Value first, int count) const {
    std::vector<Value> result;
    for (int tap = 0; tap < count; ++tap)
      result.push_back(advance(staged, load(offsets, min(first + tap, taps - 1))));
    return result;
  }

  std::vector<Variable> zeros(int count, int lanes) const {
    std::vector<Variable> result;
    for (int i = 0; i < count; ++i)
      result.emplace_back(splat(sums.builder().constant(sums.dtype(), 0), lanes));
    return result;
  }

  void add(Value tap, Value place, Value sum) const {
    sums.builder().branch(tap < taps, [&] {
      store(sums, place, select(accumulate != 0, load(sums, place, sum.lanes()), 0) + sum);
    });
  }
};

void correlate_panel(Builder& builder, const Correlation& work, Value first, int height, Tile tile) {
  const std::vector<Value> sources = work.sources(first, height);
  const std::vector<Variable> sums = work.zeros(height * tile.vectors, tile.lanes);
  builder.loop(work.rows, [&](Value row) {
    const Value begin = row * work.pitch;
    const Value panel = advance(work.cotangent, (row * work.columns - begin) * tile.width());
    builder.loop(begin, begin + work.columns, 1, [&](Value at) {
      std::vector<Value> cotangents;
      for (int v = 0; v < tile.vectors; ++v)
        cotangents.push_back(load(panel, at * tile.width() + v * tile.lanes, tile.lanes));
      for (int tap = 0; tap < height; ++tap) {
        const Value element = load(sources[tap], at);
        for (int v = 0; v < tile.vectors; ++v) {
          const Variable& sum = sums[tap * tile.vectors + v];
          sum.set(fma(element, cotangents[v], sum.get()));
        }
      }
    });
  });
  for (int i = 0; i < height * tile.vectors; ++i) {
    const Value tap = first + i / tile.vectors;
    work.add(tap, tap * tile.width() + i % tile.vectors * tile.lanes, sums[i].get());
  }
}

void correlate_filter(Builder& builder, const Correlation& work, Value first, int height, Tile tile) {
  const std::vector<Value> sources = work.sources(first, height);
  const std::vector<Variable> sums = work.zeros(height, tile.lanes);
  builder.loop(work.rows, [&](Value row) {
    for_vectors(builder, 0, work.columns, {tile.lanes, 1}, [&](Value column, int lanes, Value count) {
      const Value cotangent = load(work.cotangent, row * work.columns + column, lanes, count);
      for (int tap = 0; tap < height; ++tap)
        sums[tap].set(
            fma(load(sources[tap], row * work.pitch + column, lanes, count), cotangent, sums[tap].get()));
    });
  });
  for (int tap = 0; tap < height; ++tap)
    work.add(first + tap, (first + tap) * tile.width(),
             fold_lanes(sums[tap].get(), [](Value a, Value b) { return a + b; }));
}

// Its parameters are a `Correlation`.
Routine correlate(DType wide, bool packed, const Target& target) {
  return define_routine(
      detail::text(packed ? "correlate_panel_" : "correlate_filter_", wide), target, [&](Builder& builder) {
        const Correlation work{builder.buffer(0, wide), builder.buffer(1, int64), builder.size(0),
                               builder.size(1),         builder.size(2),          builder.size(3),
                               builder.buffer(2, wide), builder.buffer(3, wide),  builder.size(4)};
        const Tile tile = register_tile(wide, target);
        constexpr int dots = 9;
        if (!packed)
          return builder.loop(0, work.taps, dots,
                              [&](Value first) { correlate_filter(builder, work, first, dots, tile); });
        builder.loop(0, work.taps, tile.rows, [&](Value first) {
          builder.branch(
              work.taps - first > tile.rows / 2,
              [&] { correlate_panel(builder, work, first, tile.rows, tile); },
              [&] { correlate_panel(builder, work, first, tile.rows / 2, tile); });
        });
      });
}

struct Variant {
  Spacing spacing;
  Contiguous cotangent;  // Its positions are the depth.
  bool packed;
};

template <class Size>
struct Scratch {
  Scratch(const Staging<Size>& staging, DType wide, int width, Size channels, std::int64_t taps,
          Size positions, Size zero) {
    ScratchLayout<Size> layout{zero};
    staged = layout.take(staging.channel_size * channels, wide);
    offsets = layout.take(channels * taps, int64);
    panel = layout.take((positions + width) * width, wide);
    totals = layout.take(zero + total_taps * width, wide);
    transposed = layout.take(zero + 2 * total_taps * width, wide);
    bytes = layout.end;
  }

  Size staged, offsets, panel, totals, transposed, bytes;
};

class FilterGradient : WindowTemplate {
 public:
  enum Size : std::uint8_t { block_channels = first_own_size, block_filters, chunks, parts };

  FilterGradient(const Form& form, const Target& target, Variant variant)
      : WindowTemplate(form, target, variant.spacing),
        variant_(variant),
        cotangent_(operand(1)),
        scratch_(staging_, wide_, tile_.width(), size(block_channels), window_.taps(),
                 size(band_rows) * size(band_columns), builder_.index(0)) {}

  kernel::Kernel emit_chunks() {
    const std::vector<Value> task =
        unflatten(builder_.task_index(),
                  {Value(), images_.extent(1), divide_up(images_.extent(2), size(block_channels)),
                   divide_up(filters(), size(block_filters))});
    const Value chunk = task[0], group = task[1];
    const Value first_channel = task[2] * size(block_channels), first_filter = task[3] * size(block_filters);
    const Value channels = min(images_.extent(2) - first_channel, size(block_channels));
    const Value end = min(first_filter + size(block_filters), filters());
    const Value staged = scratch(scratch_.staged), offsets = builder_.scratch(int64, scratch_.offsets);
    const Variable started(builder_.index(0));
    list_offsets(offsets, channels);
    for_bands(
        {images_.extent(0)}, chunk, size(chunks), [&](const std::vector<Value>& indices, const Band& band) {
          stage(images_.at({indices[0], group, first_channel}), channels, images_.stride(2), band, staged);
          builder_.loop(first_filter, end, variant_.packed ? tile_.width() : 1, [&](Value filter) {
            const Value cotangent = prepare(cotangent_.at({indices[0], group, filter, band.first}),
                                            min(end - filter, tile_.width()), band.positions());
            builder_.call(
                correlate(wide_, variant_.packed, target_),
                {staged, offsets, channels * window_.taps(), band.rows, band.columns, staging_.pitch,
                 cotangent, sums(chunk, group, filter, first_channel * window_.taps()), started.get()});
          });
          started.set(1);
        });
    return builder_.finish();
  }

  kernel::Kernel emit_totals() {
    const int width = tile_.width();
    const std::vector<Value> blocks = {images_.extent(1), divide_up(filters(), width),
                                       divide_up(depth(), total_taps)};
    const Value count = blocks[0] * blocks[1] * blocks[2], part = builder_.task_index();
    const Value totals = scratch(scratch_.totals), transposed = scratch(scratch_.transposed);
    for_positions(builder_, blocks, count * part / size(parts), count * (part + 1) / size(parts),
                  [&](Value, const std::vector<Value>& indices) {
                    const Value filter = indices[1] * width, tap = indices[2] * total_taps;
                    const Value rows = min(filters() - filter, width), taps = min(depth() - tap, total_taps);
                    builder_.loop(size(chunks), [&](Value chunk) {
                      const Value source = sums(chunk, indices[0], filter, tap);
                      builder_.loop(0, taps * width, width, [&](Value at) {
                        store(totals, at,
                              select(chunk == 0, 0, load(totals, at, width)) + load(source, at, width));
                      });
                    });
                    // Panels that lie side by side are a plain matrix, so this transposes.
                    builder_.call(pack_panels(wide_, wide_, Contiguous::depth, target_),
                                  {totals, 1, width, rows, taps, transposed, width, total_taps});
                    finish_rows(indices[0] * filters() + filter, rows, tap, taps, transposed, total_taps);
                  });
    return builder_.finish();
  }

 private:
  Value scratch(Value offset) { return builder_.scratch(wide_, offset); }
  Value filters() const { return cotangent_.extent(2); }
  Value depth() const { return images_.extent(2) * window_.taps(); }

  // The chunks' sums are [chunk, group, panel of filters, tap, filter].
  Value sums(Value chunk, Value group, Value filter, Value tap) {
    const int width = tile_.width();
    const Value panel = (chunk * images_.extent(1) + group) * divide_up(filters(), width) + filter / width;
    return advance(builder_.buffer(form_.buffer_count, wide_),
                   (panel * depth() + tap) * width + filter % width);
  }

  // The cotangent of a band, as `correlate` reads it.
  Value prepare(Value source, Value count, Value length) {
    const Value panel = scratch(scratch_.panel);
    if (variant_.packed) {
      builder_.call(
          pack_panels(cotangent_.dtype(), wide_, variant_.cotangent, target_),
          {source, cotangent_.stride(3), cotangent_.stride(2), length, count, panel, 0, tile_.width()});
    } else {
      builder_.call(copy_rows(cotangent_.dtype(), wide_, variant_.cotangent == Contiguous::depth, target_),
                    {source, 0, cotangent_.stride(3), 1, length, panel, 0});
    }
    return panel;
  }

  Variant variant_;
  OperandView cotangent_;
  Scratch<Value> scratch_;
};

}  // namespace

Lowering lower_filter_gradient(const Fusion& fusion, const Target& target, int threads) {
  const OperandSizes images(fusion, 0);
  const OperandSizes cotangent(fusion, 1);
  const DType wide = product_type(fusion.form.heavy->dtype);
  const int width = register_tile(wide, target).width();
  const std::int64_t taps = Window::of(fusion.form.heavy->attributes).taps();
  const std::int64_t groups = images.extent(1), channels = images.extent(2), filters = cotangent.extent(2);
  const bool packed = filters > few_filters;

  // A block's sums stay in the second-level cache, and a band's panel in the first.
  const std::int64_t block_channels = even_piece(channels, ceil_divide(576, taps));
  const std::int64_t block_filters = even_piece(filters, 64, width);
  const BandPlan bands(fusion, wide, block_channels, packed ? 256 : 1024, target);
  const std::int64_t blocks =
      groups * ceil_divide(channels, block_channels) * ceil_divide(filters, block_filters);

  // Chunks fix the order of each sum, so they must not depend on the thread count. Each is long enough to pay
  // for storing its sums, and short enough to be accurate.
  const std::int64_t band_count = images.extent(0) * bands.count;
  const std::int64_t enough =
      std::min(ceil_divide(64, blocks), ceil_divide(images.extent(0) * bands.positions, 1024));
  const auto chunks = static_cast<std::int64_t>(
      std::bit_floor<std::uint64_t>(std::min(band_count, std::max(enough, band_count / 512))));

  const std::int64_t sums = chunks * groups * round_up(filters, width) * channels * taps;
  const std::int64_t parts = task_count(sums * 2, threads);
  const Scratch<std::int64_t> scratch({bands.window, bands.rows, bands.columns}, wide, width, block_channels,
                                      taps, bands.rows * bands.columns, 0);
  const auto launch = [&](const char* phase, auto emit, Variant choices, std::int64_t tasks) {
    return KernelLaunch{detail::text(phase, static_cast<int>(choices.spacing),
                                     static_cast<int>(choices.cotangent), choices.packed),
                        [&target, emit, choices](const Form& form) {
                          return (FilterGradient(form, target, choices).*emit)();
                        },
                        bands.sizes({block_channels, block_filters, chunks, parts}), tasks, scratch.bytes};
  };
  const Variant variant{bands.spacing, contiguous_axis(cotangent.stride(3), cotangent.stride(2)), packed};
  return {{launch("filter chunks ", &FilterGradient::emit_chunks, variant, chunks * blocks),
           launch("filter totals ", &FilterGradient::emit_totals, {}, parts)},
          {sums * wide.size_in_bytes()}};
}

}  // namespace frit::lower::cpu
