// What a kernel's body calls. Types were checked when it was compiled, and the rest is checked here.

#include <algorithm>

#include "frit/kernel/threads.hpp"
#include "kernel/ir.hpp"
#include "transform/kernels/draft.hpp"

namespace frit::kernels {
namespace recorder {
namespace {

using Kind = Action::Kind;

// A local array lives in registers or on a stack.
constexpr std::int64_t most_local_elements = 4096;
// No device has this much, and a size below it cannot overflow.
constexpr std::int64_t most_shared_elements = 1 << 28;

// In the order of `kernel::Atomic`.
constexpr auto atomic_names = std::to_array<std::string_view>(
    {"add", "minimum", "maximum", "bitwise_and", "bitwise_or", "bitwise_xor", "exchange"});
static_assert(atomic_names.size() == static_cast<std::size_t>(kernel::Atomic::exchange) + 1);

std::int64_t scalar_op(std::string_view name) {
  const auto& table = kernel::scalar_op_table;
  return std::ranges::find(table, name, &kernel::ScalarOpFacts::name) - table.begin();
}

// An action whose value has the type of its first operand.
Handle add_like_first(Kind kind, std::span<const Handle> operands, std::int64_t immediate = 0) {
  Draft& draft = Draft::current();
  Action action{.kind = kind, .immediate = immediate};
  for (const Handle operand : operands) action.operands.push_back(draft.use(operand));
  action.dtype = draft[action.operands[0]].dtype;
  action.lanes = draft[action.operands[0]].lanes;
  return draft.add(std::move(action));
}

Handle with_type(Handle handle, DType dtype, int lanes) {
  Action& action = Draft::current()[handle.action];
  action.dtype = dtype;
  action.lanes = lanes;
  return handle;
}

const Action& action_of(Handle handle) { return Draft::current()[Draft::current().find(handle)]; }
const Memory& memory_of(const Action& array) { return Draft::current().script.memories[array.immediate]; }

int checked_axis(int axis, int rank, std::string_view what) {
  if (axis < -rank || axis >= rank)
    Draft::current().fail(ErrorKind::index, "axis ", axis, " is out of range for ", what, " with ", rank,
                          " axes");
  return axis < 0 ? axis + rank : axis;
}

Handle add_for_grid(Kind kind, int axis) {
  Draft& draft = Draft::current();
  return draft.add({kind, int64, 1, {}, checked_axis(axis, draft.script.grid_rank, "workgroups")});
}

Handle add_for_subgroups(Kind kind, std::span<const Handle> operands, std::int64_t immediate) {
  if (workgroup_size() % subgroup_size != 0) {
    Draft::current().fail(ErrorKind::value, "subgroup operations need a multiple of ", subgroup_size,
                          " threads, got ", workgroup_size());
  }
  return add_like_first(kind, operands, immediate);
}

}  // namespace

Handle constant(DType dtype, const Scalar& number) {
  Draft& draft = Draft::current();
  if (!number.fits(dtype)) draft.fail(ErrorKind::overflow, number, " does not fit ", dtype);
  std::int64_t bits = 0;
  number.store(&bits, dtype);
  return draft.add({Kind::constant, dtype, 1, {}, bits});
}

Handle apply(std::string_view operation, DType result, std::initializer_list<Handle> operands) {
  const Handle first = *operands.begin();
  if (operation.ends_with("cast") && action_of(first).dtype == result) return read(first);
  const int lanes = action_of(first).lanes;
  return with_type(add_like_first(Kind::apply, operands, scalar_op(operation)), result, lanes);
}

Handle splat(Handle value, int lanes) {
  if (lanes == 1) return value;
  const DType dtype = action_of(value).dtype;
  return with_type(add_like_first(Kind::splat, {&value, 1}), dtype, lanes);
}

Handle make_vector(std::span<const Handle> lanes) {
  const DType dtype = action_of(lanes[0]).dtype;
  return with_type(add_like_first(Kind::make_vector, lanes), dtype, static_cast<int>(lanes.size()));
}

Handle extract(Handle vector, int lane) {
  const Action source = action_of(vector);
  if (lane < 0 || lane >= source.lanes)
    Draft::current().fail(ErrorKind::index, "lane ", lane, " is out of range for a vector of ", source.lanes);
  return with_type(add_like_first(Kind::extract, {&vector, 1}, lane), source.dtype, 1);
}

Handle variable(Handle initial) { return add_like_first(Kind::variable, {&initial, 1}); }

Handle read(Handle variable) {
  return variable.is_variable ? Handle{variable.recording, Draft::current().use(variable)} : variable;
}

void write(Handle variable, Handle value) {
  Draft& draft = Draft::current();
  draft.add({Kind::write, {}, 1, {draft.find(variable), draft.use(value)}});
}

Handle allocate(DType dtype, const Shape& shape, bool is_shared) {
  Draft& draft = Draft::current();
  const std::int64_t most = is_shared ? most_shared_elements : most_local_elements;
  std::int64_t count = shape.size() <= max_rank ? 1 : 0;
  for (const std::int64_t extent : shape)
    count = std::min(count * std::clamp<std::int64_t>(extent, 0, most + 1), most + 1);
  if (count == 0 || count > most) {
    draft.fail(ErrorKind::value, is_shared ? "a shared" : "a local", " array has from 1 to ", most,
               " elements, got the shape ", shape);
  }
  return draft.add_memory({is_shared ? Memory::Space::shared : Memory::Space::local, dtype, shape});
}

int rank(Handle array) { return static_cast<int>(memory_of(action_of(array)).shape.size()); }

Handle extent(Handle array, int axis) {
  return with_type(add_like_first(Kind::extent, {&array, 1}, checked_axis(axis, rank(array), "an array")),
                   int64, 1);
}

Handle load(Handle array, std::span<const Handle> indices, int lanes) {
  Draft& draft = Draft::current();
  if (std::ssize(indices) != rank(array))
    draft.fail(ErrorKind::index, "an array with ", rank(array), " axes is given ", indices.size(),
               " indices");
  if (indices.empty() && lanes > 1) draft.fail(ErrorKind::index, "an array with no axes holds no vector");
  Action action{Kind::load, action_of(array).dtype, lanes, {array.action}};
  for (const Handle index : indices) action.operands.push_back(draft.use(index));
  return draft.add(std::move(action));
}

Handle load_flat(Handle array, Handle position) {
  return add_like_first(Kind::load, std::array{array, position}, 1);
}

void store(Handle place, Handle value) { add_like_first(Kind::store, std::array{place, value}); }

Handle atomic(std::string_view operation, Handle place, Handle value) {
  Draft& draft = Draft::current();
  if (memory_of(draft[action_of(place).operands[0]]).space == Memory::Space::local)
    draft.fail(ErrorKind::value,
               "an atomic operation takes an element of an Output or a Shared, not of a Local");
  return add_like_first(Kind::atomic, std::array{place, value},
                        std::ranges::find(atomic_names, operation) - atomic_names.begin());
}

Handle subgroup_xor(Handle value, int mask) {
  if (mask < 0 || mask >= subgroup_size)
    Draft::current().fail(ErrorKind::value, "subgroup_xor takes a mask from 0 to ", subgroup_size - 1,
                          ", got ", mask);
  return add_for_subgroups(Kind::subgroup_xor, {&value, 1}, mask);
}

Handle subgroup_read(Handle value, Handle place) {
  return add_for_subgroups(Kind::subgroup_read, std::array{value, place}, 0);
}

Handle subgroup_reduce(std::string_view operation, Handle value) {
  return add_for_subgroups(Kind::subgroup_reduce, {&value, 1}, scalar_op(operation));
}

Handle workgroup_reduce(std::string_view operation, Handle value) {
  return add_like_first(Kind::workgroup_reduce, {&value, 1}, scalar_op(operation));
}

}  // namespace recorder

using recorder::Draft;
using recorder::Kind;

void loop(const Int& begin, const Int& end, const Int& step, const std::function<void(Int)>& body) {
  Draft& draft = Draft::current();
  const recorder::Handle counter = recorder::add_like_first(
      Kind::loop,
      std::array{recorder::handle_of(begin), recorder::handle_of(end), recorder::handle_of(step)});
  draft.in_scope(counter.action, [&] { body(Int(counter)); });
  draft[counter.action].end = draft.size();
}

void when(const Bool& condition, const std::function<void()>& then, const std::function<void()>& otherwise) {
  Draft& draft = Draft::current();
  const int branch =
      recorder::add_like_first(Kind::branch, std::array{recorder::handle_of(condition)}).action;
  draft.in_scope(branch, then);
  draft[branch].immediate = draft.size();
  draft.in_scope(branch, otherwise);
  draft[branch].end = draft.size();
}

Int thread_index() { return Int(Draft::current().add({Kind::thread_index, int64})); }
int workgroup_size() { return Draft::current().script.threads; }
Int workgroup_index(int axis) { return Int(recorder::add_for_grid(Kind::workgroup_index, axis)); }
Int workgroup_count(int axis) { return Int(recorder::add_for_grid(Kind::workgroup_count, axis)); }

Int global_index() {
  Int workgroup = workgroup_index(0);
  for (int axis = 1; axis < Draft::current().script.grid_rank; ++axis) {
    workgroup *= workgroup_count(axis);
    workgroup += workgroup_index(axis);
  }
  workgroup *= workgroup_size();
  return workgroup + thread_index();
}

void barrier() { Draft::current().add({Kind::barrier}); }

}  // namespace frit::kernels
