#include "frit/eval.hpp"

#include "runtime/evaluate.hpp"
#include "transform/values.hpp"

namespace frit::detail {

void eval_leaves(std::span<const Tensor> tensors) {
  runtime::evaluate_and_wait(transform::values_of(tensors));
}

std::string explain_leaves(std::span<const Tensor> tensors, std::string_view target) {
  return runtime::explain(transform::values_of(tensors), target);
}

}  // namespace frit::detail
