#pragma once

#include <memory>
#include <span>
#include <vector>

#include "graph/node.hpp"

namespace frit::transform {

/// The part of a graph that lies between some placeholders and some results.
struct Capture {
  /// Its inputs are the placeholders, and then `captured`.
  std::shared_ptr<const graph::Program> program;
  /// What it reads that does not depend on the placeholders.
  std::vector<graph::Value> captured;
};

Capture capture(std::span<const graph::Value> placeholders, std::span<const graph::Value> results);

}  // namespace frit::transform
