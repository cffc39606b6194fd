#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "frit/detail/value.hpp"
#include "frit/device.hpp"
#include "graph/operation.hpp"
#include "graph/program.hpp"
#include "graph/storage.hpp"

namespace frit::graph {

/// What a node with several outputs has beyond other nodes.
struct Call {
  std::shared_ptr<const Program> callee;
  std::shared_ptr<const Rule> rule;
  /// Its `result` nodes, which are evaluated together. Each clears its entry as it dies, under `graph_mutex`.
  std::vector<Node*> results;
};

/// A value in the lazy graph: an operation that is pending, or its stored result.
struct Node {
  /// Handles in the low half and reading nodes in the high half: one word, so that both are seen at one
  /// instant.
  static constexpr std::uint64_t one_handle = 1, one_reader = std::uint64_t{1} << 32;

  Node(Operation operation, Device device) noexcept : operation(std::move(operation)), device(device) {}

  DType dtype() const noexcept { return operation.dtype; }
  const Shape& shape() const noexcept { return operation.shape; }
  std::int64_t bytes() const noexcept { return element_count(shape()) * dtype().size_in_bytes(); }
  /// Once true, `storage` is set and stays as it is.
  bool stored() const noexcept { return is_stored.load(std::memory_order_acquire); }

  std::atomic<std::uint64_t> references = one_handle;
  const Operation operation;
  const Device device;
  /// The depth of the innermost trace on whose arguments it depends, or 0. A traced node has no data.
  std::uint16_t traced = 0;
  /// Whether it stands for a host number that was passed to a compiled function, and so promotes as one.
  bool weak = false;
  std::atomic<bool> is_stored = false;
  /// Of a pending node: the longest chain of pending nodes that ends in it, and the stored bytes that it
  /// pins.
  std::int32_t depth = 0;
  std::int64_t pinned_bytes = 0;
  Storage storage;

  // The rest is guarded by `graph_mutex` once the node has been handed out.
  detail::SmallVector<Node*, 3> inputs;  ///< Dropped when the node is stored.
  std::unique_ptr<Call> call;
  bool claimed = false;    ///< An evaluation is computing it.
  bool revisited = false;  ///< An earlier evaluation computed it and did not store it.
  int position = 0;        ///< Its place in the walk numbered `walk`.
  std::uint64_t walk = 0;
  Node* next_dead = nullptr;
};

/// The inputs of `node` in the order in which to compute them: the one with the longest history first, so
/// that the others' values do not wait in memory for it.
inline Node* input_to_visit(const Node& node, std::size_t turn) noexcept {
  std::size_t deepest = 0;
  for (std::size_t place = 1; place < node.inputs.size() && node.inputs.size() <= 8; ++place) {
    if (node.inputs[place]->depth > node.inputs[deepest]->depth) deepest = place;
  }
  return node.inputs[turn == 0 ? deepest : turn <= deepest ? turn - 1 : turn];
}

std::mutex& graph_mutex();

/// Another handle to a node that is known to be alive.
Value share(Node* node) noexcept;

/// Drops one handle or reader, and frees whatever dies with it without recursing. Call without `graph_mutex`.
void release(Node* node, std::uint64_t reference) noexcept;

}  // namespace frit::graph
