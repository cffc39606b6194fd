#include "onnx/weight_layout.hpp"

#include "frit/eval.hpp"

namespace frit::onnx {
namespace {

constexpr int no_axis = -1;

int depth_axis_of(const Step& step, std::size_t place) {
  if (place != 1 || (step.type != "MatMul" && step.type != "Gemm")) return no_axis;
  const auto found = step.attributes.find("transB");
  const auto* transposes =
      found == step.attributes.end() ? nullptr : std::get_if<std::int64_t>(&found->second);
  return transposes != nullptr && *transposes != 0 ? 1 : 0;
}

}  // namespace

std::unordered_map<Slot, int> find_depth_axes(const Graph& graph) {
  std::unordered_map<Slot, int> axes;
  for (const Step& step : graph.steps) {
    for (std::size_t place = 0; place < step.inputs.size(); ++place) {
      const int axis = depth_axis_of(step, place);
      if (int& known = axes.emplace(step.inputs[place], axis).first->second; known != axis) known = no_axis;
    }
  }
  std::erase_if(axes, [](const auto& entry) { return entry.second == no_axis; });
  return axes;
}

Tensor laid_out(const Tensor& weight, int depth_axis) {
  // A smaller matrix stays in the caches, where packing it costs little.
  constexpr std::int64_t least_elements = 1 << 14;
  if (weight.device().name() != "cpu" || weight.ndim() != 2 || weight.size() < least_elements) return weight;

  // Lines along the depth are multiplied where they lie, unless they fall into the same cache sets. A gap
  // after each prevents that.
  constexpr std::int64_t way_bytes = 4096, line_bytes = 64;
  const std::int64_t depth = weight.shape(depth_axis), bytes = weight.dtype().size_in_bytes();
  const std::int64_t gap = depth * bytes % way_bytes == 0 ? line_bytes / bytes : 0;
  if (depth_axis == 1 && gap == 0) return weight;
  const auto turned = [&](const Tensor& x) { return depth_axis == 0 ? x.T() : x; };
  const Tensor lines = contiguous(gap == 0 ? turned(weight) : pad(turned(weight), {{0, 0}, {0, gap}}));
  Tensor view = turned(slice(lines, 1, {.stop = depth}));
  eval(view);
  return view;
}

}  // namespace frit::onnx
