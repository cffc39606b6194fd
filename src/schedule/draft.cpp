#include "schedule/draft.hpp"

#include <algorithm>
#include <utility>

namespace frit::schedule {
namespace {

using Source = Use::Source;

// Gives the group of a reduction's use the reduced axes that it needs, and the index into its input.
std::optional<Affine> reduced_elements(Draft& draft, const Use& use) {
  const Entry& value = draft.tape[use.entry];
  const Shape& input_shape = draft.tape[value.inputs[0]].shape();
  const std::int64_t length = element_count(input_shape) / value.count();
  Group& group = draft.groups[use.group];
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

Draft::Draft(const Tape& tape, const FusionLimits& limits)
    : tape(tape),
      limits(limits),
      estimates(estimate(tape)),
      wanted(tape.size()),
      in_memory(tape.size()),
      first_reader(tape.size(), -1) {}

int Draft::new_group(int entry) {
  groups.emplace_back();
  accounts.push_back({.heavy_wanted = estimates[entry].heavy});
  return static_cast<int>(groups.size()) - 1;
}

int Draft::want(int entry, int group, const Affine& index) {
  const UseList& earlier = wanted[entry];
  const bool is_new = earlier.empty() || uses[earlier.back()].group != group || tape[entry].is_view() ||
                      uses[earlier.back()].index != index;
  const bool is_constant = tape[entry].inputs.empty() && tape[entry].primitive() != Primitive::input;
  if (!is_new) return earlier.back();
  if (!is_constant) ++accounts[group].buffers;
  const auto id = static_cast<int>(uses.size());
  uses.push_back({entry, group, index});
  wanted[entry].push_back(id);
  groups[group].uses.push_back(id);
  return id;
}

void Draft::want_in_memory(int entry, int group) {
  in_memory[entry] = true;
  first_reader[entry] = std::max(first_reader[entry], group);
  ++accounts[group].buffers;
  accounts[group].movable = false;
}

bool Draft::compute(int id) {
  const Use use = uses[id];
  const Entry& value = tape[use.entry];
  detail::SmallVector<int, 3> operands;
  if (value.is_view()) {
    const std::optional<Affine> index = space(id).relayout(use.index, value.shape(), value.layout);
    if (!index) return false;
    operands = {want(value.inputs[0], use.group, *index)};
  } else if (value.primitive() == Primitive::reduce) {
    const std::optional<Affine> index = reduced_elements(*this, use);
    if (!index) return false;
    operands = {want(value.inputs[0], use.group, *index)};
  } else if (value.primitive() == Primitive::gather) {
    Alias source = tape.alias(value.inputs[0]);
    source.layout.strides[value.operation.attributes[0]] = 0;
    const std::optional<Affine> address = space(id).relayout(use.index, value.shape(), source.layout);
    if (!address) return false;
    uses[id].address = *address;
    want_in_memory(source.base, use.group);
    operands = {want(value.inputs[1], use.group, use.index)};
  } else if (graph::is_heavy(value.primitive())) {
    if (!space(id).isolate_innermost(use.index, value.shape().back())) return false;
    groups[use.group].heavy = id;
    for (std::size_t place = 0; place < value.inputs.size(); ++place) {
      if (tape[value.inputs[place]].shape().empty()) {
        operands.push_back(want(value.inputs[place], use.group, {}));
      } else {
        want_in_memory(heavy_operand(tape, value, place).base, use.group);
      }
    }
  } else {
    for (const int input : value.inputs) {
      operands.push_back(want(input, use.group, tape[input].shape().empty() ? Affine{} : use.index));
    }
  }
  uses[id].source = value.is_view() ? Source::same : Source::computed;
  uses[id].operands = operands;
  accounts[use.group].cost += own_cost(value) + (value.is_view() ? 0 : 1);
  if (!value.inputs.empty()) --accounts[use.group].buffers;
  return true;
}

void Draft::read_from_memory(const UseList& readers, int producer) {
  for (const int use : readers) {
    uses[use].source = Source::memory;
    int& latest = accounts[uses[use].group].latest_producer;
    latest = std::min(latest, producer);
  }
}

void Draft::write(int group, Write write) {
  // A value that is broadcast over some axes is stored once for each row that they make.
  Space& axes = groups[group].space;
  if (const Space::Axes unused = axes.all() & ~axes.used(write.index); unused != 0 && axes.reduced() == 0) {
    axes.mark_reduced(unused);
    groups[group].reduced_index = axes.position(unused, groups[group].writes[0].index);
  }
  in_memory[write.entry] = true;
  ++accounts[group].buffers;
  groups[group].writes.push_back(std::move(write));
}

}  // namespace frit::schedule
