#include "graph/build.hpp"

#include <algorithm>

namespace frit::graph {
namespace {

void add_input(Node& node, const Value& value) {
  Node* input = value.get();
  node.inputs.push_back(input);
  input->references.fetch_add(Node::one_reader, std::memory_order_relaxed);
  node.traced |= input->traced;
  if (input->stored()) return;
  node.depth = std::max(node.depth, input->depth + 1);
  node.pinned_bytes = std::max(node.pinned_bytes, input->pinned_bytes);
}

// Arithmetic among host numbers gives a host number.
bool stays_weak(const Node& node) {
  return node.dtype() == float64 && node.operation.op != ScalarOp::cast &&
         std::ranges::all_of(node.inputs, [](const Node* input) {
           const Primitive primitive = input->operation.primitive;
           return input->weak || primitive == Primitive::scalar || primitive == Primitive::literal;
         });
}

// Absent inputs are skipped.
Value make(Operation operation, Device device, std::initializer_list<const Value*> inputs) {
  Value result(new Node(std::move(operation), device));
  std::int64_t stored_bytes = 0;
  for (const Value* input : inputs) {
    if (!*input) continue;
    add_input(*result.get(), *input);
    if ((*input)->stored()) stored_bytes += static_cast<std::int64_t>((*input)->storage.buffer->size());
  }
  result->pinned_bytes += stored_bytes;
  if (result->traced && result->operation.primitive == Primitive::elementwise)
    result->weak = stays_weak(*result.get());
  return result;
}

Value make(Operation operation, std::initializer_list<const Value*> inputs) {
  return make(std::move(operation), (**inputs.begin())->device, inputs);
}

Value view(Primitive primitive, const Value& x, Shape shape, Attributes attributes = {}) {
  Operation operation{primitive, {}, x->dtype(), std::move(shape), std::move(attributes)};
  if (x->stored()) {
    Storage storage = x->storage;
    if (apply_view(operation, x->shape(), storage.layout)) {
      return stored(x->device, x->dtype(), operation.shape, std::move(storage));
    }
  }
  return make(std::move(operation), {&x});
}

Attributes window_attributes(const Shape& starts, const Shape& steps) {
  Attributes attributes = starts;
  for (const std::int64_t step : steps) attributes.push_back(step);
  return attributes;
}

const Shape& larger(const Shape& a, const Shape& b) { return a.empty() ? b : a; }

}  // namespace

Value stored(Device device, DType dtype, Shape shape, Storage storage) {
  Value result = make({Primitive::input, {}, dtype, std::move(shape)}, device, {});
  result->storage = std::move(storage);
  result->is_stored.store(true, std::memory_order_release);
  return result;
}

Value placeholder(Device device, DType dtype, Shape shape) {
  Value result = make({Primitive::input, {}, dtype, std::move(shape)}, device, {});
  result->traced = true;
  return result;
}

Value scalar(Device device, DType dtype, std::uint64_t bits) {
  return make({Primitive::scalar, {}, dtype, {}, {static_cast<std::int64_t>(bits)}}, device, {});
}

Value literal(Device device, DType dtype, std::uint64_t bits) {
  return make({Primitive::literal, {}, dtype, {}, {static_cast<std::int64_t>(bits)}}, device, {});
}

Value iota(Device device, std::int64_t count) {
  return make({Primitive::iota, {}, int64, {count}}, device, {});
}

Value elementwise(ScalarOp op, DType dtype, const Value& a) {
  return make({Primitive::elementwise, op, dtype, a->shape()}, {&a});
}

Value elementwise(ScalarOp op, DType dtype, const Value& a, const Value& b) {
  return make({Primitive::elementwise, op, dtype, larger(a->shape(), b->shape())}, {&a, &b});
}

Value elementwise(ScalarOp op, DType dtype, const Value& a, const Value& b, const Value& c) {
  return make({Primitive::elementwise, op, dtype, larger(a->shape(), larger(b->shape(), c->shape()))},
              {&a, &b, &c});
}

Value reshape(const Value& x, Shape shape) {
  return shape == x->shape() ? x : view(Primitive::reshape, x, std::move(shape));
}

Value permute(const Value& x, const Attributes& axes) {
  if (std::is_sorted(axes.begin(), axes.end())) return x;
  Shape shape;
  for (const std::int64_t axis : axes) shape.push_back(x->shape()[axis]);
  return view(Primitive::permute, x, std::move(shape), axes);
}

Value broadcast(const Value& x, Shape shape) {
  return shape == x->shape() ? x : view(Primitive::broadcast, x, std::move(shape));
}

Value slice(const Value& x, const Shape& starts, const Shape& steps, Shape shape) {
  if (shape == x->shape() && std::all_of(steps.begin(), steps.end(), [](auto step) { return step == 1; }))
    return x;
  return view(Primitive::slice, x, std::move(shape), window_attributes(starts, steps));
}

Value concat(std::span<const Value> parts, int axis) {
  Shape shape = parts[0]->shape();
  for (const Value& part : parts.subspan(1)) shape[axis] += part->shape()[axis];
  Value result = make({Primitive::concat, {}, parts[0]->dtype(), shape, {axis}}, parts[0]->device, {});
  for (const Value& part : parts) add_input(*result.get(), part);
  return result;
}

Value update(const Value& base, const Value& patch, const Shape& starts, const Shape& steps,
             const Value& shift, int shift_axis) {
  Attributes attributes = window_attributes(starts, steps);
  attributes.push_back(shift_axis);
  return make({Primitive::update, {}, base->dtype(), base->shape(), attributes}, {&base, &patch, &shift});
}

Value reduce(ScalarOp op, const Value& x, std::uint32_t axes, Shape shape) {
  return make({Primitive::reduce, op, x->dtype(), std::move(shape), {axes}}, {&x});
}

Value scan(ScalarOp op, const Value& x, int axis) {
  return make({Primitive::scan, op, x->dtype(), x->shape(), {axis}}, {&x});
}

Value sort(const Value& x, bool descending, bool places) {
  return make({Primitive::sort, {}, places ? int64 : x->dtype(), x->shape(), {descending, places}}, {&x});
}

Value check_index(const Value& indices, std::int64_t limit, bool wrap) {
  return make({Primitive::check_index, {}, int64, indices->shape(), {limit, wrap}}, {&indices});
}

Value gather(const Value& x, const Value& indices, int axis) {
  return make({Primitive::gather, {}, x->dtype(), indices->shape(), {axis}}, {&x, &indices});
}

Value scatter(const Value& base, const Value& indices, const Value& updates, int axis,
              std::optional<ScalarOp> op) {
  return make(
      {Primitive::scatter, op.value_or(ScalarOp{}), base->dtype(), base->shape(), {axis, op.has_value()}},
      {&base, &indices, &updates});
}

Value matmul(const Value& a, const Value& b, DType dtype) {
  Shape shape = a->shape();
  shape.back() = b->shape().back();
  return make({Primitive::matmul, {}, dtype, std::move(shape)}, {&a, &b});
}

Value attention(const Value& q, const Value& k, const Value& v, const Value& scale, const Value& mask,
                const Value& length, bool causal) {
  Shape shape = q->shape();
  shape.back() = v->shape().back();
  const Attributes attributes = {causal, static_cast<bool>(mask), static_cast<bool>(length)};
  return make({Primitive::attention, {}, q->dtype(), std::move(shape), attributes},
              {&q, &k, &v, &scale, &mask, &length});
}

std::vector<Value> call(Device device, std::shared_ptr<const Program> callee,
                        std::span<const Value> arguments) {
  const Program& program = *callee;
  const Value node =
      make({Primitive::call, {}, {}, {}, {static_cast<std::int64_t>(program.identity)}}, device, {});
  for (const Value& argument : arguments) add_input(*node.get(), argument);
  node->call = std::make_unique<Call>(Call{std::move(callee), std::vector<Node*>(program.outputs.size())});
  std::vector<Value> results;
  results.reserve(program.outputs.size());
  for (const ProgramOutput& output : program.outputs) {
    const Operation& operation = program.instructions[output.instruction].operation;
    const auto index = static_cast<std::int64_t>(results.size());
    results.push_back(make({Primitive::result, {}, operation.dtype, operation.shape, {index}}, {&node}));
    node->call->results[index] = results.back().get();
  }
  return results;
}

}  // namespace frit::graph
