// Matmul for drivers that run on a processor. Shared memory is no nearer there than a buffer and barriers are
// dear, so each thread multiplies a large tile straight from the operands.

#include <algorithm>

#include "lower/choices.hpp"
#include "lower/gpu/templates/matmul.hpp"

namespace frit::lower::gpu::templates {
namespace {

constexpr int threads = 32;

// One operand's share of a thread's tile.
struct Side {
  int lines;
  Reading reading;
  int sharers;  // The threads that lie along it: all of them, or 1.

  int depth_lanes() const { return reading.along_depth ? reading.lanes : 1; }
};

struct Variant {
  BlockVariant blocks;
  Side a, b;
};

class DirectMatmul : BlockTemplate {
 public:
  DirectMatmul(const Form& form, const Target& target, const Variant& variant)
      : BlockTemplate(form, target, variant.blocks, threads),
        variant_(variant),
        row_(thread_ % variant.a.sharers * variant.a.lines),
        column_(thread_ % variant.b.sharers * variant.b.lines) {}

  kernel::Kernel emit() {
    builder_.branch((row_ < block_.rows) & (column_ < block_.columns), [&] {
      const int width = variant_.b.lines;
      std::vector<Variable> sums;
      for (int row = 0; row < variant_.a.lines; ++row)
        sums.emplace_back(splat(builder_.constant(wide_, 0), width));
      const int step = std::max(variant_.a.depth_lanes(), variant_.b.depth_lanes());
      const auto multiply = [&](Value depth) {
        const std::vector<Value> a = read(a_, variant_.a, row_, depth, step);
        const std::vector<Value> b = read(b_, variant_.b, column_, depth, step);
        for (int row = 0; row < variant_.a.lines; ++row) {
          Value sum = sums[row].get();
          for (int k = 0; k < step; ++k) sum = fma(extract(a[k], row), b[k], sum);
          sums[row].set(sum);
        }
      };
      builder_.loop(0, depth_, step, multiply, 1);
      // From an array, so that the epilogue's code stands once.
      const Value tile = builder_.array(wide_, std::int64_t{variant_.a.lines} * width);
      for (int row = 0; row < variant_.a.lines; ++row) store(tile, row * width, sums[row].get());
      finish_tile(tile);
    });
    return builder_.finish();
  }

 private:
  // For each of `step` depths, a vector across the lines. A line outside the operand repeats one inside.
  std::vector<Value> read(const Strip& strip, const Side& side, Value first, Value depth, int step) {
    const int along = side.depth_lanes();
    const int across = side.reading.lanes / along;
    std::vector<std::vector<Value>> elements(step);
    for (int k = 0; k < step; k += along) {
      for (int line = 0; line < side.lines; line += across) {
        const Value place = convert(min(first + line, strip.count - across), int64);
        const Value start = advance(strip.first, across > 1 ? place : place * strip.stride);
        const Value offset = convert(depth + k, int64);
        const Value loaded =
            widen(load_aligned(start, along > 1 ? offset : offset * strip.depth_stride, side.reading.lanes),
                  strip.dtype);
        for (int lane = 0; lane < side.reading.lanes; ++lane)
          elements[along > 1 ? k + lane : k].push_back(extract(loaded, lane));
      }
    }
    std::vector<Value> vectors(step);
    for (int k = 0; k < step; ++k) vectors[k] = kernel::make_vector(elements[k]);
    return vectors;
  }

  void finish_tile(Value tile) {
    const int width = variant_.b.lines;
    const auto finish_row = [&](Value i) {
      const auto finish_run = [&](Value j) {
        const Value sums = load(tile, i * width + j, epilogue_.lanes);
        const Value row = block_.first_row + convert(row_ + i, int64);
        const Value column = block_.first_column + convert(column_ + j, int64);
        block_.partial ? store_aligned(block_.partial, row * result_columns() + column, sums)
                       : finish(row, column, sums);
      };
      builder_.loop(0, min(block_.columns - column_, width), epilogue_.lanes, finish_run, 1);
    };
    builder_.loop(0, min(block_.rows - row_, variant_.a.lines), 1, finish_row, 1);
  }

  const Variant& variant_;
  Value row_, column_;
};

Side side_of(const Strided& operand, int most_lines, bool has_threads) {
  const int lines = operand.extent(-2) == 1 ? 1 : operand.extent(-2) <= 4 ? 4 : most_lines;
  return {lines, Reading::of(operand, 4), has_threads ? threads : 1};
}

}  // namespace

void plan_direct_matmul(Matmul& matmul) {
  // Threads that are the lanes of a vector load one at a time, so there a tile outgrows the registers.
  // Little work is not worth compiling a large one.
  const bool is_little = matmul.fusion.parallel_points() * matmul.depth() < (1 << 21);
  // Many lines that run along the depth would fight over the cache, and one row gains nothing from them.
  const bool has_dots = matmul.rows() == 1 && matmul.b.runs_along_last();
  const auto height = static_cast<int>(
      choose(matmul.fusion, "rows", matmul.target.subgroup_size > 1 && !is_little ? 8 : 4, {4, 8, 16}));
  const auto width = static_cast<int>(choose(matmul.fusion, "columns",
                                             is_little || has_dots        ? 4
                                             : matmul.b.runs_along_last() ? 8
                                                                          : 16,
                                             {4, 8, 16}));
  const bool along_rows = matmul.rows() >= matmul.columns();
  const Side a = side_of(matmul.a, height, along_rows);
  const Side b = side_of(matmul.b, width, !along_rows);
  // Parts keep each chain of sums short.
  constexpr std::int64_t deepest = 4096;
  const Cut cut{a.lines * a.sharers, b.lines * b.sharers, 4, ceil_divide(matmul.depth(), deepest)};
  LaunchPlan plan(matmul.fusion, "direct matmul");
  plan.note(to_string(a.reading), to_string(b.reading), along_rows);
  add_launches(matmul, plan, cut, std::min(b.lines, 4), [&](const BlockVariant& blocks, std::int64_t tasks) {
    plan.add_to<DirectMatmul>(matmul.lowering, matmul.target, Variant{blocks, a, b}, tasks);
  });
}

}  // namespace frit::lower::gpu::templates
