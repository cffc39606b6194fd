// Fusions with reduced axes. A row that fits in its team's registers is read once, however many passes there
// are. A longer one is read in each pass. If rows are split, each pass is a launch of its own, a phase, and
// one more writes the results.

#include <algorithm>

#include "frit/detail/message.hpp"
#include "lower/gpu/team.hpp"
#include "lower/passes.hpp"

namespace frit::lower::gpu {
namespace {

constexpr int largest_workgroup = 1024;

class ReductionNest : TeamNest {
 public:
  ReductionNest(const Form& form, const Target& target, const Teams& teams, bool in_registers)
      : TeamNest(form, target, teams),
        passes_(form),
        in_registers_(in_registers),
        results_(body.no_values()) {}

  kernel::Kernel emit(int phase) {
    unless_idle([&] {
      if (in_registers_) step_ = step_from(select(member < end, member, 0));
      for (int pass = 0; pass < passes_.count(); ++pass) {
        const std::vector<int>& terms = passes_.reductions[pass];
        const bool is_known = teams.split && pass < phase;
        const std::vector<Value> totals =
            combine_team(combinations(terms), is_known ? recall(terms) : reduce(terms));
        if (teams.split && !is_known) return leave(terms, totals);
        for (std::size_t i = 0; i < terms.size(); ++i) set_result(terms[i], totals[i]);
      }
      write_results();
    });
    return builder.finish();
  }

 private:
  // What one member holds of a row at a time.
  struct Step {
    std::vector<Point> points;
    std::vector<TermValues> values;
  };

  Step step_from(Value first) {
    Step step{{}, std::vector(teams.unroll, results_)};
    for (const Value position : spread(first, teams.unroll, teams.members, end))
      step.points.push_back(at_reduced(row, position));
    return step;
  }

  void for_steps(const std::function<void(Value, Step)>& visit) {
    builder.loop(begin + member, end, teams.step(), [&](Value first) { visit(first, step_from(first)); }, 1);
  }

  Combination total_of(const Term& term) const { return totalling(target, term.op, term.dtype); }

  // One step is combined in the term's own type, and steps are totalled in a type that loses less.
  static Combination step_of(const Term& term) { return {term.op, kernel::register_type(term.dtype)}; }

  std::vector<Combination> combinations(const std::vector<int>& terms) const {
    std::vector<Combination> result;
    result.reserve(terms.size());
    for (const int term : terms)
      result.push_back(in_registers_ ? step_of(form.terms[term]) : total_of(form.terms[term]));
    return result;
  }

  Value reduce_step(const Term& term, Value first, Step& step) const {
    const Combination how = step_of(term);
    Value run;
    for (int i = 0; i < teams.unroll; ++i) {
      const Value unit = fold_unit(how, body.evaluate(term.operands[0], step.points[i], step.values[i]));
      const Value masked = select(first + i * teams.members < end, unit, identity(how));
      run = run ? combine(how, run, masked) : masked;
    }
    return run;
  }

  std::vector<Value> reduce(const std::vector<int>& terms) {
    std::vector<Value> totals;
    totals.reserve(terms.size());
    if (in_registers_) {
      for (const int term : terms) totals.push_back(reduce_step(form.terms[term], member, step_));
      return totals;
    }
    const std::vector<Combination> how = combinations(terms);
    std::vector<Variable> sums;
    sums.reserve(terms.size());
    for (const Combination each : how) sums.emplace_back(identity(each));
    for_steps([&](Value first, Step step) {
      for (std::size_t i = 0; i < terms.size(); ++i) {
        const Value run = convert(reduce_step(form.terms[terms[i]], first, step), how[i].dtype);
        sums[i].set(combine(how[i], sums[i].get(), run));
      }
    });
    for (const Variable& sum : sums) totals.push_back(sum.get());
    return totals;
  }

  // Reductions have their temporaries in the order of their terms.
  int temporary_of(int term) const {
    return static_cast<int>(
        std::count_if(form.terms.begin(), form.terms.begin() + term,
                      [](const Term& other) { return other.kind == Term::Kind::reduce; }));
  }

  void leave(const std::vector<int>& terms, const std::vector<Value>& totals) {
    for (std::size_t i = 0; i < terms.size(); ++i)
      store_total(temporary_of(terms[i]), total_of(form.terms[terms[i]]), totals[i]);
  }

