// A running combination along each row. A member scans a few consecutive units, its team scans the members'
// totals, and a carry joins the steps. If rows are split, a first launch finds the total of each chunk.

#include <algorithm>

#include "frit/detail/message.hpp"
#include "lower/gpu/team.hpp"

namespace frit::lower::gpu {
namespace {

Combination carry_of(const Form& form, const Target& target) {
  const Store& store = form.stores[0];
  return totalling(target, store.op, form.terms[store.term].dtype);
}

class ScanNest : TeamNest {
 public:
  ScanNest(const Form& form, const Target& target, const Teams& teams)
      : TeamNest(form, target, teams),
        term_(form.stores[0].term),
        wide_(carry_of(form, target)),
        how_{wide_.op, kernel::register_type(form.terms[term_].dtype)} {}

  kernel::Kernel emit_totals() {
    const Variable total(identity(wide_));
    for_steps([&](Value first) {
      Value run = identity(how_);
      for (int i = 0; i < teams.unroll; ++i) run = combine(how_, run, fold_unit(how_, read(first + i)));
      total.set(combine(wide_, total.get(), convert(run, wide_.dtype)));
    });
    store_total(0, wide_, combine_team({wide_}, {total.get()})[0]);
    return builder.finish();
  }

  kernel::Kernel emit_scan() {
    const Variable carry(teams.split ? combine_team({wide_}, {load_totals(0, wide_, chunk)})[0]
                                     : identity(wide_));
    for_steps([&](Value first) {
      std::vector<Value> units;
      units.reserve(teams.unroll);
      Value run = identity(how_);
      for (int i = 0; i < teams.unroll; ++i) units.push_back(scan_unit(read(first + i), run));
      const auto [before, total] = scan_team(how_, run);
      const Value start = convert(combine(wide_, carry.get(), convert(before, wide_.dtype)), how_.dtype);
      carry.set(combine(wide_, carry.get(), convert(total, wide_.dtype)));
      for (int i = 0; i < teams.unroll; ++i) {
        builder.branch(has_row & (first + i < end), [&] {
          TermValues values = body.no_values();
          values[term_] = combine(how_, start, units[i]);
          body.write({0}, at_reduced(row, first + i), values);
        });
      }
    });
    return builder.finish();
  }

 private:
  // Every thread takes the same number of steps, since they meet in each.
  void for_steps(const std::function<void(Value)>& visit) {
    builder.loop(begin, end, teams.step(), [&](Value first) { visit(first + member * teams.unroll); }, 1);
  }

  Value read(Value position) {
    TermValues values = body.no_values();
    const Value unit = body.evaluate(term_, at_reduced(row, min(position, end - 1)), values);
    return splat(select(position < end, unit, identity(how_)), vectors.lanes);
  }

  // The running values of `unit` after `run`, which becomes the last of them.
  Value scan_unit(Value unit, Value& run) const {
    if (!form.along_reduced) return run = combine(how_, run, unit);
    std::vector<Value> lanes(vectors.lanes);
    for (int lane = 0; lane < vectors.lanes; ++lane)
      lanes[lane] = run = combine(how_, run, extract(unit, lane));
    return kernel::make_vector(lanes);
  }

  int term_;
  Combination wide_, how_;
};

}  // namespace

Lowering lower_scan(const Fusion& fusion, const Target& target) {
  const Form& form = fusion.form;
  const RowShape shape(fusion);
  const int unroll = form.along_reduced ? std::clamp(8 / shape.vectors.lanes, 1, 4) : 4;
  const std::int64_t members =
      std::min<std::int64_t>(ceil_power_of_two(ceil_divide(shape.length, unroll)),
                             form.along_reduced ? usual_workgroup : most_column_members(shape));
  const int total_bytes = carry_of(form, target).dtype.size_in_bytes();
  Teams teams = make_teams(form, target, shape, members, unroll, std::max(total_bytes, 4));
  const Chunks chunks(target, shape, teams, true);
  teams.split = chunks.count > 1;

  Lowering lowering;
  const auto add_launch = [&](std::string_view name, kernel::Kernel (ScanNest::*emit)()) {
    lowering.launches.push_back(
        {detail::text(name, to_string(teams)),
         [=, &target](const Form& form) { return (ScanNest(form, target, teams).*emit)(); },
         team_sizes(fusion, shape, chunks), chunks.tiles * chunks.count});
  };
  if (teams.split) {
    add_launch("scan totals", &ScanNest::emit_totals);
    lowering.temporaries = {chunks.count * fusion.parallel_points() * total_bytes};
  }
  add_launch("scan", &ScanNest::emit_scan);
  return lowering;
}

}  // namespace frit::lower::gpu
