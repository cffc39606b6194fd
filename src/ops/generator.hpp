#pragma once

#include <functional>

#include "graph/node.hpp"

namespace frit::ops {

/// The next key of the calling thread's generator: a 0-d u64.
graph::Value next_key(Device device);

/// While it lives, `next_key` on this thread calls `source`. A trace turns the keys into its inputs this way.
class KeySource {
 public:
  explicit KeySource(std::function<graph::Value(Device)> source);
  KeySource(const KeySource&) = delete;
  KeySource& operator=(const KeySource&) = delete;
  ~KeySource();

 private:
  friend graph::Value next_key(Device device);

  std::function<graph::Value(Device)> source_;
  const KeySource* outer_;
};

}  // namespace frit::ops
