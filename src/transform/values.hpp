#pragma once

#include <span>
#include <vector>

#include "frit/detail/flat_call.hpp"
#include "frit/ops.hpp"

namespace frit::transform {

using detail::fail;
using detail::node_of;
using detail::Tensors;
using graph::Value;

inline std::vector<Value> values_of(std::span<const Tensor> tensors) {
  std::vector<Value> values;
  values.reserve(tensors.size());
  for (const Tensor& tensor : tensors) values.push_back(node_of(tensor));
  return values;
}

inline Tensors tensors_of(std::span<const Value> values) { return Tensors(values.begin(), values.end()); }

inline Tensors joined(std::initializer_list<std::span<const Tensor>> parts) {
  Tensors all;
  for (const std::span<const Tensor> part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

}  // namespace frit::transform
