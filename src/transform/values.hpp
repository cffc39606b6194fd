#pragma once

#include <span>
#include <vector>

#include "frit/tensor.hpp"

namespace frit::transform {

inline std::vector<graph::Value> values_of(std::span<const Tensor> tensors) {
  std::vector<graph::Value> values;
  values.reserve(tensors.size());
  for (const Tensor& tensor : tensors) values.push_back(tensor.value());
  return values;
}

}  // namespace frit::transform
