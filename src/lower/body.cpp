#include "lower/body.hpp"

#include <array>
#include <limits>

#include "kernel/math/exponential.hpp"

namespace frit::lower {

using kernel::memory_type;

namespace {

// Whether `term` is exp(x - max(x)), as in a softmax.
bool is_exp_below_maximum(const Form& form, const Term& term) {
  if (term.op != ScalarOp::exp || (term.dtype != float32 && term.dtype != float64)) return false;
  const Term& difference = form.terms[term.operands[0]];
  if (difference.kind != Term::Kind::apply || difference.op != ScalarOp::subtract) return false;
  const Term& top = form.terms[difference.operands[1]];
  return top.kind == Term::Kind::reduce && top.op == ScalarOp::maximum &&
         top.operands[0] == difference.operands[0];
}

}  // namespace

Point Point::along(int axis, Value index, int run_lanes, Value run_count) const {
  Point point{indices, axis, run_lanes, run_count};
  point.indices[axis] = index;
  return point;
}

Point Point::at(int axis, Value index) const {
  Point point = *this;
  point.indices[axis] = index;
  return point;
}

Value Point::masked(Value value, Value otherwise) const {
  if (!count) return value;
  return select(count.builder().lane_index(int32, lanes) < convert(count, int32), value, otherwise);
}

Body::Body(kernel::Builder& builder, const Form& form, const kernel::Features& features,
           Addressing addressing)
    : builder_(builder), form_(form), features_(features), addressing_(std::move(addressing)) {}

Value Body::evaluate(int number, const Point& point, TermValues& values) const {
  if (values[number]) return values[number];
  const Term& term = form_.terms[number];
  std::array<Value, 3> operands;
  for (std::size_t i = 0; i < term.operands.size(); ++i)
    operands[i] = evaluate(term.operands[i], point, values);
  Value& result = values[number];
  switch (term.kind) {
    case Term::Kind::load: return result = load(form_.accesses[term.access], point, operands[0]);
    case Term::Kind::scalar:
      return result = decode(builder_.scalar(static_cast<int>(term.immediate), memory_type(term.dtype)),
                             term.dtype, features_);
    case Term::Kind::literal:
      return result = decode(builder_.constant_bits({memory_type(term.dtype)}, term.immediate), term.dtype,
                             features_);
    case Term::Kind::index: {
      const Access& access = form_.accesses[term.access];
      result = convert(offset(access, point), int64);
      if (step(access, point) == Step::zero) return result;
      const Value lanes = builder_.lane_index(int64, point.lanes);
      return result = result + (step(access, point) == Step::one
                                    ? lanes
                                    : lanes * builder_.size(access.stride(point.vector_axis)));
    }
    case Term::Kind::check: return result = check(term, point, operands[0]);
    default:
      if (is_exp_below_maximum(form_, term)) return result = kernel::math::exp_at_most_one(operands[0]);
      return result = apply(term.op, form_.terms[term.operands.back()].dtype, term.dtype,
                            std::span(operands).first(term.operands.size()), features_);
  }
}

Step Body::step(const Access& access, const Point& point) const {
  return point.lanes == 1 ? Step::zero : access.steps[point.vector_axis];
}

bool Body::is_aligned(const Access& access, const Point& point) const {
  return !addressing_.aligned.empty() && addressing_.aligned[&access - form_.accesses.data()] && !point.count;
}

// Outer axes are added first, so that their part of the sum leaves the inner loops.
Value Body::offset(const Access& access, const Point& point) const {
  const auto size = [&](int place) { return convert(builder_.size(place), addressing_.index); };
  Value sum = size(access.offset());
  const auto add = [&](int axis) {
    if (access.steps[axis] == Step::zero) return;
    const Value index = convert(point.indices[axis], addressing_.index);
    sum = sum + (access.steps[axis] == Step::one ? index : index * size(access.stride(axis)));
  };
  const auto rank = static_cast<int>(point.indices.size());
  for (int axis = 0; axis < rank; ++axis) {
    if (axis != point.vector_axis) add(axis);
  }
  if (point.vector_axis >= 0) add(point.vector_axis);
  return sum;
}

Value Body::address(const Access& access, const Point& point) const {
  return advance(builder_.buffer(access.buffer, memory_type(access.dtype)), offset(access, point));
}

std::vector<Value> Body::lane_offsets(const Access& access, const Point& point, Value shift) const {
  std::vector<Value> offsets;
  for (int lane = 0; lane < point.lanes; ++lane) {
    const Value inside = point.count ? min(lane, point.count - 1) : builder_.index(lane);
    Value distance = step(access, point) == Step::any
                         ? inside * builder_.size(access.stride(point.vector_axis))
                         : inside * (step(access, point) == Step::one ? 1 : 0);
    if (shift) distance = distance + extract(shift, lane) * builder_.size(access.extra());
    offsets.push_back(distance);
  }
  return offsets;
}

Value Body::load(const Access& access, const Point& point, Value shift) const {
  Value first = address(access, point);
  if (shift && shift.lanes() == 1)
    first = advance(first, std::exchange(shift, {}) * builder_.size(access.extra()));
  Value stored;
  if (!shift && step(access, point) != Step::any) {
    stored = step(access, point) == Step::zero ? load_invariant(first, 0)
             : is_aligned(access, point)       ? load_aligned(first, 0, point.lanes, true)
                                               : load_invariant(first, 0, point.lanes, point.count);
  } else {
    // A lane past the end may hold any index.
    if (shift) shift = point.masked(shift, builder_.index(0));
    std::vector<Value> lanes = lane_offsets(access, point, shift);
    for (Value& lane : lanes) lane = load_invariant(first, lane);
    stored = kernel::make_vector(lanes);
  }
  return decode(stored, access.dtype, features_);
}

Value Body::check(const Term& term, const Point& point, Value index) const {
  const Access& report = form_.accesses[term.access];
  const Value limit = builder_.size(report.extra());
  if (index.lanes() > 1) index = point.masked(index, builder_.index(0));
  const Value wrapped = term.immediate != 0 ? select(index < 0, index + limit, index) : index;
  const Value outside = bitcast(wrapped, uint64) >= bitcast(limit, uint64);
  builder_.branch(index.lanes() > 1 ? any(outside) : outside, [&] {
    // An index that is out of range is never 0.
    const Value culprit =
        fold_lanes(select(outside, index, 0), [](Value a, Value b) { return select(a != 0, a, b); });
    const Value place = address(report, {});
    kernel::store(place, 0, builder_.index(1));
    kernel::store(place, 1, culprit);
  });
  return select(outside, 0, wrapped);
}

void Body::write(const std::vector<int>& stores, const Point& point, TermValues& values) const {
  for (const int number : stores) {
    const Store& next = form_.stores[number];
    evaluate(next.term, point, values);
    if (next.index >= 0) evaluate(next.index, point, values);
  }
  for (const int number : stores) {
    const Store& next = form_.stores[number];
    store(next, point, values[next.term], next.index < 0 ? Value() : values[next.index]);
  }
}

void Body::store(const Store& target, const Point& point, Value value, Value shift) const {
  const Access& access = form_.accesses[target.access];
  const auto put = [&](Value place, Value element, Value count) {
    const bool aligned = element.lanes() > 1 && is_aligned(access, point);
    if (target.mode == Store::Mode::combine) {
      const Value old = decode(
          aligned ? load_aligned(place, 0, element.lanes()) : kernel::load(place, 0, element.lanes(), count),
          access.dtype, features_);
      element = apply(target.op, access.dtype, access.dtype, std::array{old, element}, features_);
    }
    const Value stored = encode(element, access.dtype, features_);
    aligned ? store_aligned(place, 0, stored) : kernel::store(place, 0, stored, count);
  };
  Value first = address(access, point);
  if (shift && shift.lanes() == 1)
    first = advance(first, std::exchange(shift, {}) * builder_.size(access.extra()));
  if (!shift && step(access, point) == Step::one) return put(first, splat(value, point.lanes), point.count);
  if (!shift && step(access, point) == Step::zero && !form_.ordered) return put(first, extract(value, 0), {});

  const std::vector<Value> offsets = lane_offsets(access, point, shift);
  if (target.index < 0) {
    // Going backwards, a lane past the end is overwritten by the last one inside.
    const Value stored = encode(value, access.dtype, features_);
    for (int lane = point.lanes - 1; lane >= 0; --lane)
      kernel::store(first, offsets[lane], extract(stored, lane));
    return;
  }
  for (int lane = 0; lane < point.lanes; ++lane) {
    const auto put_lane = [&] { put(advance(first, offsets[lane]), extract(value, lane), {}); };
    point.count&& lane > 0 ? builder_.branch(lane < point.count, put_lane) : put_lane();
  }
}

Value Body::combine(ScalarOp op, DType dtype, Value a, Value b) const {
  return apply(op, dtype, dtype, std::array{a, b}, features_);
}

Value Body::identity(ScalarOp op, DType dtype) const {
  const DType held = kernel::register_type(dtype);
  if (op == ScalarOp::add)
    return held.is_float() ? builder_.constant(held, -0.0) : builder_.constant(held, 0);
  if (op == ScalarOp::multiply) return builder_.constant(held, 1);
  const bool lowest = op == ScalarOp::maximum;
  if (held.is_float())
    return builder_.constant(held, (lowest ? -1 : 1) * std::numeric_limits<double>::infinity());
  const std::uint64_t highest = ~std::uint64_t{0} >> (64 - held.facts().digits);
  return builder_.constant_bits({held}, !lowest ? highest : held.is_signed_int() ? highest + 1 : 0);
}

int first_launch_size(const Form& form) {
  const Access& last = form.accesses.back();
  return form.heavy ? last.extent(last.rank()) : last.extra() + 1;
}

}  // namespace frit::lower
