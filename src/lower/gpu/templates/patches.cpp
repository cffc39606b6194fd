// An element's index and coordinates are each the sum of a column's share and a step's, so a thread works out
// its columns' shares once and pays little for each element.

#include "lower/gpu/templates/convolution.hpp"

namespace frit::lower::gpu::templates {

Patches::Patches(const Form& form, const PatchVariant& variant, const OperandView& weights,
                 const OperandView& images, Value product)
    : builder_(product.builder()),
      sliding_(form),
      variant_(variant),
      index_(variant.index),
      weights_(weights),
      images_(images),
      columns_(number(images.extent(0))),
      step_count_(builder_.constant(index_, 1)) {
  const auto constant = [&](std::int64_t value) { return builder_.constant(index_, value); };
  const std::vector<Value> phases = unflatten(
      number(product),
      {Value(), constant(sliding_.period(0)), constant(sliding_.period(1)), constant(sliding_.period(2))});
  group_ = phases[0];
  for (int axis = 0; axis < 3; ++axis) {
    if (variant.places[axis] < 0) continue;
    const std::int64_t taps = sliding_.window[axis].size;
    const std::int64_t period = sliding_.period(axis);
    const Value phase = period == 1 ? constant(0) : phases[1 + axis];
    const Value places = sliding_.is_filter_gradient
                             ? constant(taps)
                             : (number(builder_.size(variant.places[axis])) - phase + (period - 1)) / period;
    const Value steps = sliding_.is_filter_gradient ? number(builder_.size(variant.steps[axis]))
                                                    : constant(ceil_divide(taps, period));
    // A phase has no places in an image that is smaller than the stride.
    axes_.push_back({axis, period == 1 ? places : max(places, 1), steps, phase});
    columns_ = columns_ * places;
    step_count_ = step_count_ * steps;
  }
}

bool Patches::divides(int axis) const {
  return sliding_.window.transposed && sliding_.window[axis].stride != sliding_.period(axis);
}

Patches::Shift Patches::shift(Value index, const std::array<Value, 3>& coordinates) const {
  for (const Axis& axis : axes_) {
    if (!divides(axis.number))
      index = index + coordinates[axis.number] * number(images_.stride(2 + axis.number));
  }
  return {index, coordinates};
}

std::vector<Value> Patches::split_column(Value column) const {
  std::vector<Value> extents(1);
  for (const Axis& axis : axes_) extents.push_back(axis.places);
  return unflatten(max(min(number(column), columns_ - 1), 0), extents);
}

Patches::Shift Patches::column(Value column, int further) const {
  std::vector<Value> indices = split_column(column);
  indices.back() = indices.back() + further;
  std::array<Value, 3> coordinates;
  for (std::size_t i = 0; i < axes_.size(); ++i) {
    const graph::WindowAxis& along = sliding_.window[axes_[i].number];
    coordinates[axes_[i].number] =
        sliding_.window.transposed
            ? indices[1 + i] + (axes_[i].phase + along.before) / sliding_.period(axes_[i].number)
            : indices[1 + i] * (sliding_.is_filter_gradient ? along.dilation : along.stride) - along.before;
  }
  return shift(indices[0] * number(images_.stride(0)), coordinates);
}

Patches::Step Patches::step(Value step) const {
  std::vector<Value> extents;
  extents.reserve(axes_.size());
  for (const Axis& axis : axes_) extents.push_back(axis.steps);
  const std::vector<Value> indices = unflatten(number(step), extents);
  std::array<Value, 3> coordinates;
  Value exists = builder_.constant(bool_, 1);
  Value flat_tap = builder_.constant(index_, 0);
  for (std::size_t i = 0; i < axes_.size(); ++i) {
    const graph::WindowAxis& along = sliding_.window[axes_[i].number];
    const std::int64_t period = sliding_.period(axes_[i].number);
    const std::int64_t distance = sliding_.is_filter_gradient ? along.stride : along.dilation;
    coordinates[axes_[i].number] = indices[i] * (sliding_.window.transposed ? -distance : distance);
    const Value tap =
        period == 1 ? indices[i] : (axes_[i].phase + along.before) % period + indices[i] * period;
    if (along.size % period != 0) exists = exists & (tap < along.size);
    flat_tap = flat_tap * along.size + tap;
  }
  const Value in_weights = sliding_.phases() == 1 ? number(step) : select(exists, flat_tap, 0);
  return {shift(builder_.constant(index_, 0), coordinates), in_weights * number(weights_.stride(2)), exists};
}

Patches::Element Patches::weight(Value row, const Step& step) const {
  return {min(number(row), rows() - 1) * number(weights_.stride(1)) + step.in_weights, step.exists};
}

Patches::Element Patches::pixel(const Shift& column, const Step& step) const {
  const DType natural = index_ == int32 ? uint32 : uint64;
  Value index = column.index + step.in_image.index;
  Value inside = step.exists;
  for (const Axis& axis : axes_) {
    const graph::WindowAxis& along = sliding_.window[axis.number];
    if (!sliding_.window.transposed && along.before <= 0 && along.after <= 0) continue;
    Value coordinate = column.coordinates[axis.number] + step.in_image.coordinates[axis.number];
    if (divides(axis.number)) {
      inside = inside & (coordinate % along.stride == 0);
      coordinate = coordinate / along.stride;
      index = index + coordinate * number(images_.stride(2 + axis.number));
    }
    inside = inside & (bitcast(coordinate, natural) < convert(images_.extent(2 + axis.number), natural));
  }
  return {select(inside, index, 0), inside};
}

Value Patches::weight_address(const Element& element, Value inner) const {
  return advance(weights_.at({convert(group_, int64)}),
                 element.index + number(inner) * number(weights_.stride(3)));
}

Value Patches::pixel_address(const Element& element, Value inner) const {
  return advance(images_.at({builder_.index(0), convert(group_, int64)}),
                 element.index + number(inner) * number(images_.stride(5)));
}

std::pair<Value, Value> Patches::locate(Value row, Value column) const {
  if (sliding_.is_filter_gradient) return {group_ * rows() + number(row), number(column)};
  const auto in_item = [&](Value item) {
    return (item * number(weights_.extent(0)) + group_) * rows() + number(row);
  };
  if (sliding_.phases() == 1) {
    Value places = builder_.constant(index_, 1);
    for (const Axis& axis : axes_) places = places * axis.places;
    const std::vector<Value> indices = unflatten(number(column), {Value(), places});
    return {in_item(indices[0]), indices[1]};
  }
  const std::vector<Value> indices = split_column(column);
  Value place = builder_.constant(index_, 0);
  for (std::size_t i = 0; i < axes_.size(); ++i) {
    const Axis& axis = axes_[i];
    place = place * number(builder_.size(variant_.places[axis.number])) +
            indices[1 + i] * sliding_.period(axis.number) + axis.phase;
  }
  return {in_item(indices[0]), place};
}

void Patches::place_block(ResultBlock& block, Value first_row) const {
  block.first_row = first_row;
  block.columns = clamp_count(columns_ - number(block.first_column), block.width);
  block.locate = [this](Value row, Value column) { return locate(row, column); };
}

}  // namespace frit::lower::gpu::templates
