// Cuts a tape into groups, from its outputs back to its inputs. By the time that an entry is placed, all its
// consumers have said which of its elements they want. It is then computed where it is wanted, or computed in
// the first of those groups to run and stored for the others, or given a group of its own. Groups are made in
// the reverse of the order in which they run, so a higher number runs earlier, and no choice can make a
// cycle.

#include <algorithm>
#include <climits>
#include <utility>

#include "schedule/custom.hpp"
#include "schedule/estimate.hpp"
#include "schedule/group.hpp"

namespace frit::schedule {
namespace {

using Source = Use::Source;
using Mode = lower::Store::Mode;
using UseList = std::vector<int>;

// Past this many instructions, a larger kernel takes longer to compile than its fusion saves.
constexpr int most_cost = 512;
// Repeating this many instructions costs no more than a launch.
constexpr std::int64_t launch_cost = 2048;

// What cutting keeps beside each group.
struct Account {
  int cost = 0;
  int buffers = 0;                // Those that it reads and writes if nothing more joins it.
  int latest_producer = INT_MAX;  // The last group to run of those whose results it is known to read.
  int heavy_wanted = -1;          // The heavy entry whose epilogue it may become.
  bool movable = true;            // Whether it may run earlier, as part of another group.
};

class Cutter {
 public:
  Cutter(const Tape& tape, const FusionLimits& limits)
      : tape_(tape),
        limits_(limits),
        estimates_(estimate(tape)),
        wanted_(tape.size()),
        in_memory_(tape.size()),
        first_reader_(tape.size(), -1) {}

  Grouping run() {
    std::vector<Alias> outputs;
    for (const graph::ProgramOutput& output : tape_.outputs) {
      outputs.push_back(output_alias(output.instruction));
      if (output.required) in_memory_[outputs.back().base] = true;
    }
    for (int entry = tape_.size() - 1; entry >= 0; --entry) place(entry);
    for (Alias& output : outputs) {
      if (!in_memory_[output.base]) output.base = -1;
    }
    return {std::move(uses_), std::move(groups_), std::move(outputs)};
  }

 private:
  // A view is handed out as it is, unless that would keep a larger temporary alive or fake a full buffer.
  Alias output_alias(int entry) const {
    Alias alias = tape_.alias(entry);
    const Entry& base = tape_[alias.base];
    if (base.primitive() == Primitive::input || base.count() == tape_[entry].count()) return alias;
    return {entry, {row_major_strides(tape_[entry].shape())}};
  }

  void place(int entry) {
    const Entry& value = tape_[entry];
    if (value.primitive() == Primitive::input || value.collective >= 0) in_memory_[entry] = true;
    if (value.count() == 0 || (wanted_[entry].empty() && !in_memory_[entry])) return;
    if (value.primitive() == Primitive::custom) return start_custom(entry);
    UseList uses = distinct_uses(entry);
    if (limits_.fuse && merge_siblings(entry, uses)) uses = distinct_uses(entry);
    if (value.primitive() == Primitive::input) return read_from_memory(uses, INT_MAX);
    if (value.primitive() == Primitive::result) {
      in_memory_[entry] = in_memory_[value.inputs[0]] = true;
      return read_from_memory(uses, static_cast<int>(groups_.size()));
    }

    if (should_repeat(entry, uses)) {
      std::erase_if(uses, [&](int use) { return compute(use); });
      if (uses.empty() && !in_memory_[entry]) return;
    } else if (limits_.fuse && can_host(entry, uses) && compute(uses[0])) {
      const int host = uses_[uses[0]].group;
      if (uses.size() > 1 || in_memory_[entry]) write(host, {uses[0], entry, uses_[uses[0]].index});
      uses.erase(uses.begin());
      return read_from_memory(uses, host);
    }
    read_from_memory(uses, static_cast<int>(groups_.size()));
    start_groups(entry);
  }

