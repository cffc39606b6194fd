#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "graph/node.hpp"

namespace frit::runtime {

/// The nodes that one evaluation reaches, and what it does with each. All of it needs `graph_mutex`.
/// A walk can be used again, and then allocates nothing.
class Walk {
 public:
  enum class Keep : std::uint8_t { no, if_stored, yes };

  struct Visit {
    graph::Node* node;
    std::uint32_t readers = 0;  ///< Within this walk.
    Keep keep = Keep::no;
    bool stored = false;
    /// A constant, or a view of one. It costs nothing to compute, so evaluations share it and never wait for
    /// it.
    bool constant = false;
    bool held = false;          ///< Something outside the graph holds it, or a view of it.
    bool read_outside = false;  ///< A node that is not in this walk reads it, or a view of it.
    bool survives = false;      ///< It can still be reached, unstored or as an input, after this evaluation.
    bool donated = false;
    bool revisited = false;        ///< Leaving it unstored means computing something a third time.
    std::int64_t dying_bytes = 0;  ///< The largest buffer that only it and other unstored nodes keep alive.
  };

  /// Finds the nodes that those `roots` need that are on `device`. Returns false if another evaluation has
  /// claimed one of them.
  bool gather(std::span<const graph::Value> roots, Device device);

  /// Chooses what is stored, and which inputs may be overwritten.
  void decide();

  /// Inputs before their readers.
  std::span<const Visit> visits() const { return visits_; }

  /// Bytes that start with `prefix`, and are equal only for walks with equal programs.
  std::string_view key(std::span<const std::int64_t> prefix);
  graph::Program program() const;

  /// Lets go of the nodes that it holds. Call it without `graph_mutex`.
  void release() { siblings_.clear(); }

 private:
  struct Frame {
    graph::Node* node;
    std::size_t next_input;
  };

  bool gather_from(graph::Node* root);
  void hold_results(const graph::Node& call);

  int alignment(const graph::Node& node) const;

  std::uint64_t number_ = 0;
  bool minds_alignment_ = false;  // Only a GPU's kernels depend on it.
  std::vector<Visit> visits_;
  std::vector<Frame> stack_;
  std::vector<graph::Value> siblings_;  // The other results of the calls that it reached.
  std::vector<std::int64_t> key_;
};

}  // namespace frit::runtime
