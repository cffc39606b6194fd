// Convolution straight from memory into a tile of registers, for few rows or a short depth. For the filters'
// gradient, whose result is small and whose depth is long, a workgroup's threads share out one tile's depth.

#include <algorithm>

#include "lower/choices.hpp"
#include "lower/gpu/templates/convolution.hpp"

namespace frit::lower::gpu::templates {
namespace {

constexpr int threads = 64;

// One thread's sums.
class RegisterTile {
 public:
  RegisterTile(const Patches& patches, const PatchVariant& variant, const Target& target, DType wide,
               std::vector<Value> rows, std::vector<Patches::Shift> columns)
      : patches_(patches),
        variant_(variant),
        features_(target.features),
        wide_(wide),
        rows_(std::move(rows)),
        columns_(std::move(columns)) {
    for (std::size_t cell = 0; cell < rows_.size() * columns_.size(); ++cell)
      sums_.emplace_back(rows_[0].builder().constant(wide, 0));
  }

  // Adds one step's products, for the inner indices from `first` up to `last`.
  void add(Value step_number, Value first, Value last) const {
    const Patches::Step step = patches_.step(step_number);
    std::vector<Patches::Element> weights, pixels;
    for (const Value row : rows_) weights.push_back(patches_.weight(row, step));
    for (const Patches::Shift& column : columns_) pixels.push_back(patches_.pixel(column, step));
    const auto multiply = [&](Value inner) {
      std::vector<Value> right;
      right.reserve(pixels.size());
      for (const Patches::Element& pixel : pixels)
        right.push_back(read(patches_.pixel_address(pixel, inner), variant_.images.dtype, pixel.inside));
      auto sum = sums_.begin();
      for (const Patches::Element& weight : weights) {
        const Value left =
            read(patches_.weight_address(weight, inner), variant_.weights.dtype, weight.inside);
        for (const Value pixel : right) {
          sum->set(fma(left, pixel, sum->get()));
          ++sum;
        }
      }
    };
    first.builder().loop(first, last, 1, multiply, 1);
  }

  /// In row-major order.
  const std::vector<Variable>& sums() const { return sums_; }

 private:
  Value read(Value address, DType dtype, Value inside) const {
    return select(inside, convert(decode(load(address, 0), dtype, features_), wide_), 0);
  }

  const Patches& patches_;
  const PatchVariant& variant_;
  kernel::Features features_;
  DType wide_;
  std::vector<Value> rows_;
  std::vector<Patches::Shift> columns_;
  std::vector<Variable> sums_;
};

std::vector<Value> consecutive(Value first, int count) {
  std::vector<Value> result(count);
  for (int i = 0; i < count; ++i) result[i] = first + i;
  return result;
}

// `length` in equal pieces of at most `most`.
int even_piece(std::int64_t length, int most) {
  return static_cast<int>(ceil_divide(length, ceil_divide(length, most)));
}

struct Variant {
  PatchVariant patches;
  int rows, vectors;  // Of a thread. Its vectors lie far apart, so that neighbouring threads read neighbours.
  bool has_one_inner;
  int row_blocks, across, count;  // Numbers of sizes. The last two count threads.
  Epilogue epilogue;
};

class DirectConvolution : Template {
 public:
  DirectConvolution(const Form& form, const Target& target, const Variant& variant)
      : Template(form, target, variant.epilogue, threads), variant_(variant) {}

  kernel::Kernel emit() {
    const Value position = number(builder_.task_index()) * threads + number(thread_);
    builder_.branch(position < size(variant_.count), [&] {
      const auto place = unflatten(position, {Value(), size(variant_.row_blocks), size(variant_.across)});
      convolve(place[0], place[1] * variant_.rows, place[2]);
    });
    return builder_.finish();
  }

 private:
  Value number(Value value) const { return convert(value, variant_.patches.index); }
  Value size(int which) { return number(builder_.size(which)); }

