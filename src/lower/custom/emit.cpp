#include <bit>
#include <map>
#include <numeric>

#include "frit/kernel/threads.hpp"
#include "kernel/fold.hpp"
#include "kernel/subgroups.hpp"
#include "lower/custom/arrays.hpp"

namespace frit::lower::custom {
namespace {

using Kind = Action::Kind;
using kernels::subgroup_size;

constexpr std::int64_t largest_integer = std::numeric_limits<std::int64_t>::max();

std::vector<Value> grid_position(kernel::Builder& builder, int rank) {
  std::vector<Value> indices(rank, builder.task_index());
  for (int axis = rank - 1; axis > 0; --axis) {
    indices[axis] = indices[0] % builder.size(axis);
    indices[0] = indices[0] / builder.size(axis);
  }
  return indices;
}

class Emitter {
 public:
  Emitter(const Script& script, const Form& form, const device::Target& target)
      : script_(script),
        target_(target),
        builder_(kernel_name(script)),
        batch_rank_(form.parallel_rank - script.grid_rank),
        grid_(grid_position(builder_, form.parallel_rank)),
        arrays_(builder_, script, form, target.features, bounds_, grid_),
        run_(std::gcd(script.threads, subgroup_size)),
        values_(script.actions.size()),
        variables_(script.actions.size()),
        is_used_(script.actions.size()) {
    builder_.set_workgroup(script.threads);
    for (const Action& action : script.actions) {
      // A store names its place by a load, which it does not need.
      const std::size_t first = action.kind == Kind::store || action.kind == Kind::atomic ? 1 : 0;
      for (std::size_t i = first; i < action.operands.size(); ++i) is_used_[action.operands[i]] = true;
      if (action.kind != Kind::subgroup_reduce && action.kind != Kind::workgroup_reduce) continue;
      const DType held = kernel::shared_type(kernel::register_type(action.dtype));
      if (!tables_.contains(held))
        tables_[held] = {builder_.shared(held, script.threads), builder_.shared(held, script.threads / run_)};
    }
  }

  kernel::Kernel run() {
    emit_actions(0, static_cast<int>(script_.actions.size()));
    arrays_.write_report();
    return builder_.finish();
  }

 private:
  // The shared memory of reductions: a value for each thread, and a total for each run of them.
  struct Tables {
    Value values, totals;
  };

  void emit_actions(int first, int end) {
    for (int id = first; id < end; id = std::max(id + 1, script_.actions[id].end)) values_[id] = emit(id);
  }

  Value emit(int id) {
    const Action& action = script_.actions[id];
    const auto at = [&](std::size_t position) { return values_[action.operands[position]]; };
    const auto immediate = static_cast<int>(action.immediate);
    switch (action.kind) {
      case Kind::constant: return constant(action);
      case Kind::apply: return apply(action);
      case Kind::splat: return splat(at(0), action.lanes);
      case Kind::make_vector: return make_vector(operands(action));
      case Kind::extract: return extract(at(0), immediate);
      case Kind::variable: variables_[id] = kernel::Variable(at(0)); break;
      case Kind::read: return variables_[action.operands[0]].get();
      case Kind::write: variables_[action.operands[0]].set(at(1)); break;
      case Kind::memory: arrays_.declare(immediate); break;
      case Kind::extent: return bounds_.limit(arrays_.extent(memory_of(action), immediate), largest_integer);
      case Kind::load: return is_used_[id] ? arrays_.load(place(id)) : Value();
      case Kind::store: arrays_.store(place(action.operands[0]), at(1)); break;
      case Kind::atomic:
        return arrays_.atomic(static_cast<kernel::Atomic>(immediate), place(action.operands[0]), at(1));
      case Kind::loop: emit_loop(id, at(0), at(1), at(2)); break;
      case Kind::branch:
        builder_.branch(
            at(0), [&] { bounds_.assuming(at(0), [&] { emit_actions(id + 1, immediate); }); },
            [&] { emit_actions(immediate, action.end); });
        break;
      case Kind::thread_index: return bounds_.limit(convert(thread(), int64), script_.threads - 1);
      case Kind::workgroup_index: return bounds_.limit(grid_[batch_rank_ + immediate], most_workgroups);
      case Kind::workgroup_count:
        return bounds_.limit(builder_.size(batch_rank_ + immediate), most_workgroups);
      case Kind::barrier: builder_.barrier(); break;
      case Kind::subgroup_xor: return subgroup_xor(at(0), immediate);
      case Kind::subgroup_read: return subgroup_read(at(0), convert(at(1), int32) & (subgroup_size - 1));
      case Kind::subgroup_reduce:
      case Kind::workgroup_reduce: return reduce(action, at(0));
    }
    return {};
  }

  Value thread() { return script_.threads == 1 ? builder_.constant(int32, 0) : builder_.thread_index(); }

