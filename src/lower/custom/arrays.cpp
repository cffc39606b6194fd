#include "lower/custom/arrays.hpp"

#include <numeric>

#include "frit/detail/message.hpp"
#include "kernel/subgroups.hpp"

namespace frit::lower::custom {
namespace {

using Space = Memory::Space;

// Where a check failed, as a number above 0.
struct Site {
  static constexpr int flat = max_rank, axes = max_rank + 1;
  static constexpr std::int32_t cut_loop = 1;

  int memory, axis;

  std::int32_t code() const { return cut_loop + 1 + memory * axes + axis; }
  static Site of(std::int32_t code) { return {(code - cut_loop - 1) / axes, (code - cut_loop - 1) % axes}; }
};

DType held_type(const Memory& memory) {
  return memory.space == Space::argument ? kernel::memory_type(memory.dtype)
                                         : kernel::shared_type(kernel::register_type(memory.dtype));
}

Value is_within(Value index, int lanes, Value extent) {
  return lanes == 1 ? convert(index, uint64) < convert(extent, uint64)
                    : (index >= 0) & (index <= extent - lanes);
}

}  // namespace

Arrays::Arrays(kernel::Builder& builder, const Script& script, const Form& form,
               const kernel::Features& features, Bounds& bounds, std::span<const Value> grid)
    : builder_(builder),
      script_(script),
      form_(form),
      features_(features),
      bounds_(bounds),
      failed_site_(builder.constant(uint32, 0)),
      failed_index_(builder.index(0)) {
  const int* term = form.heavy->terms.begin();
  for (const Memory& memory : script.memories) {
    if (memory.space != Space::argument) {
      views_.push_back(view_of_array(memory));
    } else if (const int access = form.heavy->operands[views_.size()]; access >= 0) {
      views_.push_back(view_of_argument(form.accesses[access], grid.first(grid.size() - script.grid_rank)));
    } else {
      const auto scalar = static_cast<int>(form.terms[*term++].immediate);
      views_.push_back({.number = builder.scalar(scalar, held_type(memory))});
    }
  }
}

Arrays::View Arrays::view_of_argument(const Access& access, std::span<const Value> batch) const {
  View view{.offset = builder_.size(access.offset())};
  if (access.buffer >= 0) view.pointer = builder_.buffer(access.buffer, kernel::memory_type(access.dtype));
  for (int axis = 0; axis < access.rank(); ++axis) {
    const Value stride = builder_.size(access.stride(axis));
    if (axis < std::ssize(batch)) {
      view.offset = view.offset + batch[axis] * stride;
      continue;
    }
    view.has_unit_stride = access.steps[axis] == Step::one;
    view.is_row_major &= view.has_unit_stride;
    view.extents.push_back(builder_.size(access.extent(axis)));
    view.strides.push_back(view.has_unit_stride && axis == access.rank() - 1 ? builder_.index(1) : stride);
  }
  return view;
}

Arrays::View Arrays::view_of_array(const Memory& memory) const {
  View view{.offset = builder_.index(0)};
  if (memory.space == Space::shared)
    view.pointer = builder_.shared(held_type(memory), element_count(memory.shape));
  for (const std::int64_t extent : memory.shape) view.extents.push_back(builder_.index(extent));
  for (const std::int64_t stride : row_major_strides(memory.shape))
    view.strides.push_back(builder_.index(stride));
  return view;
}

void Arrays::declare(int number) {
  const Memory& memory = script_.memories[number];
  if (memory.space != Space::local) return;
  const std::int64_t count = element_count(memory.shape);
  const Value pointer = views_[number].pointer = builder_.array(held_type(memory), count);
  builder_.loop(count,
                [&](Value index) { kernel::store(pointer, index, builder_.constant(pointer.dtype(), 0)); });
}

Value Arrays::address(const Place& place) const {
  const View& view = views_[place.memory];
  if (place.is_flat && view.is_row_major) return view.offset + place.indices[0];
  std::vector<Value> indices = place.indices;
  if (place.is_flat) {
    indices.resize(view.extents.size());
    for (std::size_t axis = indices.size() - 1; axis > 0; --axis) {
      indices[axis] = indices[0] % view.extents[axis];
      indices[0] = indices[0] / view.extents[axis];
    }
  }
  Value sum = view.offset;
  for (std::size_t axis = 0; axis < indices.size(); ++axis) sum = sum + indices[axis] * view.strides[axis];
  return sum;
}

std::vector<Value> Arrays::limits(const Place& place) const {
  const std::vector<Value>& extents = views_[place.memory].extents;
  if (!place.is_flat) return extents;
  return {std::accumulate(extents.begin(), extents.end(), builder_.index(1), std::multiplies())};
}

bool Arrays::needs_check(const Place& place) const {
  if (!script_.check_bounds) return false;
  const std::vector<Value> extents = limits(place);
  for (std::size_t axis = 0; axis < extents.size(); ++axis) {
    if (!bounds_.is_within(place.indices[axis], place.span(axis), extents[axis])) return true;
  }
  return false;
}

void Arrays::guard(const Place& place, const std::function<void()>& access) {
  const auto access_if_any = [&] {
    if (views_[place.memory].pointer) access();
  };
  if (!needs_check(place)) return access_if_any();
  const std::vector<Value> extents = limits(place);
  const auto rank = static_cast<int>(extents.size());
  const auto fits = [&](int axis) {
    const Value index = place.indices[axis];
    return bounds_.is_within(index, place.span(axis), extents[axis])
               ? builder_.constant(bool_, true)
               : is_within(index, place.span(axis), extents[axis]);
  };
  Value all_fit = builder_.constant(bool_, true);
  for (int axis = 0; axis < rank; ++axis) all_fit = all_fit & fits(axis);
  builder_.branch(all_fit, access_if_any, [&] {
    Value site, index;
    for (int axis = rank - 1; axis >= 0; --axis) {
      const Value first = place.indices[axis];
      const Value own_site =
          builder_.constant(uint32, Site{place.memory, place.is_flat ? Site::flat : axis}.code());
      // Of a vector that starts in range, the first lane that is not.
      const Value own_index =
          place.span(axis) == 1 ? first : select(first < 0, first, max(first, extents[axis]));
      site = site ? select(fits(axis), site, own_site) : own_site;
      index = index ? select(fits(axis), index, own_index) : own_index;
    }
    record_failure(site, index);
  });
}

Value Arrays::guarded_value(const Place& place, DType dtype, const std::function<Value()>& access) {
  if (!needs_check(place) && views_[place.memory].pointer) return access();
  const kernel::Variable result(splat(builder_.constant(dtype, 0), place.lanes));
  guard(place, [&] { result.set(access()); });
  return result.get();
}

Value Arrays::load(const Place& place) {
  const Memory& memory = script_.memories[place.memory];
  const View& view = views_[place.memory];
  const auto access = [&] {
    const Value first = address(place);
    if (place.lanes == 1 || view.has_unit_stride) return kernel::load(view.pointer, first, place.lanes);
    std::vector<Value> lanes;
    for (int lane = 0; lane < place.lanes; ++lane)
      lanes.push_back(kernel::load(view.pointer, first + view.strides.back() * lane));
    return make_vector(lanes);
  };
  const Value held = view.number ? view.number : guarded_value(place, held_type(memory), access);
  return memory.space == Space::argument ? decode(held, memory.dtype, features_)
                                         : convert(held, kernel::register_type(memory.dtype));
}

// What can be written is in row-major order.
void Arrays::store(const Place& place, Value value) {
  const Memory& memory = script_.memories[place.memory];
  const Value held = memory.space == Space::argument ? encode(value, memory.dtype, features_)
                                                     : convert(value, held_type(memory));
  guard(place, [&] { kernel::store(views_[place.memory].pointer, address(place), held); });
}

Value Arrays::atomic(kernel::Atomic how, const Place& place, Value value) {
  return guarded_value(place, value.dtype(), [&] {
    return kernel::atomic(how, views_[place.memory].pointer, address(place), value);
  });
}

void Arrays::report_cut_loop(std::int64_t most_steps) { record_failure(Site::cut_loop, most_steps); }

void Arrays::record_failure(const kernel::Operand& site, const kernel::Operand& index) {
  may_fail_ = true;
  failed_site_.set(site);
  failed_index_.set(index);
}

// The report is written as four words. The first thread to set the second one fills in the others, so that
// the site and the index belong together.
void Arrays::write_report() {
  if (!may_fail_) return;
  const Access& access = form_.accesses.back();
  const Value site = failed_site_.get();
  builder_.branch(site != 0, [&] {
    const Value words = builder_.buffer(access.buffer, uint32);
    const Value first = builder_.size(access.offset()) * 2;
    builder_.branch(kernel::atomic(kernel::Atomic::exchange, words, first + 1, 1) == 0, [&] {
      const Value index = failed_index_.get();
      kernel::store(words, first, site);
      kernel::store(words, first + 2, convert(index, uint32));
      kernel::store(words, first + 3, convert(index >> 32, uint32));
    });
  });
}

std::string describe_failure(const Script& script, std::span<const Shape> shapes, std::int64_t failed,
                             std::int64_t index) {
  using detail::text;
  const auto code = static_cast<std::int32_t>(failed);
  if (code == Site::cut_loop)
    return text(script.name, ": the device ends a thread's loops after ", index,
                " steps in all; use more threads");
  const auto [number, axis] = Site::of(code);
  const Memory& memory = script.memories[number];
  const std::string array = memory.space == Space::argument ? text("argument ", number)
                            : memory.space == Space::shared ? "a shared array"
                                                            : "a local array";
  return text(script.name, ": index ", index, " is out of range for ",
              axis == Site::flat ? "the elements" : text("axis ", axis), " of ", array, ", whose shape is ",
              memory.space == Space::argument ? shapes[number] : memory.shape);
}

}  // namespace frit::lower::custom
