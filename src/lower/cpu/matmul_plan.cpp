// Chooses the packed matmul's blocks from the caches, and its tasks by an estimate of their cycles.

#include <algorithm>

#include "frit/detail/message.hpp"
#include "lower/choices.hpp"
#include "lower/cpu/library_matmul.hpp"
#include "lower/cpu/matmul.hpp"
#include "lower/cpu/nests.hpp"

namespace frit::lower::cpu {
namespace matmul {
namespace {

// Cycles for each element that is moved: along its line, across lines, and one at a time.
constexpr double move_along = 0.9, move_across = 1.1, move_singly = 2.5;

// An interrupt waits for the running tasks, so none has many more products than this: a fraction of a second.
constexpr std::int64_t most_task_products = std::int64_t{1} << 34;

// In words. A slab is one running sum, whose error grows with its length, and longer ones are no faster.
constexpr std::int64_t longest_slab = 512;

struct Split {
  int left = 0;
  std::int64_t height = 0, width = 0, block = 0;
  RowSource source = in_place;
  double cycles = 0;
};

bool fits_pair(DType dtype, DType wide, const Target& target) {
  if (wide == float32) return dtype == bfloat16 && target.features.bf16_dot;
  return wide == int32 && (dtype == int8 || dtype == uint8 || dtype == int16);
}

class Planner {
 public:
  Planner(const Fusion& fusion, const Target& target)
      : target_(target),
        lines_(lines_of(OperandSizes(fusion, 0), OperandSizes(fusion, 1))),
        depth_(OperandSizes(fusion, 0).extent(-1)),
        batches_(fusion.parallel_points() / (lines_[0].count * lines_[1].count)) {
    const DType wide = product_type(fusion.form.heavy->dtype);
    tile_ = register_tile(wide, target);
    variant_.wide = wide;
    variant_.packed =
        fits_pair(lines_[0].dtype, wide, target) && fits_pair(lines_[1].dtype, wide, target) ? pairs : wide;
    for (int operand = 0; operand < 2; ++operand) {
      const Lines<std::int64_t>& lines = lines_[operand];
      variant_.layouts[operand] =
          contiguous_axis(depth_ == 1 ? 1 : lines.depth_stride, lines.count == 1 ? 0 : lines.stride);
    }

    // A strip's slab fills three eighths of the first-level cache. It fixes the order of each sum, so it does
    // not depend on the thread count.
    const int bytes = variant_.packed.size_in_bytes();
    const std::int64_t usual =
        std::min(target.l1_bytes * 3 / 8 / tile_.rows / bytes, longest_slab * variant_.depth_per_word());
    slab_ = even_piece(
        depth_, choose(fusion, "slab", usual, {usual / 2, usual * 3 / 4, usual * 3 / 2, usual * 2}), 8);
    const std::int64_t block_bytes = target.l2_bytes * choose(fusion, "eighths_of_l2", 3, {1, 2, 4, 6}) / 8;
    widest_ = std::clamp<std::int64_t>(block_bytes / bytes / slab_, tile_.width(), 1024);
    widest_ -= widest_ % tile_.width();
  }

  // More tasks balance better, while each packs and copies again what its neighbours do.
  Split split(int left, int threads) const {
    const std::int64_t rows = lines_[left].count;
    const std::int64_t columns = lines_[1 - left].count;
    const std::int64_t work = batches_ * (lines_[0].count + 8) * lines_[1].count * depth_ / 2;
    const std::int64_t workers = std::min<std::int64_t>(task_count(work, threads), threads);
    const std::int64_t fewest_down = ceil_divide(rows, 1536);
    const std::int64_t cuts = ceil_divide(4 * workers, batches_);
    // Tasks that shared out a few columns would each read all the rows, and their shares would be uneven.
    const bool stays_whole =
        left == 1 && columns < few_panels * tile_.width() && rows >= 2 * workers * tall_strip;
    const std::int64_t most_across = stays_whole ? 1 : cuts + 1;
    Split best;
    for (std::int64_t down = fewest_down; down <= fewest_down + cuts; ++down) {
      const std::int64_t height = round_up(ceil_divide(rows, down), tile_.rows);
      const std::int64_t fewest_across = ceil_divide(
          columns,
          std::max<std::int64_t>(most_task_products / height / std::max<std::int64_t>(depth_, 1), widest_));
      for (std::int64_t more = 0; more < most_across && more * down <= 4 * cuts; ++more) {
        const std::int64_t across = fewest_across + more;
        Split split = one_task(left, height, round_up(ceil_divide(columns, across), tile_.width()));
        const std::int64_t tasks = batches_ * ceil_divide(rows, height) * ceil_divide(columns, split.width);
        split.cycles *= static_cast<double>(ceil_divide(tasks, workers)) + (workers > 1 ? 0.06 : 0);
        if (best.height == 0 || split.cycles < best.cycles) best = split;
      }
    }
    return best;
  }

