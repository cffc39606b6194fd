#include "frit/eval.hpp"
#include "frit/stats.hpp"
#include "module.hpp"
#include "trees.hpp"

namespace frit::python {
namespace {

nb::object stats_as_dict() {
  const Stats now = stats();
  nb::dict counters;
  counters["kernels_compiled"] = now.kernels_compiled;
  counters["kernels_launched"] = now.kernels_launched;
  counters["bytes_live"] = now.bytes_live;
  counters["bytes_peak"] = now.bytes_peak;
  counters["compile_seconds"] = now.compile_seconds;
  return counters;
}

void eval_trees(const Argument& trees) {
  // Most often there is one tensor, and a small operation would notice the making of a list.
  PyObject* tuple = trees.object.ptr();
  if (const Tensor* only = PyTuple_GET_SIZE(tuple) == 1 ? find_tensor(PyTuple_GET_ITEM(tuple, 0)) : nullptr)
    return without_gil([](const Tensor& tensor) { detail::eval_leaves({&tensor, 1}); }, *only);
  without_gil(detail::eval_leaves, tensors_in(trees.object));
}

}  // namespace

void bind_evaluation(nb::module_& module) {
  define(module, "eval(*trees)", "Computes every tensor in the trees, together, and waits.", eval_trees);
  define(module, "submit(*trees)",
         "Starts to compute the trees together, and does not wait. Inside `compile` it does nothing.",
         [](const Argument& trees) { without_gil(detail::submit_leaves, tensors_in(trees.object)); });
  define(module, "explain(*trees, target=None)",
         "The kernels that `eval` would run, as text. With a target such as 'mlir', their source.",
         [](const Argument& trees, std::optional<std::string_view> target) {
           return without_gil(detail::explain_leaves, tensors_in(trees.object), target.value_or(""));
         });
  define(module, "stats()", "Counters of kernels and memory for the whole process.", stats_as_dict);
  define(module, "reset_peak_memory()", "Lowers `bytes_peak` to `bytes_live`.", reset_peak_memory);
}

}  // namespace frit::python