  // The uses of `entry`, those of the first group to run first. Repeats are tied to their equals and left
  // out.
  UseList distinct_uses(int entry) {
    UseList& all = wanted_[entry];
    std::ranges::stable_sort(all, std::greater(), [&](int use) { return uses_[use].group; });
    UseList distinct;
    for (const int id : all) {
      Use& use = uses_[id];
      use.index = space(id).current(use.index);
      for (auto other = distinct.rbegin(); other != distinct.rend() && uses_[*other].group == use.group;
           ++other) {
        if (uses_[*other].index != use.index) continue;
        use.source = Source::same;
        use.operands = {*other};
        break;
      }
      if (use.source == Source::undecided) distinct.push_back(id);
    }
    return all = distinct;
  }

  // Whether to compute `entry` at each of its uses and store nothing.
  bool should_repeat(int entry, const UseList& uses) const {
    const Entry& value = tape_[entry];
    if (value.inputs.empty()) return true;
    if (in_memory_[entry]) return false;
    if (value.is_view()) return true;
    if (!limits_.fuse || !is_pointwise(value)) return false;
    if (std::ranges::any_of(uses, [&](int use) { return is_full(uses_[use].group); })) return false;
    // Every index is checked, whichever are used, so that fusion never decides whether there is an error.
    const auto sees_all = [&](int use) { return space(use).covers(uses_[use].index, value.count()); };
    if (value.primitive() == Primitive::check_index && std::ranges::none_of(uses, sees_all)) return false;
    const Estimate& estimate = estimates_[entry];
    // A mask of a template's result is smaller to keep than the result itself.
    const bool narrows = estimate.heavy >= 0 && value.dtype().is_bool() &&
                         uses_[uses.front()].group != uses_[uses.back()].group;
    if (narrows) return false;
    if (estimate.cheap()) return true;
    std::int64_t evaluations = 0;
    for (const int use : uses) {
      const Space& axes = space(use);
      const Space::Axes used = axes.used(uses_[use].index);
      const bool hoisted = used == 0 || (axes.reduced() != 0 && used == axes.parallel()) || starts_rows(use);
      evaluations += axes.points(hoisted ? used : axes.all());
    }
    return evaluations <= value.count() ||
           (uses.size() == 1 && evaluations < launch_cost / (estimate.cost + 1));
  }

  // Whether the axes that `use` is broadcast over could become the reduced ones of a reduction upstream of
  // it.
  bool starts_rows(int use) const {
    const Space& axes = space(use);
    return axes.reduced() == 0 && groups_[uses_[use].group].heavy < 0 &&
           axes.points(axes.all() & ~axes.used(uses_[use].index)) == estimates_[uses_[use].entry].reduced;
  }

  // Whether the first group to run can compute each element of `entry` once, and so store it for the rest.
  bool can_host(int entry, const UseList& uses) const {
    const Entry& value = tape_[entry];
    if (uses.empty()) return false;
    const Use& use = uses_[uses[0]];
    const Group& group = groups_[use.group];
    if (first_reader_[entry] >= use.group || (uses.size() > 1 && uses_[uses[1]].group == use.group))
      return false;
    if (is_full(use.group) || group.ordered || !group.space.covers(use.index, value.count())) return false;
    const Space::Axes used = group.space.used(use.index);
    const bool takes_heavy = group.heavy < 0 && group.space.reduced() == 0 && used == group.space.all();
    if (graph::is_heavy(value.primitive())) return takes_heavy;
    if (value.primitive() == Primitive::reduce) return group.heavy < 0;
    if (!is_pointwise(value)) return false;
    // What has to be stored anyway is stored for nothing by the template that it follows.
    if (estimates_[entry].heavy >= 0 && !takes_heavy) return false;
    return used == group.space.all() || used == group.space.parallel() || starts_rows(uses[0]);
  }

  bool is_full(int group) const {
    constexpr int most_buffers_added = 6;
    return accounts_[group].cost >= most_cost ||
           accounts_[group].buffers + most_buffers_added > limits_.max_buffers;
  }