  void convolve(Value product, Value first_row, Value first_vector) {
    constexpr int unrolled_steps = 9;
    const int lanes = epilogue_.lanes;
    const Patches patches(form_, variant_.patches, view(variant_.patches.weights),
                          view(variant_.patches.images), product);
    const auto column = [&](const Operand& vector) {
      return (first_vector + vector * size(variant_.across)) * lanes;
    };
    std::vector<Patches::Shift> columns(static_cast<std::size_t>(variant_.vectors) * lanes);
    for (int j = 0; j < std::ssize(columns); ++j)
      columns[j] = patches.column(min(column(j / lanes), patches.columns() - lanes), j % lanes);
    const RegisterTile tile(patches, variant_.patches, target_, wide_, consecutive(first_row, variant_.rows),
                            std::move(columns));
    const Value zero = number(builder_.index(0));
    const Value inner = variant_.has_one_inner ? zero + 1 : patches.inner();
    builder_.loop(
        zero, patches.steps(), 1, [&](Value step) { tile.add(step, zero, inner); },
        variant_.has_one_inner ? unrolled_steps : 1);

    // The epilogue stands once, in a loop that only a real GPU's compiler unrolls.
    const int runs = variant_.rows * variant_.vectors;
    const Value sums = builder_.array(wide_, std::int64_t{runs} * lanes);
    for (int cell = 0; cell < runs * lanes; ++cell) store(sums, cell, tile.sums()[cell].get());
    const auto finish_run = [&](Value run) {
      const Value row = first_row + run / variant_.vectors;
      const Value first = column(run % variant_.vectors);
      builder_.branch((row < patches.rows()) & (first < patches.columns()), [&] {
        const auto [result_row, result_column] = patches.locate(row, first);
        finish(result_row, result_column, load(sums, run * lanes, lanes));
      });
    };
    builder_.loop(zero, runs, 1, finish_run, target_.is_software ? 1 : runs);
  }

  const Variant& variant_;
};

// A thread takes a slice of the batch at one position, over which the position's arithmetic is spread.
constexpr int slice = 16;

struct GradientVariant {
  BlockVariant blocks;
  PatchVariant patches;
  int threads;
};

class DirectFilterGradient : BlockTemplate {
 public:
  DirectFilterGradient(const Form& form, const Target& target, const GradientVariant& variant)
      : BlockTemplate(form, target, variant.blocks, variant.threads),
        variant_(variant.patches),
        patches_(form, variant_, view(variant_.weights), view(variant_.images), batch_) {}

  kernel::Kernel emit() {
    std::vector<Patches::Shift> columns;
    for (const Value column : consecutive(patches_.number(block_.first_column), block_.width))
      columns.push_back(patches_.column(column));
    const RegisterTile tile(patches_, variant_, target_, wide_,
                            consecutive(patches_.number(first_row_), block_.height), std::move(columns));
    const auto add_slice = [&](Value depth) {
      const auto place =
          unflatten(patches_.number(start_) + patches_.number(depth), {Value(), patches_.steps()});
      tile.add(place[1], place[0] * slice, min((place[0] + 1) * slice, patches_.inner()));
    };
    builder_.loop(thread_, depth_, threads_, add_slice, 1);
    add_up(tile);
    return builder_.finish();
  }

 private:
  // Shared memory has a line for each cell of the tile, padded to keep the lines in different banks.
  void add_up(const RegisterTile& tile) {
    const int cells = block_.height * block_.width;
    const int line = threads_ + 1;
    const Value room = builder_.shared(wide_, std::int64_t{cells} * line);
    for (int cell = 0; cell < cells; ++cell) store(room, thread_ + cell * line, tile.sums()[cell].get());
    builder_.barrier();
    const auto finish_cell = [&](Value cell) {
      const Variable total(builder_.constant(wide_, 0));
      builder_.loop(0, builder_.constant(int32, threads_), 1,
                    [&](Value other) { total.set(total.get() + load(room, cell * line + other)); });
      const Value row = block_.first_row + convert(cell / block_.width, int64);
      const Value column = block_.first_column + convert(cell % block_.width, int64);
      builder_.branch(cell % block_.width < block_.columns, [&] {
        block_.partial ? store(block_.partial, row * result_columns() + column, total.get())
                       : finish(row, column, total.get());
      });
    };
    builder_.loop(thread_, block_.rows * block_.width, threads_, finish_cell, 1);
  }

