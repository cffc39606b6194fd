#include "frit/eval.hpp"

#include "runtime/evaluate.hpp"
#include "transform/values.hpp"

namespace frit::detail {

void eval_leaves(std::span<const Tensor> tensors) {
  if (tensors.size() == 1) return runtime::evaluate_and_wait({&node_of(tensors[0]), 1});
  runtime::evaluate_and_wait(transform::values_of(tensors));
}

void submit_leaves(std::span<const Tensor> tensors) {
  std::vector<graph::Value> values = transform::values_of(tensors);
  std::erase_if(values, [](const graph::Value& value) { return value->traced; });
  runtime::evaluate(values);
}

std::string explain_leaves(std::span<const Tensor> tensors, std::string_view target) {
  return runtime::explain(transform::values_of(tensors), target);
}

}  // namespace frit::detail