  // Joins groups that read all of `entry`, so that it is computed or loaded once.
  bool merge_siblings(int entry, const UseList& uses) {
    const auto reads_all = [&](int use) {
      return space(use).covers(uses_[use].index, tape_[entry].count()) &&
             space(use).used(uses_[use].index) == space(use).all();
    };
    if (uses.size() < 2 || tape_[entry].inputs.empty() != (tape_[entry].primitive() == Primitive::input))
      return false;
    bool merged = false;
    int kept = -1;
    for (const int use : uses) {
      if (!reads_all(use)) continue;
      if (kept >= 0 && can_merge(uses_[kept].group, uses_[use].group, entry) && merge(kept, use)) {
        merged = true;
      } else {
        kept = use;
      }
    }
    return merged;
  }

  bool can_merge(int early, int late, int entry) const {
    const Account& first = accounts_[early];
    const Account& second = accounts_[late];
    if (early <= late || !second.movable || second.latest_producer <= early || groups_[early].ordered)
      return false;
    if (first.cost + second.cost > most_cost || first.buffers + second.buffers > limits_.max_buffers)
      return false;
    // Neither may cost the other its place in a template's epilogue.
    const auto template_of = [&](int group) {
      if (groups_[group].heavy >= 0) return uses_[groups_[group].heavy].entry;
      return groups_[group].space.reduced() == 0 && accounts_[group].heavy_wanted <= entry
                 ? accounts_[group].heavy_wanted
                 : -1;
    };
    const int a = template_of(early);
    const int b = template_of(late);
    if (a >= 0 && b >= 0) return a == b;
    return (a < 0 && b < 0) || (groups_[early].space.reduced() == 0 && groups_[late].space.reduced() == 0);
  }

  // Moves the group of `moved` into that of `kept`, lining their axes up so that the two uses become equal.
  bool merge(int kept, int moved) {
    const int target = uses_[kept].group;
    const int source = uses_[moved].group;
    Group& from = groups_[source];
    Space joined = groups_[target].space;
    // The source's axes, outermost first, are a shape that the shared index runs through in row-major order.
    const Affine shared = from.space.current(uses_[moved].index);
    if (from.space.position(from.space.all(), shared) != shared) return false;
    std::vector<int> order(from.space.rank());
    for (int axis = 0; axis < from.space.rank(); ++axis) order[axis] = axis;
    std::ranges::sort(order, std::greater(), [&](int axis) { return shared.coefficients[axis]; });
    Shape shape;
    for (const int axis : order) shape.push_back(from.space.extent(axis));
    std::vector<Affine> images(order.size());
    for (std::size_t place = 0; place < order.size(); ++place) {
      Layout unit{Strides::filled(order.size(), 0)};
      unit.strides[place] = 1;
      const std::optional<Affine> image = joined.relayout(uses_[kept].index, shape, unit);
      if (!image) return false;
      images[order[place]] = *image;
    }
    const auto translate = [&](const Affine& index) {
      const Affine full = from.space.current(index);
      Affine result = joined.current({full.offset});
      for (std::size_t axis = 0; axis < images.size(); ++axis) {
        result = joined.combine(images[axis], full.coefficients[axis], result);
      }
      return result;
    };
    Group& into = groups_[target];
    if (from.space.reduced() != 0) {
      const Affine reduced_index = translate(from.reduced_index);
      if (joined.reduced() == 0) {
        joined.mark_reduced(joined.used(reduced_index));
        into.reduced_index = reduced_index;
      }
      if (joined.reduced() != joined.used(reduced_index)) return false;
    }
    for (const int use : from.uses) {
      uses_[use].index = translate(uses_[use].index);
      uses_[use].group = target;
      into.uses.push_back(use);
    }
    for (Write& write : from.writes) {
      write.index = translate(write.index);
      into.writes.push_back(write);
    }
    into.space = joined;
    from = {};
    Account& account = accounts_[target];
    account.cost += accounts_[source].cost;
    account.buffers += accounts_[source].buffers;
    account.latest_producer = std::min(account.latest_producer, accounts_[source].latest_producer);
    account.heavy_wanted = std::max(account.heavy_wanted, accounts_[source].heavy_wanted);
    return true;
  }