  std::vector<Value> operands(const Action& action, std::size_t first = 0) const {
    std::vector<Value> values;
    for (std::size_t i = first; i < action.operands.size(); ++i)
      values.push_back(values_[action.operands[i]]);
    return values;
  }

  int memory_of(const Action& action) const {
    return static_cast<int>(script_.actions[action.operands[0]].immediate);
  }

  Place place(int load) const {
    const Action& action = script_.actions[load];
    return {memory_of(action), operands(action, 1), action.immediate != 0, action.lanes};
  }

  Value constant(const Action& action) {
    return decode(builder_.constant_bits({kernel::memory_type(action.dtype)}, action.immediate), action.dtype,
                  target_.features);
  }

  Value apply(const Action& action) {
    const auto op = static_cast<ScalarOp>(action.immediate);
    const std::vector<Value> values = operands(action);
    // Threads find their places in a tile by dividing by its side, and flooring by a power of two is a shift.
    if (action.dtype.is_int() && (op == ScalarOp::floor_divide || op == ScalarOp::remainder)) {
      const std::int64_t divisor = kernel::known_integer(values[1]).value_or(0);
      if (const auto bits = static_cast<std::uint64_t>(divisor); divisor > 0 && std::has_single_bit(bits))
        return op == ScalarOp::remainder ? values[0] & (divisor - 1) : values[0] >> std::countr_zero(bits);
    }
    return kernel::apply(op, script_.actions[action.operands.back()].dtype, action.dtype, values,
                         target_.features);
  }

  void emit_loop(int id, Value begin, Value end, Value stride) {
    const Value step = max(stride, 1);
    const Value stop =
        select(stride > 0, min(end, largest_integer - step), begin);  // So the counter never wraps.
    // A device that cuts long loops short does not say so.
    const bool may_be_cut = script_.check_bounds && target_.max_loop_steps < largest_integer;
    const kernel::Variable next(begin);
    builder_.loop(begin, stop, step, [&](Value counter) {
      values_[id] = counter;
      bounds_.assuming(counter < end, [&] { emit_actions(id + 1, script_.actions[id].end); });
      next.set(counter + step);
    });
    if (may_be_cut)
      builder_.branch(next.get() < stop, [&] { arrays_.report_cut_loop(target_.max_loop_steps); });
  }

  // Each run of threads is folded by halves, with or without subgroups, and the runs are then taken in order.
  Value reduce(const Action& action, Value value) {
    const auto combine = [&](Value a, Value b) {
      return kernel::apply(static_cast<ScalarOp>(action.immediate), action.dtype, action.dtype,
                           std::array{a, b}, target_.features);
    };
    const DType dtype = value.dtype();
    const Tables tables = tables_.at(kernel::shared_type(dtype));
    const DType held = tables.totals.dtype();
    const Value run = thread() >> std::countr_zero(static_cast<unsigned>(run_));
    const bool has_subgroups = target_.subgroup_size == subgroup_size && run_ == subgroup_size;
    if (has_subgroups) {
      for (int mask = subgroup_size / 2; mask > 0; mask /= 2)
        value = combine(value, subgroup_xor(value, mask));
      if (action.kind == Kind::subgroup_reduce) return value;
    } else {
      store(tables.values, thread(), convert(value, held));
    }
    builder_.barrier();  // It also waits for the readers of the last totals.
    builder_.branch((thread() & (run_ - 1)) == 0, [&] {
      if (!has_subgroups) value = fold_lanes(convert(load(tables.values, thread(), run_), dtype), combine);
      store(tables.totals, run, convert(value, held));
    });
    builder_.barrier();
    const auto total = [&](Value index) { return convert(load(tables.totals, index), dtype); };
    if (action.kind == Kind::subgroup_reduce) return total(run);
    const kernel::Variable sum(total(builder_.index(0)));
    builder_.loop(1, script_.threads / run_, 1,
                  [&](Value index) { sum.set(combine(sum.get(), total(index))); });
    return sum.get();
  }

  const Script& script_;
  const device::Target& target_;
  kernel::Builder builder_;
  int batch_rank_;
  std::vector<Value> grid_;
  Bounds bounds_;
  Arrays arrays_;
  int run_;  // Threads: a subgroup, unless the workgroup is not made of whole ones.
  std::map<DType, Tables> tables_;
  // For each action.
  std::vector<Value> values_;
  std::vector<kernel::Variable> variables_;
  std::vector<bool> is_used_;
};

}  // namespace

kernel::Kernel emit(const Script& script, const Form& form, const device::Target& target) {
  const kernel::Kernel kernel = Emitter(script, form, target).run();
  return target.subgroup_size == subgroup_size ? kernel : kernel::emulate_subgroups(kernel, subgroup_size);
}

}  // namespace frit::lower::custom
