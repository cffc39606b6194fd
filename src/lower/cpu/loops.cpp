#include "lower/cpu/loops.hpp"

#include <algorithm>

namespace frit::lower::cpu {

namespace {

// Whether the place of some load is computed, and differs from one element to the next along `axis`.
bool gathers_along(const Form& form, int axis) {
  const std::vector<bool> varies = varies_along(form, axis);
  return std::ranges::any_of(form.terms, [&](const Term& term) {
    return term.kind == Term::Kind::load && !term.operands.empty() && varies[term.operands[0]];
  });
}

}  // namespace

std::vector<bool> varies_along(const Form& form, int axis) {
  std::vector<bool> varies;
  for (const Term& term : form.terms) {
    const bool inherits = std::ranges::any_of(term.operands, [&](int operand) { return varies[operand]; });
    varies.push_back(inherits || (term.access >= 0 && form.accesses[term.access].steps[axis] != Step::zero));
  }
  return varies;
}

std::int64_t task_count(std::int64_t work, int threads) {
  // About two microseconds, which is what it costs to hand a task to another core.
  constexpr std::int64_t least_work = 1 << 16;
  // More tasks than threads let the others take over from a thread that is late or interrupted.
  constexpr std::int64_t tasks_per_thread = 8;
  const std::int64_t most = work / least_work;
  if (threads == 1 || most < 2) return 1;
  if (most < threads) return most;
  // All threads take their tasks from one counter, which serves only this many if the tasks are the shortest.
  constexpr std::int64_t threads_served = 16;
  return std::clamp<std::int64_t>(most / threads / ceil_divide(threads, threads_served), 1,
                                  tasks_per_thread) *
         threads;
}

Vectors choose_vectors(const Form& form, const Target& target) {
  int widest = 1;
  for (const Term& term : form.terms) {
    widest = std::max(widest, kernel::register_type(term.dtype).size_in_bytes());
  }
  const int axis = form.along_reduced ? form.rank() - 1 : form.parallel_rank - 1;
  bool by_lanes = false;  // Whether some access takes its lanes one at a time.
  for (const Access& access : form.accesses) {
    by_lanes |= access.rank() == form.rank() && access.steps[axis] == Step::any && access.buffer >= 0 &&
                (!form.heavy || &access < &form.accesses[form.heavy->operands[0]]);
  }
  const int work = cost(form);
  // Taking indices out of vectors and putting elements back costs more than vectors save on a short body.
  if (work < 24 && form.reduced_rank == 0 && !form.heavy && gathers_along(form, axis)) return {1, 1};
  const int unroll = work > 400 ? 0 : by_lanes || work > 120 ? 1 : work > 40 || widest == 8 ? 2 : 4;
  return {target.vector_bytes / 4, unroll};
}

void for_vectors(Builder& builder, const Operand& begin, const Operand& end, Vectors vectors,
                 const std::function<void(Value, int, Value)>& body) {
  const Value last = builder.index(end);
  Value rest = builder.index(begin);
  if (vectors.unroll > 0) {
    const Value first = std::exchange(rest, rest + ((last - rest) & -vectors.wide()));
    builder.loop(first, rest, vectors.wide(), [&](Value index) { body(index, vectors.wide(), {}); });
  }
  builder.loop(rest, last, vectors.lanes,
               [&](Value index) { body(index, vectors.lanes, min(last - index, vectors.lanes)); });
}

void for_positions(Builder& builder, const std::vector<Value>& extents, const Operand& first,
                   const Operand& last, const std::function<void(Value, const std::vector<Value>&)>& body) {
  if (extents.size() < 2) {
    builder.loop(first, last, 1,
                 [&](Value position) { body(position, std::vector(extents.size(), position)); });
    return;
  }
  std::vector<Variable> digits;
  for (const Value index : unflatten(builder.index(first), extents)) digits.emplace_back(index);
  builder.loop(first, last, 1, [&](Value position) {
    std::vector<Value> indices;
    for (const Variable& digit : digits) indices.push_back(digit.get());
    body(position, indices);
    Value carry = builder.index(1);
    for (std::size_t axis = extents.size(); axis-- > 0;) {
      const Value next = indices[axis] + carry;
      const Value wraps = next == extents[axis];
      digits[axis].set(select(wraps, 0, next));
      carry = convert(wraps, int64);
    }
  });
}

void prefetch_lanes(Value first, int lanes) {
  constexpr int line_bytes = 64;
  for (int lane = 0; lane < lanes; lane += line_bytes / first.dtype().size_in_bytes()) prefetch(first, lane);
}

void fetch_ahead(const Form& form, const Body& body, const Point& point, int axis) {
  if (point.count) return;
  for (int number = 0; number < static_cast<int>(form.accesses.size()); ++number) {
    const Access& access = form.accesses[number];
    if (access.buffer < 0 || access.steps[point.vector_axis] != Step::one || access.steps[axis] == Step::zero)
      continue;
    Value first = body.address(access, point);
    if (std::ranges::find(form.stores, number, &Store::access) == form.stores.end()) {
      first = advance(first, first.builder().size(access.stride(axis)));
    }
    prefetch_lanes(first, point.lanes);
  }
}

void for_elements(const Form& form, const Body& body, const Point& row, int axis, Value begin, Value end,
                  const std::function<void(const Point&, Value)>& visit) {
  constexpr int run = 16;
  Builder& builder = begin.builder();
  builder.loop(begin, end, run, [&](Value first) {
    const auto fetch = [&](const Access& access) {
      if (axis == 0 || access.steps[axis - 1] == Step::zero) return;
      const Value start = body.address(access, row.along(axis, first, 1, {}));
      prefetch_lanes(
          advance(start, builder.size(access.stride(axis - 1)) + first * builder.size(access.extra())), run);
    };
    for (const Term& term : form.terms) {
      if (term.kind == Term::Kind::load && !term.operands.empty()) fetch(form.accesses[term.access]);
    }
    for (const Store& store : form.stores) {
      if (store.index >= 0) fetch(form.accesses[store.access]);
    }
    builder.loop(first, min(first + run, end), 1,
                 [&](Value index) { visit(row.along(axis, index, 1, {}), index); });
  });
}

}  // namespace frit::lower::cpu
