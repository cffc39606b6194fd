#include "runtime/walk.hpp"

#include <algorithm>
#include <bit>

#include "device/backend.hpp"

namespace frit::runtime {
namespace {

using graph::Node;
using graph::Primitive;

std::uint64_t walk_count = 0;  // Guarded by `graph_mutex`.

// Whether the node's buffer is its own, whole, and may be written.
bool can_overwrite(const Node& node) {
  const graph::Storage& storage = node.storage;
  return storage.buffer->reusable() && storage.layout.offset == 0 &&
         graph::is_row_major(node.shape(), storage.layout.strides) &&
         static_cast<std::int64_t>(storage.buffer->size()) <= 2 * node.bytes() + 4096;
}

}  // namespace

bool Walk::gather(std::span<const graph::Value> roots, Device device) {
  number_ = ++walk_count;
  minds_alignment_ = !detail::backend_of(device).shares_host_memory();
  visits_.clear();
  for (const graph::Value& root : roots) {
    if (root->device == device && !gather_from(root.get())) return false;
  }
  // NOLINTNEXTLINE(modernize-loop-convert): the list grows as calls are found.
  for (std::size_t i = 0; i < siblings_.size(); ++i) {
    if (!gather_from(siblings_[i].get())) return false;
  }
  return true;
}

bool Walk::gather_from(Node* root) {
  if (root->stored()) return true;
  stack_.clear();
  if (root->walk != number_) stack_.emplace_back().node = root;
  while (!stack_.empty()) {
    auto& [node, next_input] = stack_.back();
    if (node->claimed) return false;
    if (next_input < node->inputs.size()) {
      Node* input = graph::input_to_visit(*node, next_input++);
      if (input->walk != number_) stack_.emplace_back().node = input;
      continue;
    }
    node->walk = number_;
    node->position = static_cast<int>(visits_.size());
    // It is filled in place: copying fields that were only just written one by one stalls the processor.
    Visit& visit = visits_.emplace_back();
    visit.node = node;
    visit.stored = node->stored();
    visit.constant = !visit.stored && node->call == nullptr &&
                     (node->inputs.empty() || (graph::is_view(node->operation.primitive) &&
                                               visits_[node->inputs[0]->position].constant));
    for (const Node* input : node->inputs) ++visits_[input->position].readers;
    if (node->call != nullptr) hold_results(*node);
    stack_.pop_back();
  }
  visits_[root->position].keep = Keep::yes;
  return true;
}

void Walk::hold_results(const Node& call) {
  for (Node* result : call.call->results) {
    if (result == nullptr) continue;
    // One that has just lost its last reference is waiting for the lock to say so.
    std::uint64_t seen = result->references.load(std::memory_order_relaxed);
    while (seen != 0 && !result->references.compare_exchange_weak(seen, seen + Node::one_handle)) {
    }
    if (seen != 0) siblings_.emplace_back(result);
  }
}

void Walk::decide() {
  for (auto visit = visits_.rbegin(); visit != visits_.rend(); ++visit) {
    const Node& node = *visit->node;
    const std::uint64_t references = node.references.load(std::memory_order_acquire);
    visit->held |= references % Node::one_reader != 0;
    visit->read_outside |= references / Node::one_reader != visit->readers;
    if (visit->stored || visit->keep == Keep::yes || !graph::is_view(node.operation.primitive)) continue;
    // A view is kept by keeping what it looks at.
    Visit& base = visits_[node.inputs[0]->position];
    base.held |= visit->held;
    base.read_outside |= visit->read_outside;
  }

  for (Visit& visit : visits_) {
    const Node& node = *visit.node;
    const bool visible = visit.held || visit.read_outside;
    if (visit.stored) {
      if (!visible && node.storage.buffer.use_count() == 1)
        visit.dying_bytes = std::ssize(*node.storage.buffer);
      continue;
    }
    if (visit.constant || visit.keep == Keep::yes) continue;
    visit.revisited = node.revisited;
    for (const Node* input : node.inputs) {
      const Visit& upstream = visits_[input->position];
      if (upstream.keep == Keep::yes) continue;
      visit.dying_bytes = std::max(visit.dying_bytes, upstream.dying_bytes);
      visit.revisited |= upstream.revisited;
    }
    if (!visible || node.call != nullptr) continue;
    const bool needed = visit.read_outside || visit.revisited || 4 * visit.dying_bytes >= node.bytes();
    visit.keep = needed && !graph::is_view(node.operation.primitive) ? Keep::yes : Keep::if_stored;
  }

  for (auto visit = visits_.rbegin(); visit != visits_.rend(); ++visit) {
    visit->survives |= visit->held || visit->read_outside;
    if (visit->stored) {
      visit->donated = !visit->survives && visit->dying_bytes > 0 && can_overwrite(*visit->node);
    } else if (visit->survives && visit->keep != Keep::yes) {
      for (const Node* input : visit->node->inputs) visits_[input->position].survives = true;
    }
  }
}

int Walk::alignment(const Node& node) const {
  constexpr int most = graph::ProgramInput::best_alignment;
  if (!minds_alignment_) return most;
  const std::int64_t address = reinterpret_cast<std::intptr_t>(node.storage.buffer->address()) +
                               node.storage.layout.offset * node.dtype().size_in_bytes();
  return 1 << std::countr_zero(static_cast<unsigned>(address | most));
}

std::string_view Walk::key(std::span<const std::int64_t> prefix) {
  // Room is made once for each node, as a check at every word would take most of the time.
  std::size_t size = 0;
  const auto make_room = [&](std::size_t words) {
    if (size + words > key_.size()) key_.resize(2 * (size + words));
  };
  const auto put = [&](std::int64_t word) { key_[size++] = word; };
  make_room(prefix.size());
  for (const std::int64_t word : prefix) put(word);
  for (const Visit& visit : visits_) {
    const Node& node = *visit.node;
    const graph::Operation& operation = node.operation;
    const Primitive primitive = visit.stored ? Primitive::input : operation.primitive;
    const std::int64_t kind =
        visit.stored ? 2 * alignment(node) + visit.donated : static_cast<std::int64_t>(operation.op);
    // A stored node has a stride for each axis.
    make_room(2 + 2 * operation.shape.size() + operation.attributes.size() + node.inputs.size());
    put(static_cast<std::int64_t>(primitive) | kind << 8 |
        static_cast<std::int64_t>(operation.dtype.code()) << 16 |
        static_cast<std::int64_t>(visit.keep) << 22 |
        static_cast<std::int64_t>(operation.shape.size()) << 24 |
        static_cast<std::int64_t>(node.inputs.size()) << 32);
    if (operation.repetition != 0) put(-operation.repetition);  // No other word here is negative.
    for (const std::int64_t extent : operation.shape) put(extent);
    if (visit.stored) {
      for (const std::int64_t stride : node.storage.layout.strides) put(stride);
    } else if (primitive != Primitive::scalar && primitive != Primitive::reshape) {
      // Their number follows from the words above.
      for (const std::int64_t attribute : operation.attributes) put(attribute);
    }
    for (const Node* input : node.inputs) put(input->position);
  }
  return {reinterpret_cast<const char*>(key_.data()), size * sizeof(key_[0])};
}

graph::Program Walk::program() const {
  graph::Program program;
  program.instructions.reserve(visits_.size());
  for (const Visit& visit : visits_) {
    const Node& node = *visit.node;
    graph::Instruction instruction{node.operation};
    if (visit.stored) {
      instruction.operation = {Primitive::input, {}, node.dtype(), node.shape()};
      instruction.binding = static_cast<int>(program.inputs.size());
      program.inputs.push_back({node.storage.layout.strides, visit.donated, alignment(node)});
    } else if (node.operation.primitive == Primitive::scalar) {
      instruction.operation.attributes.clear();
      instruction.binding = program.scalar_count++;
    }
    for (const Node* input : node.inputs) instruction.inputs.push_back(input->position);
    if (node.call != nullptr) instruction.callee = node.call->callee;
    if (instruction.operation.primitive == Primitive::custom) instruction.rule = node.call->rule;
    if (visit.keep != Keep::no) program.outputs.push_back({node.position, visit.keep == Keep::yes});
    program.instructions.push_back(std::move(instruction));
  }
  return program;
}

}  // namespace frit::runtime
