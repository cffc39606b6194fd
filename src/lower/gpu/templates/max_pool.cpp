// Max pooling and its gradient, with a thread for each element of the result. For the gradient, an element of
// the image asks each window that covers it whether it is the largest, so nothing is scattered. Where windows
// overlap, a first launch finds each one's largest tap.

#include <algorithm>
#include <array>
#include <limits>

#include "graph/window.hpp"
#include "lower/gpu/templates/template.hpp"

namespace frit::lower::gpu::templates {
namespace {

using graph::WindowAxis;
using Triple = std::array<Value, 3>;

constexpr int threads = 128;

enum class Phase : std::uint8_t { pool, choose, unpool };

struct Variant {
  Phase phase;
  int taps_buffer;  // Of i32, or -1.
  int count;        // The number of a size.
  DType index;
  Epilogue epilogue;
};

bool overlaps(const WindowAxis& axis) { return axis.span() > axis.stride; }

class MaxPool : Template {
 public:
  MaxPool(const Form& form, const Target& target, const Variant& variant)
      : Template(form, target, variant.epilogue, threads),
        variant_(variant),
        window_(graph::Window::of(form.heavy->attributes)),
        images_(view(form.accesses[form.heavy->operands[0]])) {
    for (int axis = 0; axis < 3; ++axis) {
      extents_[axis] = number(images_.extent(1 + axis));
      positions_[axis] = window_[axis].positions(extents_[axis]);
    }
  }

  kernel::Kernel emit() {
    const Value point = number(builder_.task_index()) * threads + number(thread_);
    builder_.branch(point < number(builder_.size(variant_.count)), [&] {
      const Triple& extents = variant_.phase == Phase::unpool ? extents_ : positions_;
      const auto outer = unflatten(point, {Value(), extents[0] * extents[1] * extents[2]});
      const auto inner = unflatten(outer[1], {Value(), extents[1], extents[2]});
      const Triple place = {inner[0], inner[1], inner[2]};
      switch (variant_.phase) {
        case Phase::pool: return finish(outer[0], outer[1], search(outer[0], place).first);
        case Phase::choose: return store(chosen_taps(), point, search(outer[0], place).second);
        case Phase::unpool: return finish(outer[0], outer[1], collect(outer[0], place));
      }
    });
    return builder_.finish();
  }

 private:
  Value number(Value value) const { return convert(value, variant_.index); }
  Value chosen_taps() { return builder_.buffer(variant_.taps_buffer, int32); }

  // Runs `body` for the `counts` of each axis, in row-major order.
  void for_triples(const std::array<std::int64_t, 3>& counts,
                   const std::function<void(const Triple&)>& body) {
    constexpr std::int64_t most_unrolled = 16;
    const auto constant = [&](std::int64_t value) { return builder_.constant(variant_.index, value); };
    const auto visit = [&](Value flat) {
      const auto indices = unflatten(flat, {Value(), constant(counts[1]), constant(counts[2])});
      body({indices[0], indices[1], indices[2]});
    };
    const std::int64_t count = counts[0] * counts[1] * counts[2];
    if (count > most_unrolled) return builder_.loop(0, constant(count), 1, visit);
    for (std::int64_t flat = 0; flat < count; ++flat) visit(constant(flat));
  }

  Value flat_tap(const Triple& tap) const {
    return convert((tap[0] * window_[1].size + tap[1]) * window_[2].size + tap[2], int32);
  }

  // A window's largest element, and the tap that reads it: the last NaN, or else the first of the largest.
  std::pair<Value, Value> search(Value image, const Triple& position) {
    const Variable largest(builder_.constant(wide_, -std::numeric_limits<double>::infinity()));
    const Variable chosen(builder_.constant(int32, -1));
    for_triples({window_[0].size, window_[1].size, window_[2].size}, [&](const Triple& tap) {
      Value inside = builder_.constant(bool_, 1);
      Value index = image * number(images_.stride(0));
      for (int axis = 0; axis < 3; ++axis) {
        const WindowAxis& along = window_[axis];
        const Value coordinate = position[axis] * along.stride + (tap[axis] * along.dilation - along.before);
        if (along.before > 0) inside = inside & (coordinate >= 0);
        if (along.after > 0) inside = inside & (coordinate < extents_[axis]);
        index = index + coordinate * number(images_.stride(1 + axis));
      }
      const Value element = widen(load(images_.at({}), select(inside, index, 0)), images_.dtype());
      const Value wins = inside & ((element > largest.get()) | (element != element) | (chosen.get() < 0));
      largest.set(select(wins, element, largest.get()));
      chosen.set(select(wins, flat_tap(tap), chosen.get()));
    });
    return {largest.get(), chosen.get()};
  }

