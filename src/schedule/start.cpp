#include <utility>

#include "schedule/custom.hpp"
#include "schedule/draft.hpp"

namespace frit::schedule {
namespace {

using Mode = lower::Store::Mode;

// A group that writes all of `part` into `whole`, at `layout`.
int start_part(Draft& draft, int part, int whole, const Layout& layout) {
  const int group = draft.new_group(part);
  Space& axes = draft.groups[group].space;
  const Affine index = axes.add_axis(draft.tape[part].count());
  draft.write(group, {draft.want(part, group, index), whole,
                      *axes.relayout(index, draft.tape[part].shape(), layout)});
  draft.accounts[group].movable = part == whole;
  return group;
}

// A group that runs through `input` in order along `axis`, and writes into `entry`.
Write& start_ordered(Draft& draft, int entry, int input, std::size_t axis, const Strides& strides) {
  const int id = draft.new_group(entry);
  Group& group = draft.groups[id];
  const Shape& shape = draft.tape[input].shape();
  Affine index;
  Affine place;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    const Affine along = group.space.add_axis(shape[i], i == axis);
    if (i == axis) group.reduced_index = along;
    index = group.space.combine(index, shape[i], along);
    place = group.space.combine(along, strides[i], place);
  }
  group.ordered = true;
  draft.accounts[id].movable = false;
  draft.write(id, {draft.want(input, id, index), entry, place});
  return group.writes.back();
}

void start_update(Draft& draft, int entry) {
  const Entry& value = draft.tape[entry];
  const Entry& patch = draft.tape[value.inputs[1]];
  if (patch.count() == 0) return;
  const graph::Operation window{Primitive::slice, {}, {}, patch.shape(), value.operation.attributes};
  const int group = start_part(draft, value.inputs[1], entry, graph::view_layout(window, value.shape()));
  if (value.inputs.size() < 3) return;
  const int shift = draft.want(value.inputs[2], group, {});
  draft.groups[group].writes[0].shift = shift;
  draft.groups[group].writes[0].shift_stride =
      row_major_strides(value.shape())[value.operation.attributes.back()];
}

void start_scatter(Draft& draft, int entry) {
  const Entry& value = draft.tape[entry];
  if (draft.tape[value.inputs[2]].count() == 0) return;
  const auto axis = static_cast<std::size_t>(value.operation.attributes[0]);
  Strides strides = row_major_strides(value.shape());
  const std::int64_t stride = std::exchange(strides[axis], 0);
  Write& write = start_ordered(draft, entry, value.inputs[2], axis, strides);
  const Use updates = draft.uses[write.use];
  write.shift = draft.want(value.inputs[1], updates.group, updates.index);
  write.shift_stride = stride;
  if (value.operation.attributes[1] != 0) write.mode = Mode::combine;
}

}  // namespace

void start_groups(Draft& draft, int entry) {
  const Entry& value = draft.tape[entry];
  const graph::Attributes& attributes = value.operation.attributes;
  const Layout whole{row_major_strides(value.shape())};
  draft.in_memory[entry] = true;
  draft.wanted[entry].clear();
  switch (value.primitive()) {
    case Primitive::concat: {
      Layout window = whole;
      for (const int part : value.inputs) {
        if (draft.tape[part].count() > 0) start_part(draft, part, entry, window);
        window.offset += draft.tape[part].shape()[attributes[0]] * whole.strides[attributes[0]];
      }
      return;
    }
    case Primitive::scan:
      start_ordered(draft, entry, value.inputs[0], attributes[0], whole.strides).mode = Mode::scan;
      return;
    case Primitive::update: start_update(draft, entry); break;
    case Primitive::scatter: start_scatter(draft, entry); break;
    default: draft.compute(draft.groups[start_part(draft, entry, entry, whole)].writes[0].use); return;
  }
  // The base is copied in first. Planning memory drops the copy where the base's own buffer can be taken.
  start_part(draft, value.inputs[0], entry, whole);
}

void start_custom(Draft& draft, int entry) {
  const Entry& value = draft.tape[entry];
  const graph::Custom custom = graph::Custom::of(value.operation);
  const bool launches = element_count(custom.grid) > 0;
  const int group = draft.new_group(entry);
  if (launches) draft.groups[group].custom = entry;
  int result = entry;
  for (std::size_t place = 0; place < value.inputs.size(); ++place) {
    const int input = value.inputs[place];
    const graph::Role role = custom.roles[place];
    if (graph::makes_output(role)) draft.in_memory[++result] = true;
    if (draft.tape[input].count() == 0) continue;
    if (!graph::makes_output(role)) {
      if (launches && !is_scalar_parameter(draft.tape, input, role))
        draft.want_in_memory(draft.tape.alias(input).base, group);
    } else if (role == graph::Role::updated || !launches) {
      start_part(draft, input, result, {row_major_strides(draft.tape[input].shape())});
    }
  }
}

}  // namespace frit::schedule
