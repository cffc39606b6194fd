#include "frit/tuning.hpp"

#include "frit/eval.hpp"
#include "module.hpp"
#include "trees.hpp"

namespace frit::python {
namespace {

nb::handle tuned_kernel, tune_report;

nb::object as_record(const TunedKernel& kernel) {
  nb::dict choices;
  for (const auto& [name, value] : kernel.choices) choices[to_python(name)] = value;
  return tuned_kernel(to_python(kernel.size_class), choices, kernel.default_seconds, kernel.tuned_seconds,
                      kernel.candidates, kernel.rejected, kernel.near_peak);
}

nb::object as_record(const TuneReport& report) {
  nb::list kernels;
  for (const TunedKernel& kernel : report.kernels) kernels.append(as_record(kernel));
  return tune_report(kernels, report.skipped, to_python(report.file));
}

TuneOptions read_options(double seconds, const Argument& file, const Argument& on_result) {
  const nb::handle callback = on_result.object;
  if (!callback.is_none() && PyCallable_Check(callback.ptr()) == 0) on_result.reject("a function or None");
  TuneOptions options{.seconds = seconds};
  if (!file.object.is_none()) options.file = read_path(file);
  options.on_result = [callback](const TunedKernel& kernel) {
    const nb::gil_scoped_acquire held;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    if (!callback.is_none()) callback(as_record(kernel));
  };
  return options;
}

nb::object tune_function(const Argument& work, double seconds, const Argument& file,
                         const Argument& on_result) {
  if (PyCallable_Check(work.object.ptr()) == 0) work.reject("a function");
  const std::function<void()> run = [&] {
    const nb::gil_scoped_acquire held;
    without_gil(detail::eval_leaves, tensors_in(work.object()));
  };
  return as_record(without_gil(tune, run, read_options(seconds, file, on_result)));
}

}  // namespace

void bind_tuning(nb::module_& module) {
  tuned_kernel = define_record(module, "TunedKernel",
                               "size_class: str, choices: dict[str, int], default_seconds: float, "
                               "tuned_seconds: float, candidates: int, rejected: int, near_peak: bool",
                               "What tuning found for one class of kernels.");
  tune_report = define_record(module, "TuneReport", "kernels: list[TunedKernel], skipped: int, file: str",
                              "What one call of `tune` did.");
  define(
      module, "tune(work, /, *, seconds=30.0, file=None, on_result=None)",
      "Calls `work` once, evaluates its result, and tunes what that ran. The results apply at once, and are "
      "added to `file`, by default one in the cache; an empty path saves nothing.",
      tune_function);
  define(module, "tune_common_sizes(device=None, *, seconds=30.0, file=None, on_result=None)",
         "Tunes a spread of common sizes of matmul, attention and convolution.",
         [](MaybeDevice device, double seconds, const Argument& file, const Argument& on_result) {
           return as_record(without_gil(tune_common_sizes, device.value_or(Device()),
                                        read_options(seconds, file, on_result)));
         });
  define(module, "load_tuning(path)",
         "Puts the choices in a file that `tune` wrote in place of the current ones.",
         [](const Argument& path) { load_tuning(read_path(path)); });
  define(module, "set_accelerate_library(path)",
         "Names the library that tuning offers for matmuls on the cpu. An empty path names none.",
         [](const Argument& path) { set_accelerate_library(read_path(path)); });
  define(module, "clear_tuning()", "Returns this process to the default choices.", clear_tuning);
}

}  // namespace frit::python
