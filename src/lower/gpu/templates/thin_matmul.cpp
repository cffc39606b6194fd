// Matmul with only a few rows or columns. Its time is that of reading the other, broad operand, so that is
// read once and as it lies. A workgroup takes a few of its lines, and its threads share their depth in
// slices.

#include <algorithm>
#include <bit>

#include "lower/gpu/templates/matmul.hpp"

namespace frit::lower::gpu::templates {
namespace {

constexpr int threads = 256;
constexpr int loads_in_flight = 4;

struct Layout {
  bool thin_is_a;
  int few;  // The thin operand's lines, rounded up.
  Reading broad;
  bool thin_in_vectors;
  int slices;
  int subgroup;

  int depth_lanes() const { return broad.along_depth ? broad.lanes : 1; }
  int line_lanes() const { return broad.along_depth ? 1 : broad.lanes; }
  int across() const { return threads / slices; }
  int lines() const { return across() * line_lanes(); }
  // The slices that one subgroup adds up by itself.
  int together() const {
    return broad.along_depth ? std::min(slices, subgroup) : std::max(1, subgroup / across());
  }
  int step() const { return slices * depth_lanes() * loads_in_flight; }
};

struct Variant {
  BlockVariant blocks;
  Layout layout;
};

class ThinMatmul : BlockTemplate {
 public:
  ThinMatmul(const Form& form, const Target& target, const Variant& variant)
      : BlockTemplate(form, target, variant.blocks, threads),
        layout_(variant.layout),
        thin_(layout_.thin_is_a ? a_ : b_),
        broad_(layout_.thin_is_a ? b_ : a_) {
    // Neighbouring threads read neighbouring memory.
    const bool along_depth = layout_.broad.along_depth;
    slice_ = along_depth ? thread_ % layout_.slices : thread_ / layout_.across();
    line_ = (along_depth ? thread_ / layout_.slices : thread_ % layout_.across()) * layout_.line_lanes();
  }

  kernel::Kernel emit() {
    for (int i = 0; i < layout_.few; ++i) {
      sums_.emplace_back(splat(builder_.constant(wide_, 0), layout_.line_lanes()));
    }
    builder_.loop(
        slice_ * layout_.depth_lanes(), depth_, layout_.step(), [&](Value first) { multiply(first); }, 1);
    combine_slices();
    return builder_.finish();
  }

 private:
  // `lanes` elements along the depth from `depth` on.
  Value read(const Strip& strip, Value line, Value depth, int lanes, bool is_vector) {
    const Value first = advance(strip.first, convert(line, int64) * strip.stride);
    if (lanes > 1 && is_vector) return load_aligned(first, depth, lanes);
    std::vector<Value> elements(lanes);
    for (int lane = 0; lane < lanes; ++lane) {
      elements[lane] = load(first, convert(depth + lane, int64) * strip.depth_stride);
    }
    return kernel::make_vector(elements);
  }

  // A place outside an operand reads the last one inside, so no load needs a branch.
  void multiply(Value first) {
    const int lanes = layout_.depth_lanes();
    const auto depth = [&](int i) { return first + i * layout_.slices * lanes; };
    const auto inside = [&](int i) { return min(depth(i), depth_ - lanes); };
    const Value line = min(line_, broad_.count - layout_.line_lanes());
    std::array<Value, loads_in_flight> loaded;
    for (int i = 0; i < loads_in_flight; ++i) {
      loaded[i] = layout_.line_lanes() == 1
                      ? read(broad_, line, inside(i), lanes, true)
                      : load_aligned(advance(broad_.first, line),
                                     convert(inside(i), int64) * broad_.depth_stride, layout_.line_lanes());
    }
    for (int i = 0; i < loads_in_flight; ++i) {
      const Value broad = widen(loaded[i], broad_.dtype);
      for (int row = 0; row < layout_.few; ++row) {
        const Value thin = widen(
            read(thin_, min(row, thin_.count - 1), inside(i), lanes, layout_.thin_in_vectors), thin_.dtype);
        const Value before = sums_[row].get();
        Value sum = before;
        for (int lane = 0; lane < lanes; ++lane) {
          sum = fma(extract(thin, lane), lanes > 1 ? extract(broad, lane) : broad, sum);
        }
        sums_[row].set(i == 0 ? sum : select(depth(i) < depth_, sum, before));
      }
    }
  }

