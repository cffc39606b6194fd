#include "transform/trace.hpp"

#include <unordered_map>

#include "graph/build.hpp"
#include "ops/generator.hpp"
#include "transform/tape.hpp"

namespace frit::transform {
namespace {

using graph::Node;
using graph::Primitive;

// How many traces the thread is inside.
class Depth {
 public:
  Depth() noexcept : outer_(std::exchange(innermost, this)) { ++current; }
  Depth(const Depth&) = delete;
  ~Depth() {
    --current;
    innermost = outer_;
  }

  static inline thread_local std::uint16_t current = 0;
  static inline thread_local Depth* innermost = nullptr;
  std::vector<Value> effects;

 private:
  Depth* outer_;
};

// Whether a pending node only widens stored floats. Kernels read those as they lie, so a wide copy is a
// waste.
bool widens_stored(const Node* node) {
  const graph::Operation& operation = node->operation;
  if (operation.primitive != Primitive::elementwise || operation.op != graph::ScalarOp::cast) return false;
  const Node* input = node->inputs[0];
  return input->stored() && input->dtype().is_float() &&
         input->dtype().size_in_bytes() < node->dtype().size_in_bytes();
}

// Whether `node` is written into the program. Constants are, so that kernels know them for what they are; but
// not through an identity, which may be what a gradient is taken in.
bool is_inside(const Node* node) {
  if (node->traced >= Depth::current) return node->operation.primitive != Primitive::input;
  while (!node->stored() && graph::is_view(node->operation.primitive)) {
    if (node->operation.primitive == Primitive::reshape && !node->operation.attributes.empty()) return false;
    node = node->inputs[0];
  }
  if (node->operation.primitive == Primitive::input || node->stored()) return false;
  return (node->inputs.empty() && node->call == nullptr) || widens_stored(node);
}

class ProgramWriter {
 public:
  ProgramWriter(std::span<const Value> placeholders, std::span<const Value> effects,
                std::span<const Value> results) {
    static std::atomic<std::uint64_t> programs_made;
    program.identity = ++programs_made;
    const std::lock_guard lock(graph::graph_mutex());
    for (const Value& placeholder : placeholders) add_input(placeholder.get());
    for (const Value& effect : effects) add(effect.get());
    for (const Value& result : results) program.outputs.push_back({add(result.get())});
  }

  graph::Program program;
  std::vector<Value> captured;

 private:
  void add_input(const Node* node) {
    positions_[node] = static_cast<int>(program.instructions.size());
    program.instructions.push_back(
        {{Primitive::input, {}, node->dtype(), node->shape()}, {}, static_cast<int>(program.inputs.size())});
    program.inputs.emplace_back();
  }

  void add_operation(const Node* node) {
    graph::Instruction instruction{node->operation};
    for (const Node* input : node->inputs) instruction.inputs.push_back(positions_.at(input));
    if (node->call != nullptr) {
      instruction.callee = node->call->callee;
      instruction.rule = node->call->rule;
    }
    if (node->operation.primitive == Primitive::scalar) {
      program.fixed_scalars.push_back(node->operation.attributes[0]);
      instruction.operation.attributes.clear();
      instruction.binding = program.scalar_count++;
    }
    positions_[node] = static_cast<int>(program.instructions.size());
    program.instructions.push_back(std::move(instruction));
  }

  int add(Node* root) {
    std::vector<std::pair<Node*, std::size_t>> stack = {{root, 0}};
    while (!stack.empty()) {
      auto& [node, next_input] = stack.back();
      if (positions_.contains(node)) {
        stack.pop_back();
      } else if (!is_inside(node)) {
        captured.push_back(graph::share(node));
        add_input(node);
      } else if (next_input < node->inputs.size()) {
        stack.emplace_back(graph::input_to_visit(*node, next_input++), 0);
      } else {
        add_operation(node);
      }
    }
    return positions_.at(root);
  }

  std::unordered_map<const Node*, int> positions_;
};

}  // namespace

Tensors Trace::arguments(std::span<const Tensor> inputs) const {
  Tensors all;
  for (const Tensor& input : inputs) all.emplace_back(graph::unwrapped(node_of(input)));
  for (std::size_t i = 0; i < random_keys; ++i) all.emplace_back(ops::next_key(device));
  for (const Value& value : captured) all.emplace_back(value);
  return all;
}

detail::FlatOutputs Trace::results(Tensors outputs) const {
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (quantized[i]) outputs[i] = Tensor(quantized[i]->wrap(node_of(outputs[i])));
  }
  return {std::move(outputs), structure};
}

Trace trace(std::string_view name, std::span<const Tensor> like, const detail::TracedFunction& function) {
  Depth depth;
  std::vector<Value> placeholders;
  Tensors inputs;
  for (const Tensor& input : like) {
    const Value held = graph::unwrapped(node_of(input));
    const Value& stand_in = placeholders.emplace_back(
        graph::placeholder(held->device, held->dtype(), held->shape(), Depth::current));
    stand_in->weak = held->weak;
    inputs.emplace_back(input.dtype().is_quantized() ? graph::Quantized::of(node_of(input)).wrap(stand_in)
                                                     : stand_in);
  }
  detail::FlatOutputs outputs;
  {
    const ops::KeySource keys([&, own_depth = Depth::current](Device device) {
      return placeholders.emplace_back(graph::placeholder(device, uint64, {}, own_depth));
    });
    const Shield shield;
    outputs = function(inputs);
  }
  const std::vector<Value> results = graph::unwrapped(values_of(outputs.tensors));
  std::vector<std::optional<graph::Quantized>> quantized(results.size());
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (outputs.tensors[i].dtype().is_quantized())
      quantized[i] = graph::Quantized::of(node_of(outputs.tensors[i]));
  }
  std::optional<Device> device;
  for (const std::vector<Value>* values :
       {&results, &std::as_const(placeholders), &std::as_const(depth.effects)}) {
    for (const Value& value : *values) {
      if (!device) device = value->device;
      if (value->device == *device) continue;
      fail(ErrorKind::value, name, ": arguments and results must be on one device, got ", *device, " and ",
           value->device);
    }
  }
  ProgramWriter writer(placeholders, depth.effects, results);
  detail::Channel* channel = depth.effects.empty() ? nullptr : graph::channel_of(writer.program);
  return {std::make_shared<const graph::Program>(std::move(writer.program)),
          device ? *device : Device(),
          placeholders.size() - like.size(),
          std::move(writer.captured),
          std::move(outputs.structure),
          std::move(quantized),
          channel};
}

bool is_tracing() noexcept { return Depth::current > 0; }

bool add_effect_to_trace(std::span<const Value> results) {
  if (!is_tracing()) return false;
  for (const Value& result : results) result->traced = result->inputs[0]->traced = Depth::current;
  Depth::innermost->effects.push_back(results[0]);
  return true;
}

Tensor without_axis(const Tensor& x, int axis) {
  if (x.dtype().is_quantized()) {
    graph::Quantized blocks = graph::Quantized::of(node_of(x));
    const Tensor bytes = without_axis(quantized_bytes(x), blocks.byte_axis("map or scan", axis, x.ndim()));
    if (axis - x.ndim() > blocks.axis) ++blocks.axis;
    return Tensor(blocks.wrap(node_of(bytes)));
  }
  Shape shape = x.shape();
  shape.erase(shape.begin() + axis);
  return zeros(shape, x.dtype(), x.device());
}

}  // namespace frit::transform