  // Computes a use in its group, by wanting its inputs there. Fails, changing nothing, if an index is not
  // affine.
  bool compute(int id) {
    const Use use = uses_[id];
    const Entry& value = tape_[use.entry];
    detail::SmallVector<int, 3> operands;
    if (value.is_view()) {
      const std::optional<Affine> index = space(id).relayout(use.index, value.shape(), value.layout);
      if (!index) return false;
      operands = {want(value.inputs[0], use.group, *index)};
    } else if (value.primitive() == Primitive::reduce) {
      const std::optional<Affine> index = reduced_elements(use);
      if (!index) return false;
      operands = {want(value.inputs[0], use.group, *index)};
    } else if (value.primitive() == Primitive::gather) {
      Alias source = tape_.alias(value.inputs[0]);
      source.layout.strides[value.operation.attributes[0]] = 0;
      const std::optional<Affine> address = space(id).relayout(use.index, value.shape(), source.layout);
      if (!address) return false;
      uses_[id].address = *address;
      want_in_memory(source.base, use.group);
      operands = {want(value.inputs[1], use.group, use.index)};
    } else if (graph::is_heavy(value.primitive())) {
      if (!space(id).isolate_innermost(use.index, value.shape().back())) return false;
      groups_[use.group].heavy = id;
      for (std::size_t place = 0; place < value.inputs.size(); ++place) {
        if (tape_[value.inputs[place]].shape().empty()) {
          operands.push_back(want(value.inputs[place], use.group, {}));
        } else {
          want_in_memory(heavy_operand(tape_, value, place).base, use.group);
        }
      }
    } else {
      for (const int input : value.inputs) {
        operands.push_back(want(input, use.group, tape_[input].shape().empty() ? Affine{} : use.index));
      }
    }
    uses_[id].source = value.is_view() ? Source::same : Source::computed;
    uses_[id].operands = operands;
    accounts_[use.group].cost += own_cost(value) + (value.is_view() ? 0 : 1);
    if (!value.inputs.empty()) --accounts_[use.group].buffers;
    return true;
  }

  // Gives the group of a reduction's use the reduced axes that it needs, and the index into its input.
  std::optional<Affine> reduced_elements(const Use& use) {
    const Entry& value = tape_[use.entry];
    const Shape& input_shape = tape_[value.inputs[0]].shape();
    const std::int64_t length = element_count(input_shape) / value.count();
    Group& group = groups_[use.group];
    Space axes = group.space;
    Affine along = group.reduced_index;
    if (axes.reduced() == 0) {
      const Space::Axes unused = axes.all() & ~axes.used(use.index);
      axes.mark_reduced(unused);
      along = unused == 0 ? axes.add_axis(length, true) : axes.position(unused, group.writes[0].index);
    }
    if (axes.points(axes.reduced()) != length || axes.used(use.index) != axes.parallel()) return std::nullopt;
    // The input with its reduced axes moved to the end.
    const Strides strides = row_major_strides(input_shape);
    Shape shape;
    Layout layout;
    for (const bool reduced : {false, true}) {
      for (std::size_t axis = 0; axis < input_shape.size(); ++axis) {
        if ((value.operation.attributes[0] >> axis & 1) != static_cast<std::int64_t>(reduced)) continue;
        shape.push_back(input_shape[axis]);
        layout.strides.push_back(strides[axis]);
      }
    }
    std::optional<Affine> index = axes.relayout(axes.combine(use.index, length, along), shape, layout);
    if (index) {
      group.space = axes;
      group.reduced_index = along;
    }
    return index;
  }