  std::vector<Value> recall(const std::vector<int>& terms) {
    std::vector<Value> totals;
    totals.reserve(terms.size());
    for (const int term : terms)
      totals.push_back(load_totals(temporary_of(term), total_of(form.terms[term]), chunk_count));
    return totals;
  }

  void set_result(int number, Value total) {
    const Term& term = form.terms[number];
    // A float sum starts from +0, as NumPy's does.
    if (term.op == ScalarOp::add && term.dtype.is_float()) total = total + 0.0;
    results_[number] = convert(total, kernel::register_type(term.dtype));
    for (TermValues& values : step_.values) values[number] = results_[number];
  }

  void write_results() {
    builder.branch(has_row & (member == 0) & (chunk == 0),
                   [&] { write(passes_.row_stores, {row}, {results_}); });
    builder.branch(has_row & (member < end), [&] {
      if (in_registers_) return write(passes_.point_stores, step_.points, step_.values);
      for_steps([&](Value, const Step& step) { write(passes_.point_stores, step.points, step.values); });
    });
  }

  Passes passes_;
  bool in_registers_;
  TermValues results_;
  Step step_;  // The whole row, if it is in registers.
};

Teams choose_teams(const Form& form, const Target& target, const RowShape& shape, bool rereads) {
  const int lanes = shape.vectors.lanes;
  const int most_unroll = std::clamp(16 / lanes, 4, 8);
  // While the GPU has threads to spare, more of them shorten the wait.
  const std::int64_t each =
      std::clamp<std::int64_t>(shape.rows * shape.length / resident_threads(target), 1, most_unroll);
  std::int64_t members = ceil_power_of_two(ceil_divide(shape.length, each));
  if (form.along_reduced) {
    const bool fits_largest = shape.length <= std::int64_t{largest_workgroup} * most_unroll;
    const bool needs_largest = shape.length > std::int64_t{usual_workgroup} * most_unroll;
    const std::int64_t sector = std::min<std::int64_t>(ceil_power_of_two(shape.length) / 4, 8);
    if (needs_largest) members = ceil_power_of_two(ceil_divide(shape.length, most_unroll));
    members = std::clamp<std::int64_t>(
        members, sector, needs_largest && (rereads || fits_largest) ? largest_workgroup : usual_workgroup);
  } else {
    members = std::min<std::int64_t>(members, most_column_members(shape));
  }
  int shared_bytes = 0;
  for (const Term& term : form.terms) {
    if (term.kind == Term::Kind::reduce)
      shared_bytes += std::max(4, totalling(target, term.op, term.dtype).dtype.size_in_bytes());
  }
  Teams teams = make_teams(form, target, shape, std::max<std::int64_t>(members, 1), 1, shared_bytes);
  teams.unroll =
      static_cast<int>(std::min<std::int64_t>(ceil_divide(shape.length, teams.members), most_unroll));
  return teams;
}

}  // namespace

Lowering lower_reduction(const Fusion& fusion, const Target& target) {
  const Form& form = fusion.form;
  const Passes passes(form);
  const RowShape shape(fusion);
  const bool writes_points = !passes.point_stores.empty();
  const bool rereads = passes.count() + (writes_points ? 1 : 0) > 1;
  Teams teams = choose_teams(form, target, shape, rereads);
  const Chunks chunks(target, shape, teams, rereads);
  teams.split = chunks.count > 1;
  const bool in_registers = shape.length <= teams.step();

  Lowering lowering;
  for (int phase = teams.split ? 0 : passes.count(); phase <= passes.count(); ++phase) {
    const bool takes_chunks = phase < passes.count() || writes_points;
    lowering.launches.push_back({detail::text("reduction ", phase, ' ', in_registers, to_string(teams)),
                                 [=, &target](const Form& form) {
                                   return ReductionNest(form, target, teams, in_registers).emit(phase);
                                 },
                                 team_sizes(fusion, shape, chunks),
                                 chunks.tiles * (takes_chunks ? chunks.count : 1)});
  }
  for (const Term& term : form.terms) {
    if (!teams.split || term.kind != Term::Kind::reduce) continue;
    lowering.temporaries.push_back(chunks.count * fusion.parallel_points() *
                                   totalling(target, term.op, term.dtype).dtype.size_in_bytes());
  }
  return lowering;
}

}  // namespace frit::lower::gpu
