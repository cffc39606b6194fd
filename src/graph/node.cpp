#include "graph/node.hpp"

#include <pthread.h>

namespace frit::graph {
namespace {

bool drop(Node* node, std::uint64_t reference) noexcept {
  return node->references.fetch_sub(reference, std::memory_order_acq_rel) == reference;
}

}  // namespace

std::mutex& graph_mutex() {
  static std::mutex* const mutex = [] {
    // Held across `fork`, so that the child never inherits it locked by a thread that it does not have.
    pthread_atfork([] { graph_mutex().lock(); }, [] { graph_mutex().unlock(); },
                   [] { graph_mutex().unlock(); });
    return new std::mutex;
  }();
  return *mutex;
}

Value share(Node* node) noexcept {
  node->references.fetch_add(Node::one_handle, std::memory_order_relaxed);
  return Value(node);
}

void release(Node* node, std::uint64_t reference) noexcept {
  if (!drop(node, reference)) return;
  // The dead nodes form a list through themselves, so that freeing them allocates nothing.
  node->next_dead = nullptr;
  while (node != nullptr) {
    if (node->operation.primitive == Primitive::result && !node->inputs.empty()) {
      const std::lock_guard lock(graph_mutex());
      node->inputs[0]->call->results[node->operation.attributes[0]] = nullptr;
    }
    Node* next = node->next_dead;
    for (Node* input : node->inputs) {
      if (drop(input, Node::one_reader)) input->next_dead = std::exchange(next, input);
    }
    delete std::exchange(node, next);
  }
}

Value::Value(const Value& other) noexcept : node_(other.node_) {
  if (node_ != nullptr) node_->references.fetch_add(Node::one_handle, std::memory_order_relaxed);
}

void Value::release() noexcept { graph::release(node_, Node::one_handle); }

}  // namespace frit::graph
