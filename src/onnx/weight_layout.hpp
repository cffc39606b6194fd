#pragma once

#include <unordered_map>

#include "onnx/graph.hpp"

/// How the weights of products are stored, which is decided once, at import.
namespace frit::onnx {

/// For each value that the graph reads only as a product's right operand, the axis that is summed over if it
/// is a matrix.
std::unordered_map<Slot, int> find_depth_axes(const Graph& graph);

/// The same values, stored as the weight's device multiplies by them fastest.
Tensor laid_out(const Tensor& weight, int depth_axis);

}  // namespace frit::onnx