  int want(int entry, int group, const Affine& index) {
    const UseList& earlier = wanted_[entry];
    const bool is_new = earlier.empty() || uses_[earlier.back()].group != group || tape_[entry].is_view() ||
                        uses_[earlier.back()].index != index;
    const bool is_constant = tape_[entry].inputs.empty() && tape_[entry].primitive() != Primitive::input;
    if (!is_new) return earlier.back();
    if (!is_constant) ++accounts_[group].buffers;
    const auto id = static_cast<int>(uses_.size());
    uses_.push_back({entry, group, index});
    wanted_[entry].push_back(id);
    groups_[group].uses.push_back(id);
    return id;
  }

  // For what reads an entry at places of its own choosing.
  void want_in_memory(int entry, int group) {
    in_memory_[entry] = true;
    first_reader_[entry] = std::max(first_reader_[entry], group);
    ++accounts_[group].buffers;
    accounts_[group].movable = false;
  }

  void read_from_memory(const UseList& uses, int producer) {
    for (const int use : uses) {
      uses_[use].source = Source::memory;
      int& latest = accounts_[uses_[use].group].latest_producer;
      latest = std::min(latest, producer);
    }
  }

  void write(int group, Write write) {
    // A value that is broadcast over some axes is stored once for each row that they make.
    Space& axes = groups_[group].space;
    if (const Space::Axes unused = axes.all() & ~axes.used(write.index); unused != 0 && axes.reduced() == 0) {
      axes.mark_reduced(unused);
      groups_[group].reduced_index = axes.position(unused, groups_[group].writes[0].index);
    }
    in_memory_[write.entry] = true;
    ++accounts_[group].buffers;
    groups_[group].writes.push_back(std::move(write));
  }

  int new_group(int entry) {
    groups_.emplace_back();
    accounts_.push_back({.heavy_wanted = estimates_[entry].heavy});
    return static_cast<int>(groups_.size()) - 1;
  }

  // A group that writes all of `part` into `whole`, at `layout`.
  int start_part(int part, int whole, const Layout& layout) {
    const int group = new_group(part);
    Space& axes = groups_[group].space;
    const Affine index = axes.add_axis(tape_[part].count());
    write(group, {want(part, group, index), whole, *axes.relayout(index, tape_[part].shape(), layout)});
    accounts_[group].movable = part == whole;
    return group;
  }

  // A group that runs through `input` in order along `axis`, and writes into `entry`.
  Write& start_ordered(int entry, int input, std::size_t axis, const Strides& strides) {
    const int id = new_group(entry);
    Group& group = groups_[id];
    const Shape& shape = tape_[input].shape();
    Affine index;
    Affine place;
    for (std::size_t i = 0; i < shape.size(); ++i) {
      const Affine along = group.space.add_axis(shape[i], i == axis);
      if (i == axis) group.reduced_index = along;
      index = group.space.combine(index, shape[i], along);
      place = group.space.combine(along, strides[i], place);
    }
    group.ordered = true;
    accounts_[id].movable = false;
    write(id, {want(input, id, index), entry, place});
    return group.writes.back();
  }

  void start_groups(int entry) {
    const Entry& value = tape_[entry];
    const graph::Attributes& attributes = value.operation.attributes;
    const Layout whole{row_major_strides(value.shape())};
    in_memory_[entry] = true;
    wanted_[entry].clear();
    switch (value.primitive()) {
      case Primitive::concat: {
        Layout window = whole;
        for (const int part : value.inputs) {
          if (tape_[part].count() > 0) start_part(part, entry, window);
          window.offset += tape_[part].shape()[attributes[0]] * whole.strides[attributes[0]];
        }
        return;
      }
      case Primitive::scan:
        start_ordered(entry, value.inputs[0], attributes[0], whole.strides).mode = Mode::scan;
        return;
      case Primitive::update: start_update(entry); break;
      case Primitive::scatter: start_scatter(entry); break;
      default: compute(groups_[start_part(entry, entry, whole)].writes[0].use); return;
    }
    // The base is copied in first. Planning memory drops the copy where the base's own buffer can be taken.
    start_part(value.inputs[0], entry, whole);
  }

