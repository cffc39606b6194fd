// The gradient of attention on matrix fragments, for f16 and bf16. A workgroup's own rows stay in shared
// memory while the other side's pass through it, a step ahead. Weights and slopes never leave the registers.

#include <algorithm>
#include <numbers>

#include "lower/gpu/templates/attention_backward.hpp"
#include "lower/gpu/templates/core_product.hpp"

namespace frit::lower::gpu::templates {
namespace {

constexpr int element_bytes = 2;
constexpr int subgroups = 4;
constexpr int block_rows = 16 * subgroups;

// Steps are as long as the registers allow beside the sums of gradients.
struct Kind {
  int width;  // Heads are padded to it.
  int key_step, query_step;
  bool joins_keys_and_values;

  int shared_bytes(int step) const { return (2 * block_rows + 4 * step) * width * element_bytes; }
};

constexpr std::array kinds = {Kind{64, 64, 32, true}, Kind{128, 64, 16, true}, Kind{256, 16, 16, false}};

struct Variant {
  BackwardVariant backward;
  Kind kind;
};

class CoreAttentionBackward : BackwardTemplate {
 public:
  CoreAttentionBackward(const Form& form, const Target& target, const Variant& variant)
      : BackwardTemplate(form, target, variant.backward, subgroups * subgroup, 0,
                         [](Value x) { return quick_exp2(x * std::numbers::log2e); }),
        width_(variant.kind.width),
        step_(variant.backward.columns),
        room_(builder_.shared(uint8, variant.kind.shared_bytes(step_))),
        weights_(product(step_)),
        slopes_(product(step_)) {}

  kernel::Kernel emit() {
    for (int i = 0; i < weights_.thread_rows(); ++i) places_.rows.push_back(weights_.row(i));
    for (int j = 0; j < weights_.thread_columns(); ++j) places_.columns.push_back(weights_.column(j));
    const std::vector<Gradient> wanted = gradients();
    while (sums_.size() < wanted.size()) sums_.push_back(product(width_));
    start(places_.rows);
    const Value steps = convert((max(end_ - begin_, 0) + (step_ - 1)) / step_, int32);
    builder_.branch(steps > 0, [&] {
      for (const int side : {0, 1}) fill(own_tile(side), own_rows()[side]);
      fill_other(builder_.constant(int32, 0));
    });
    commit_copies(builder_);
    builder_.loop(0, steps, 1, [&](Value step) { take_step(step, steps); }, 1);
    builder_.barrier();
    if (wanted.empty()) store_statistics(places_.rows, 4, room_);
    for (std::size_t which = 0; which < wanted.size(); ++which)
      finish_gradient(wanted[which], sums_[which].runs(), width_, builder_.index(0), room_);
    return builder_.finish();
  }

 private:
  CoreProduct product(int columns) {
    return {builder_, MatrixUnits::fragments, q_.dtype(), {block_rows, columns, subgroups, 1}};
  }

  int line_bytes() const { return width_ * element_bytes; }
  SharedTile own_tile(int side) const {
    return {advance(room_, side * block_rows * line_bytes()), block_rows, line_bytes(), false};
  }
  // One tile is read along its lines for the scores, and across them for a gradient.
  SharedTile other_tile(Value step, int side, bool by_depth) const {
    const Value half = advance(room_, (step & 1) * (2 * step_ * line_bytes()));
    return {advance(half, (2 * block_rows + side * step_) * line_bytes()), step_, line_bytes(), by_depth};
  }

  Value first_of(Value step) const { return begin_ + convert(step, int64) * step_; }
  void fill(const SharedTile& tile, const InputRows& rows) const {
    tile.fill(threads_, rows.first, rows.array.stride(2), rows.count, convert(q_.extent(3), int32));
  }
  void fill_other(Value step) {
    for (const int side : {0, 1}) fill(other_tile(step, side, false), other_rows(first_of(step))[side]);
  }

  void for_cells(const std::function<void(int, int)>& body) const {
    for (int i = 0; i < weights_.thread_rows(); ++i) {
      for (int j = 0; j < weights_.thread_columns(); ++j) body(i, j);
    }
  }

  void take_step(Value step, Value steps) {
    const std::vector<Gradient> wanted = gradients();
    await_tiles(builder_, MatrixUnits::fragments, 0);
    builder_.branch(step + 1 < steps, [&] { fill_other(step + 1); });
    commit_copies(builder_);
    weights_.start(own_tile(0), other_tile(step, 0, false), false);
    if (wanted != std::vector{Gradient::values})
      slopes_.start(own_tile(1), other_tile(step, 1, false), false);
    ScoreCells cells = places_;
    for_cells([&](int i, int j) {
      cells.weights.push_back(weights_.get(i, j));
      cells.slopes.push_back(slopes_.get(i, j));
    });
    pull(cells, first_of(step));
    for (std::size_t which = 0; which < wanted.size(); ++which) {
      auto cell = (wanted[which] == Gradient::values ? cells.weights : cells.slopes).begin();
      for_cells([&](int i, int j) { weights_.set(i, j, *cell++); });
      sums_[which].start(weights_.as_fragments(), other_tile(step, summed_side(wanted[which]), true));
    }
  }

  int width_, step_;
  Value room_;
  CoreProduct weights_, slopes_;
  std::vector<CoreProduct> sums_;
  ScoreCells places_;
};

}  // namespace

bool plan_core_attention_backward(Attention& attention) {
  const Fusion& fusion = attention.fusion;
  if (matrix_units(attention.target) == MatrixUnits::none ||
      attention.q.dtype.size_in_bytes() != element_bytes)
    return false;
  const auto inputs = static_cast<int>(fusion.form.heavy->operands.size());
  for (const int input : {0, 1, 2, inputs - 1}) {
    const Strided array = Strided::operand(fusion, input);
    if (array.dtype != attention.q.dtype || !array.has_aligned_lines(-1, kernel::copy_bytes)) return false;
  }
  const auto* kind =
      std::ranges::find_if(kinds, [&](const Kind& any) { return any.width >= attention.width(); });
  if (kind == kinds.end() || kind->shared_bytes(kind->key_step) > attention.target.shared_bytes) return false;

  const int buffer = add_statistics(attention);
  const auto add_launch = [&](Phase phase, int step) {
    LaunchPlan plan(fusion, "attention backward by cores");
    const Variant variant{{attention, plan, phase, buffer, block_rows, step, 1}, *kind};
    plan.note(kind->width);
    plan.add_to<CoreAttentionBackward>(attention.lowering, attention.target, variant,
                                       variant.backward.block.tasks);
  };
  add_launch(Phase::statistics, kind->key_step);
  add_launch(Phase::queries, kind->key_step);
  add_launch(kind->joins_keys_and_values ? Phase::keys_and_values : Phase::keys, kind->query_step);
  if (!kind->joins_keys_and_values) add_launch(Phase::values, kind->query_step);
  return true;
}

}  // namespace frit::lower::gpu::templates