  KernelLaunch launch(const Split& split) const {
    const std::int64_t slabs = ceil_divide(depth_, slab_);
    const std::int64_t down = ceil_divide(lines_[split.left].count, split.height);
    const std::int64_t across = ceil_divide(lines_[1 - split.left].count, split.width);
    const std::int64_t strip = split.left == 1 || variant_.transposes(split.left) ? tall_strip : tile_.rows;
    const Scratch<std::int64_t> scratch(variant_, tile_, split.source == kept ? slabs * split.height : strip,
                                        slabs > 1 ? split.height : strip, split.block, slab_, 0);
    return {
        detail::text("matmul ", static_cast<int>(variant_.layouts[0]), static_cast<int>(variant_.layouts[1])),
        [&target = target_, variant = variant_](const Form& form) { return emit(form, target, variant); },
        {split.height, split.width, down, across, split.block, slab_, strip, split.left, split.source},
        batches_ * down * across,
        scratch.bytes};
  }

 private:
  // Whether a strip's rows, and the next one's, fall into the same sets of the first-level cache.
  bool rows_collide(const Lines<std::int64_t>& lines) const {
    constexpr std::int64_t way_bytes = 4096, line_bytes = 64;
    const std::int64_t stride = std::abs(lines.stride) * lines.dtype.size_in_bytes();
    return stride > line_bytes && (stride + line_bytes / 2) % way_bytes < line_bytes;
  }

  Split one_task(int left, std::int64_t height, std::int64_t width) const {
    constexpr std::int64_t most_kept_bytes = 9 << 20;
    const std::int64_t block = even_piece(width, widest_, tile_.width());
    const auto blocks = static_cast<double>(ceil_divide(width, block));
    RowSource source =
        blocks > 1 && height * depth_ * variant_.packed.size_in_bytes() <= most_kept_bytes ? kept : copied;
    // Colliding rows slow each pass over them by a tenth, so a copy pays once enough columns share it.
    const bool copy_pays =
        rows_collide(lines_[left]) && (source == kept ? width : block) >= few_panels * tile_.width();
    const bool has_whole_words = (depth_ | lines_[left].stride) % variant_.depth_per_word() == 0;
    if (variant_.can_stay_in_place(left, lines_[left].dtype) && has_whole_words && !copy_pays)
      source = in_place;
    const double copy = variant_.layouts[left] == Contiguous::depth ? move_along
                        : variant_.transposes(left)                 ? move_across
                                                                    : move_singly;
    const double copies = source == in_place ? 0 : source == kept ? 1 : blocks;
    const double pack =
        std::array{move_along, move_across, move_singly}[static_cast<int>(variant_.layouts[1 - left])];
    const auto rows = static_cast<double>(std::min(height, round_up(lines_[left].count, 2)));
    // `multiply_few_columns` leaves out empty vectors, but a lone one takes as long as one and a half. Where
    // the rows are copied, waiting for them uses up the gain.
    const std::int64_t filled = std::min(width, round_up(lines_[1 - left].count, tile_.lanes));
    const bool leaves_out =
        source == in_place && variant_.wide.is_float() && width < few_panels * tile_.width();
    const auto columns = static_cast<double>(
        leaves_out ? filled + (filled % tile_.width() == tile_.lanes ? tile_.lanes / 2 : 0) : width);
    const double each_depth = rows * columns / (2.0 * tile_.lanes * variant_.depth_per_word()) +
                              rows * (copy * copies + 0.1 * blocks) + columns * pack;
    return {left,   height,
            width,  block,
            source, each_depth * static_cast<double>(depth_) + (1 + left * move_across) * rows * columns};
  }

  const Target& target_;
  std::array<Lines<std::int64_t>, 2> lines_;
  std::int64_t depth_, batches_, slab_, widest_;
  Tile tile_;
  Variant variant_;
};

}  // namespace
}  // namespace matmul

Lowering lower_matmul(const Fusion& fusion, const Target& target, int threads) {
  if (auto called = lower_library_matmul(fusion, target, threads)) return std::move(*called);
  if (std::optional<Lowering> thin = lower_thin_matmul(fusion, target, threads)) return std::move(*thin);
  const matmul::Planner planner(fusion, target);
  const std::array splits = {planner.split(0, threads), planner.split(1, threads)};
  const int better = splits[1].cycles < 0.95 * splits[0].cycles ? 1 : 0;
  return {{planner.launch(splits[choose(fusion, "transposed", better, {1 - better})])}};
}

}  // namespace frit::lower::cpu