  const PatchVariant& variant_;
  Patches patches_;
};

// Threads that are the lanes of a processor's vector load one at a time, so there a tile outgrows the
// registers, if the work is worth compiling it.
int longest_side(const Convolution& convolution) {
  constexpr std::int64_t little_work = 1 << 21;
  constexpr std::int64_t much_work = 1 << 26;
  if (!convolution.target.is_software) return 8;
  const auto exceeds = [&](std::int64_t work) {
    return convolution.fusion.parallel_points() > work / convolution.depth();
  };
  int side = exceeds(little_work) ? 8 : 4;
  if (convolution.target.subgroup_size > 1 && exceeds(much_work)) side = 16;
  return static_cast<int>(choose(convolution.fusion, "side", side, {4, 8, 16}));
}

void plan_filter_gradient(Convolution& convolution) {
  constexpr int most_parts = 256;
  const Target& target = convolution.target;
  const int team = target.is_software ? 8 : threads;
  const int side = longest_side(convolution);
  const int bytes = convolution.wide().size_in_bytes();
  const int in_registers = target.is_software ? side * (side + 1) : 256 / bytes;
  const auto cells =
      static_cast<int>(std::min<std::int64_t>(in_registers, target.shared_bytes / bytes / (team + 1)));
  // One more than a power of two takes a 3x3 window whole.
  const int width = even_piece(convolution.columns(), side + 1);
  Cut cut{even_piece(convolution.rows(), std::clamp(cells / width, 1, side)), width, team};
  LaunchPlan plan(convolution.fusion, "direct filter gradient");
  plan.note(team);
  const PatchVariant patches = convolution.describe(plan);
  convolution.set_depth(convolution.step_count() * ceil_divide(convolution.inner(), slice));
  const std::int64_t wanted = std::int64_t{16} * target.multiprocessors;
  cut.parts =
      std::max(std::clamp<std::int64_t>(wanted / convolution.blocks(cut.height, cut.width), 1, most_parts),
               ceil_divide(convolution.depth(), target.max_loop_steps / 2 / (slice + 1)));
  add_launches(convolution, plan, cut, 1, [&](const BlockVariant& blocks, std::int64_t tasks) {
    plan.add_to<DirectFilterGradient>(convolution.lowering, target, GradientVariant{blocks, patches, team},
                                      tasks);
  });
}

}  // namespace

bool allows_direct_convolution(const Convolution& convolution) {
  return convolution.sliding.is_filter_gradient ||
         convolution.depth() + convolution.step_count() <= convolution.target.max_loop_steps / 2;
}

void plan_direct_convolution(Convolution& convolution) {
  if (convolution.sliding.is_filter_gradient) return plan_filter_gradient(convolution);
  const int side = longest_side(convolution);
  const int thread_columns = convolution.target.is_software && convolution.rows() >= side ? side : 4;
  LaunchPlan plan(convolution.fusion, "direct convolution");
  // A vector stays within one line of the image.
  const Epilogue epilogue =
      plan.epilogue(convolution.most_lanes() > 1 && convolution.places[2] % 4 == 0 ? 4 : 1);
  const int rows = even_piece(convolution.rows(), side);
  const std::int64_t row_blocks = ceil_divide(convolution.rows(), rows);
  const std::int64_t across = ceil_divide(convolution.columns(), thread_columns);
  const std::int64_t count = convolution.batches() * row_blocks * across;
  const Variant variant{convolution.describe(plan),
                        rows,
                        thread_columns / epilogue.lanes,
                        convolution.inner() == 1,
                        plan.size(row_blocks),
                        plan.size(across),
                        plan.size(count),
                        epilogue};
  plan.note(rows, variant.vectors, variant.has_one_inner);
  plan.add_to<DirectConvolution>(convolution.lowering, convolution.target, variant,
                                 ceil_divide(count, threads));
}

}  // namespace frit::lower::gpu::templates