  // A user's kernel fuses with nothing. What its outputs start as is copied in first, as an update's base is.
  void start_custom(int entry) {
    const Entry& value = tape_[entry];
    const graph::Custom custom = graph::Custom::of(value.operation);
    const bool launches = element_count(custom.grid) > 0;
    const int group = new_group(entry);
    if (launches) groups_[group].custom = entry;
    int result = entry;
    for (std::size_t place = 0; place < value.inputs.size(); ++place) {
      const int input = value.inputs[place];
      const graph::Role role = custom.roles[place];
      if (graph::makes_output(role)) in_memory_[++result] = true;
      if (tape_[input].count() == 0) continue;
      if (!graph::makes_output(role)) {
        if (launches && !is_scalar_parameter(tape_, input, role))
          want_in_memory(tape_.alias(input).base, group);
      } else if (role == graph::Role::updated || !launches) {
        start_part(input, result, {row_major_strides(tape_[input].shape())});
      }
    }
  }

  void start_update(int entry) {
    const Entry& value = tape_[entry];
    const Entry& patch = tape_[value.inputs[1]];
    if (patch.count() == 0) return;
    const graph::Operation window{Primitive::slice, {}, {}, patch.shape(), value.operation.attributes};
    const int group = start_part(value.inputs[1], entry, graph::view_layout(window, value.shape()));
    if (value.inputs.size() < 3) return;
    const int shift = want(value.inputs[2], group, {});
    groups_[group].writes[0].shift = shift;
    groups_[group].writes[0].shift_stride =
        row_major_strides(value.shape())[value.operation.attributes.back()];
  }

  void start_scatter(int entry) {
    const Entry& value = tape_[entry];
    if (tape_[value.inputs[2]].count() == 0) return;
    const auto axis = static_cast<std::size_t>(value.operation.attributes[0]);
    Strides strides = row_major_strides(value.shape());
    const std::int64_t stride = std::exchange(strides[axis], 0);
    Write& write = start_ordered(entry, value.inputs[2], axis, strides);
    const Use updates = uses_[write.use];
    write.shift = want(value.inputs[1], updates.group, updates.index);
    write.shift_stride = stride;
    if (value.operation.attributes[1] != 0) write.mode = Mode::combine;
  }

  Space& space(int use) { return groups_[uses_[use].group].space; }
  const Space& space(int use) const { return groups_[uses_[use].group].space; }

  const Tape& tape_;
  FusionLimits limits_;
  std::vector<Estimate> estimates_;
  std::vector<UseList> wanted_;
  std::vector<bool> in_memory_;
  std::vector<int> first_reader_;  // For each entry, the first group to run of those that want it in memory.
  std::vector<Use> uses_;
  std::vector<Group> groups_;
  std::vector<Account> accounts_;
};

}  // namespace

Alias heavy_operand(const Tape& tape, const Entry& heavy, std::size_t place) {
  Alias alias = tape.alias(heavy.inputs[place]);
  const Entry& base = tape[alias.base];
  const bool multiplies = heavy.primitive() == Primitive::matmul ||
                          heavy.primitive() == Primitive::convolution ||
                          heavy.primitive() == Primitive::filter_gradient;
  if (!multiplies || base.primitive() != Primitive::elementwise || base.operation.op != ScalarOp::cast)
    return alias;
  const Entry& narrow = tape[base.inputs[0]];
  const DType from = narrow.dtype(), to = base.dtype();
  const bool keeps_values = from.is_int() ? to.is_signed_int() || from.kind() == to.kind()
                                          : from.kind() == to.kind() && to.size_in_bytes() >= 4;
  const bool widens = keeps_values && from.size_in_bytes() < to.size_in_bytes();
  if (!widens) return alias;
  if (!narrow.is_view()) return {base.inputs[0], alias.layout};
  // The cast of a view, such as a transposed weight, is read through that view.
  return heavy.inputs[place] == alias.base ? tape.alias(base.inputs[0]) : alias;
}

Grouping cut_into_groups(const Tape& tape, const FusionLimits& limits) { return Cutter(tape, limits).run(); }

}  // namespace frit::schedule
