#include "transform/capture.hpp"

#include <unordered_map>

namespace frit::transform {
namespace {

using graph::Node;
using graph::Primitive;

// Whether `node` is written into the program. Constants are, so that kernels know them for what they are.
bool is_inside(const Node* node) {
  if (node->traced) return node->operation.primitive != Primitive::input;
  while (!node->stored() && graph::is_view(node->operation.primitive)) node = node->inputs[0];
  return !node->stored() && node->inputs.empty() && node->call == nullptr;
}

class Capturer {
 public:
  Capture run(std::span<const graph::Value> placeholders, std::span<const graph::Value> results) {
    static std::atomic<std::uint64_t> programs_made;
    program_.identity = ++programs_made;
    const std::lock_guard lock(graph::graph_mutex());
    for (const graph::Value& placeholder : placeholders) add_input(placeholder.get());
    for (const graph::Value& result : results) program_.outputs.push_back({add(result.get())});
    return {std::make_shared<const graph::Program>(std::move(program_)), std::move(captured_)};
  }

 private:
  void add_input(const Node* node) {
    positions_[node] = static_cast<int>(program_.instructions.size());
    program_.instructions.push_back(
        {{Primitive::input, {}, node->dtype(), node->shape()}, {}, static_cast<int>(program_.inputs.size())});
    program_.inputs.emplace_back();
  }

  void add_operation(const Node* node) {
    graph::Instruction instruction{node->operation};
    for (const Node* input : node->inputs) instruction.inputs.push_back(positions_.at(input));
    if (node->call != nullptr) instruction.callee = node->call->callee;
    if (node->operation.primitive == Primitive::scalar) {
      program_.fixed_scalars.push_back(node->operation.attributes[0]);
      instruction.operation.attributes.clear();
      instruction.binding = program_.scalar_count++;
    }
    positions_[node] = static_cast<int>(program_.instructions.size());
    program_.instructions.push_back(std::move(instruction));
  }

  int add(Node* root) {
    std::vector<std::pair<Node*, std::size_t>> stack = {{root, 0}};
    while (!stack.empty()) {
      auto& [node, next_input] = stack.back();
      if (positions_.contains(node)) {
        stack.pop_back();
      } else if (!is_inside(node)) {
        captured_.push_back(graph::share(node));
        add_input(node);
      } else if (next_input < node->inputs.size()) {
        stack.emplace_back(node->inputs[next_input++], 0);
      } else {
        add_operation(node);
      }
    }
    return positions_.at(root);
  }

  graph::Program program_;
  std::vector<graph::Value> captured_;
  std::unordered_map<const Node*, int> positions_;
};

}  // namespace

Capture capture(std::span<const graph::Value> placeholders, std::span<const graph::Value> results) {
  return Capturer().run(placeholders, results);
}

}  // namespace frit::transform
