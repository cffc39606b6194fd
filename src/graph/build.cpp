#include "graph/build.hpp"

#include <algorithm>

#include "frit/detail/precise_float.hpp"
#include "graph/custom.hpp"
#include "graph/quantized.hpp"

namespace frit::graph {
namespace {

thread_local Observer* innermost_observer = nullptr;
thread_local std::uint8_t repetition = 0;

void announce(const Operation& operation, std::span<const Value* const> inputs, const Value& result) {
  for (Observer* observer = innermost_observer; observer != nullptr; observer = observer->outer()) {
    observer->observe(operation, inputs, result);
  }
}

void add_input(Node& node, const Value& value) {
  Node* input = value.get();
  if (input->dtype().is_quantized()) refuse_quantized(node.operation, input->dtype());
  node.inputs.push_back(input);
  input->references.fetch_add(Node::one_reader, std::memory_order_relaxed);
  node.traced = std::max(node.traced, input->traced);
  if (input->stored()) return;
  node.depth = std::max(node.depth, input->depth + 1);
  node.pinned_bytes = std::max(node.pinned_bytes, input->pinned_bytes);
}

// Arithmetic among host numbers gives a host number.
bool stays_weak(const Node& node) {
  return node.dtype() == detail::precise_float(node.device) && node.operation.op != ScalarOp::cast &&
         std::ranges::all_of(node.inputs, [](const Node* input) {
           const Primitive primitive = input->operation.primitive;
           return input->weak || primitive == Primitive::scalar || primitive == Primitive::literal;
         });
}

using Inputs = detail::SmallVector<const Value*, 6>;

Inputs addresses(std::span<const Value> values) {
  Inputs inputs;
  for (const Value& value : values) inputs.push_back(&value);
  return inputs;
}

// Absent inputs are skipped.
Value make(Operation&& operation, Device device, Inputs&& inputs) {
  inputs.resize(std::remove_if(inputs.begin(), inputs.end(), [](const Value* input) { return !*input; }) -
                inputs.begin());
  operation.repetition = std::max(operation.repetition, repetition);
  Value result(new Node(std::move(operation), device));
  std::int64_t stored_bytes = 0;
  for (const Value* input : inputs) {
    add_input(*result.get(), *input);
    // A slice is smaller than its buffer, and a broadcast larger.
    if ((*input)->stored())
      stored_bytes += std::min<std::int64_t>((*input)->bytes(), std::ssize(*(*input)->storage.buffer));
  }
  result->pinned_bytes += stored_bytes;
  const Primitive primitive = result->operation.primitive;
  if (result->traced && primitive == Primitive::elementwise) result->weak = stays_weak(*result.get());
  if (innermost_observer != nullptr && primitive < Primitive::call)
    announce(result->operation, {inputs.data(), inputs.size()}, result);
  return result;
}

// With braces, GCC first clears it with a string instruction, which takes as long as the rest of a node.
Operation elementwise_operation(ScalarOp op, DType dtype, const Shape& shape) {
  Operation operation;
  operation.primitive = Primitive::elementwise;
  operation.op = op;
  operation.dtype = dtype;
  operation.shape = shape;
  return operation;
}

Value make(Operation&& operation, Inputs&& inputs) {
  const Device device = (*inputs[0])->device;
  return make(std::move(operation), device, std::move(inputs));
}

Value view(Operation operation, const Value& x) {
  if (x->dtype().is_quantized()) return quantized_view(operation, x);
  if (x->stored()) {
    Storage storage = x->storage;
    if (apply_view(operation, x->shape(), storage.layout)) {
      Value result = stored(x->device, x->dtype(), operation.shape, std::move(storage));
      announce(operation, std::array{&x}, result);
      return result;
    }
  }
  return make(std::move(operation), {&x});
}

Value view(Primitive primitive, const Value& x, Shape shape, Attributes attributes = {}) {
  return view({primitive, {}, x->dtype(), std::move(shape), std::move(attributes)}, x);
}

// A node with several outputs, and a `result` of it for each of `outputs`, which give their dtypes and
// shapes.
std::vector<Value> with_results(Operation operation, Device device, std::span<const Value> arguments,
                                Call call, std::span<const Operation> outputs) {
  const Value node = make(std::move(operation), device, addresses(arguments));
  node->pinned_bytes = 0;  // Its results are stored soon enough, and all at once.
  call.results.resize(outputs.size());
  node->call = std::make_unique<Call>(std::move(call));
  std::vector<Value> results;
  results.reserve(outputs.size());
  for (const Operation& output : outputs) {
    const auto index = static_cast<std::int64_t>(results.size());
    results.push_back(make({Primitive::result, {}, output.dtype, output.shape, {index}}, {&node}));
    node->call->results[index] = results.back().get();
  }
  return results;
}

std::vector<Operation> outputs_of(const Program& program) {
  std::vector<Operation> outputs;
  outputs.reserve(program.outputs.size());
  for (const ProgramOutput& output : program.outputs)
    outputs.push_back(program.instructions[output.instruction].operation);
  return outputs;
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

Value placeholder(Device device, DType dtype, Shape shape, std::uint16_t depth) {
  Value result = make({Primitive::input, {}, dtype, std::move(shape)}, device, {});
  result->traced = depth;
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
  return make(elementwise_operation(op, dtype, a->shape()), {&a});
}

Value elementwise(ScalarOp op, DType dtype, const Value& a, const Value& b) {
  return make(elementwise_operation(op, dtype, larger(a->shape(), b->shape())), {&a, &b});
}

Value elementwise(ScalarOp op, DType dtype, const Value& a, const Value& b, const Value& c) {
  return make(elementwise_operation(op, dtype, larger(a->shape(), larger(b->shape(), c->shape()))),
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
  return make({Primitive::concat, {}, parts[0]->dtype(), shape, {axis}}, addresses(parts));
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

Value identity(const Value& x, bool opaque) {
  Value result = make({Primitive::reshape, {}, x->dtype(), x->shape(), {opaque}}, {&x});
  result->weak = x->weak;
  return result;
}

Value rebuild(Device device, const Operation& operation, std::span<const Value> inputs) {
  const bool is_identity = operation.primitive == Primitive::reshape && !operation.attributes.empty();
  return is_view(operation.primitive) && !is_identity ? view(operation, inputs[0])
                                                      : make(Operation(operation), device, addresses(inputs));
}

std::vector<Value> bundle(std::span<const Value> values, std::size_t count,
                          std::shared_ptr<const Rule> rule) {
  std::vector<Operation> outputs;
  outputs.reserve(count);
  for (const Value& value : values.first(count)) outputs.push_back({{}, {}, value->dtype(), value->shape()});
  return with_results({Primitive::bundle, {}, {}, {}, {static_cast<std::int64_t>(count)}}, values[0]->device,
                      values, {nullptr, std::move(rule)}, outputs);
}

std::vector<Value> loop(Device device, std::shared_ptr<const Program> body, const LoopShape& shape,
                        std::span<const Value> arguments) {
  std::vector<Operation> outputs = outputs_of(*body);
  for (Operation& stacked : std::span(outputs).subspan(shape.carries))
    stacked.shape.insert(stacked.shape.begin(), shape.steps);
  const Attributes attributes = {static_cast<std::int64_t>(body->identity), shape.steps, shape.carries,
                                 shape.sequences, shape.reverse};
  return with_results({Primitive::loop, {}, {}, {}, attributes}, device, arguments, {std::move(body)},
                      outputs);
}

std::vector<Value> custom(Device device, std::shared_ptr<const Rule> rule, const Custom& shape,
                          std::span<const Value> inputs) {
  std::vector<Operation> outputs;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (makes_output(shape.roles[i])) outputs.push_back({{}, {}, inputs[i]->dtype(), inputs[i]->shape()});
  }
  return with_results({Primitive::custom, {}, {}, {}, shape.attributes()}, device, inputs,
                      {nullptr, std::move(rule)}, outputs);
}

std::vector<Value> call(Device device, std::shared_ptr<const Program> callee,
                        std::span<const Value> arguments) {
  const std::vector<Operation> outputs = outputs_of(*callee);
  const Attributes attributes = {static_cast<std::int64_t>(callee->identity)};
  return with_results({Primitive::call, {}, {}, {}, attributes}, device, arguments, {std::move(callee)},
                      outputs);
}

Observer::Observer() noexcept : outer_(std::exchange(innermost_observer, this)) {}
Observer::~Observer() { innermost_observer = outer_; }
Observer* Observer::innermost() noexcept { return innermost_observer; }

void announce_copy(const Value& original, const Value& copy) {
  announce(copy->operation, std::array{&original}, copy);
}

Repetition::Repetition() noexcept { ++repetition; }
Repetition::~Repetition() { --repetition; }

}  // namespace frit::graph