  // The sum of the cotangent over the windows that choose `place`.
  Value collect(Value image, const Triple& place) {
    const OperandView cotangent = view(form_.accesses[form_.heavy->operands[1]]);
    // Windows are tried by their distance from the last that starts before the place, or else by their taps.
    std::array<std::int64_t, 3> counts{};
    for (int axis = 0; axis < 3; ++axis) {
      const WindowAxis& along = window_[axis];
      counts[axis] = std::min(ceil_divide(along.span(), along.stride), along.size);
    }
    const Variable total(builder_.constant(wide_, 0));
    for_triples(counts, [&](const Triple& attempt) {
      Value covers = builder_.constant(bool_, 1);
      Triple position, tap;
      for (int axis = 0; axis < 3; ++axis) {
        const WindowAxis& along = window_[axis];
        const Value padded = place[axis] + along.before;
        const bool by_taps = counts[axis] < ceil_divide(along.span(), along.stride);
        position[axis] = by_taps ? (padded - attempt[axis] * along.dilation) / along.stride
                                 : padded / along.stride - attempt[axis];
        const Value distance = padded - position[axis] * along.stride;
        tap[axis] = by_taps ? attempt[axis] : distance / along.dilation;
        covers = covers & (position[axis] >= 0) & (position[axis] < positions_[axis]) & (tap[axis] >= 0) &
                 (tap[axis] < along.size) & (tap[axis] * along.dilation == distance);
      }
      builder_.branch(covers, [&] {
        const Value flat = (position[0] * positions_[1] + position[1]) * positions_[2] + position[2];
        const Value chosen = variant_.taps_buffer < 0
                                 ? search(image, position).second
                                 : load(chosen_taps(), image * number(cotangent.extent(1)) + flat);
        const Value amount =
            load(cotangent.at({}), image * number(cotangent.stride(0)) + flat * number(cotangent.stride(1)));
        total.set(total.get() + select(chosen == flat_tap(tap), widen(amount, cotangent.dtype()), 0));
      });
    });
    return total.get();
  }

  const Variant& variant_;
  graph::Window window_;
  OperandView images_;
  Triple extents_, positions_;
};

}  // namespace
}  // namespace frit::lower::gpu::templates

namespace frit::lower::gpu {

Lowering lower_max_pool(const Fusion& fusion, const Target& target) {
  using namespace templates;
  const auto window = graph::Window::of(fusion.form.heavy->attributes);
  if (window.taps() > std::min<std::int64_t>(target.max_loop_steps / 2, std::numeric_limits<int>::max())) {
    detail::fail(
        ErrorKind::value, "max_pool: a window of ", window.taps(),
        " elements is too large for this GPU's template; record the operation on tensors of that device");
  }
  const Strided images = Strided::operand(fusion, 0);
  const std::int64_t windows = images.extent(0) * element_count(window.positions(images.extents));
  Lowering lowering;
  const auto add_launch = [&](Phase phase, int taps_buffer, std::int64_t count) {
    constexpr std::int64_t narrow_limit = 1 << 28;
    LaunchPlan plan(fusion, "max pool");
    const Epilogue epilogue = plan.epilogue(1);
    const bool is_narrow =
        windows < narrow_limit &&
        std::ranges::all_of(
            window, [](const WindowAxis& axis) { return axis.span() + axis.stride < narrow_limit; });
    const Variant variant{phase, taps_buffer, plan.size(count), is_narrow ? epilogue.addressing.index : int64,
                          epilogue};
    plan.note(static_cast<int>(phase), taps_buffer, variant.index);
    plan.add_to<MaxPool>(lowering, target, variant, ceil_divide(count, threads));
  };
  if (fusion.form.heavy->primitive == Primitive::max_pool) {
    add_launch(Phase::pool, -1, windows);
    return lowering;
  }
  constexpr int few_taps = 9;
  const bool chooses_first = std::ranges::any_of(window, overlaps) || window.taps() > few_taps;
  const int taps_buffer = chooses_first ? add_temporary(fusion, lowering, int32, windows) : -1;
  if (chooses_first) add_launch(Phase::choose, taps_buffer, windows);
  add_launch(Phase::unpool, taps_buffer, fusion.parallel_points());
  return lowering;
}

}  // namespace frit::lower::gpu