  // First within each subgroup, and then through shared memory.
  void combine_slices() {
    const bool along_depth = layout_.broad.along_depth;
    const int together = layout_.together();
    const int groups = layout_.slices / together;
    const int results = layout_.few * layout_.lines();
    const Value room = builder_.shared(wide_, std::int64_t{groups} * results);
    const Value place = advance(room, slice_ / together * results + line_);
    for (int row = 0; row < layout_.few; ++row) {
      const Value sum = along_depth ? sum_threads(sums_[row].get(), 1, together)
                                    : sum_threads(sums_[row].get(), layout_.across(), layout_.subgroup);
      builder_.branch(slice_ % together == 0, [&] { store_aligned(place, row * layout_.lines(), sum); });
    }
    builder_.barrier();
    const auto finish_result = [&](Value result) {
      Value row = result / layout_.lines();
      Value column = result % layout_.lines();
      if (!layout_.thin_is_a) std::swap(row, column);
      builder_.branch((row < block_.rows) & (column < block_.columns), [&] {
        Value sum = load(room, result);
        for (int group = 1; group < groups; ++group) sum = sum + load(room, result + group * results);
        row = block_.first_row + convert(row, int64);
        column = block_.first_column + convert(column, int64);
        block_.partial ? store(block_.partial, row * result_columns() + column, sum)
                       : finish(row, column, sum);
      });
    };
    builder_.loop(thread_, results, threads, finish_result, 1);
  }

  const Layout& layout_;
  const Strip& thin_;
  const Strip& broad_;
  Value slice_, line_;
  std::vector<Variable> sums_;
};

}  // namespace

void plan_thin_matmul(Matmul& matmul) {
  const bool thin_is_a = matmul.rows() <= matmul.columns();
  const Strided& thin = thin_is_a ? matmul.a : matmul.b;
  const Strided& broad = thin_is_a ? matmul.b : matmul.a;
  const auto few = static_cast<int>(std::bit_ceil(static_cast<unsigned>(thin.extent(-2))));
  const int sum_bytes = matmul.wide().size_in_bytes();
  int lanes = std::min(kernel::widest_access / broad.dtype.size_in_bytes(), 32 / sum_bytes);
  // At worst every thread's sums pass through shared memory.
  while (lanes > 1 && !broad.runs_along_last() &&
         std::int64_t{threads} * lanes * few * sum_bytes > matmul.target.shared_bytes)
    lanes /= 2;
  Layout layout{thin_is_a, few, Reading::of(broad, lanes)};
  layout.subgroup = std::min(matmul.target.subgroup_size, 32);
  layout.thin_in_vectors = layout.broad.along_depth && thin.usable_lanes(-1, lanes) > 1;

  // More slices make more workgroups, while a subgroup's loads must still fill whole sectors of memory.
  const bool along_depth = layout.broad.along_depth;
  const int most_slices = std::min(32 * layout.subgroup, along_depth              ? threads
                                                         : layout.broad.lanes > 1 ? threads / 2
                                                                                  : threads / 16);
  const auto blocks = [&] { return matmul.batches() * ceil_divide(broad.extent(-2), layout.lines()); };
  const std::int64_t wanted = std::int64_t{2} * matmul.target.multiprocessors;
  layout.slices = along_depth || layout.broad.lanes == 1 ? 8 : 16;
  while (layout.slices < most_slices && layout.step() < matmul.depth() &&
         (blocks() < wanted || (along_depth && layout.slices < 32))) {
    layout.slices *= 2;
  }

  // Cutting the depth costs a launch, which takes as long as several steps.
  constexpr int steps_worth_cutting = 8;
  const std::int64_t steps = ceil_divide(matmul.depth(), layout.step());
  Cut cut{layout.few, layout.lines(), layout.step()};
  if (!thin_is_a) std::swap(cut.height, cut.width);
  if (steps > steps_worth_cutting && 2 * blocks() < wanted) {
    cut.parts = std::min(ceil_divide(2 * wanted, blocks()), steps / 2);
  }

  LaunchPlan plan(matmul.fusion, "thin matmul");
  plan.note(thin_is_a, to_string(layout.broad), layout.thin_in_vectors, layout.slices);
  add_launches(matmul, plan, cut, 1, [&](const BlockVariant& variant, std::int64_t tasks) {
    plan.add_to<ThinMatmul>(matmul.lowering, matmul.target, Variant{variant, layout}, tasks);
  });
}

}  // namespace frit::lower::gpu::templates
