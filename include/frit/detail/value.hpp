#pragma once

#include <utility>

namespace frit::graph {

struct Node;

/// A handle that keeps a node of the lazy graph alive. It is all that a `Tensor` holds.
class Value {
 public:
  Value() = default;
  /// Takes over a handle that is already counted in `node`.
  explicit Value(Node* node) noexcept : node_(node) {}
  Value(const Value& other) noexcept;
  Value(Value&& other) noexcept : node_(std::exchange(other.node_, nullptr)) {}
  Value& operator=(Value other) noexcept {
    std::swap(node_, other.node_);
    return *this;
  }
  ~Value() {
    if (node_ != nullptr) release();
  }

  Node* get() const noexcept { return node_; }
  Node* operator->() const noexcept { return node_; }
  explicit operator bool() const noexcept { return node_ != nullptr; }

 private:
  void release() noexcept;

  Node* node_ = nullptr;
};

}  // namespace frit::graph
