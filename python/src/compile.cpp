#include "frit/compile.hpp"

#include "frit/detail/message.hpp"
#include "module.hpp"
#include "trees.hpp"

namespace frit::python {
namespace {

using detail::TraceCache;

/// A tree taken apart. Its leaves that travel as tensors are null.
struct Skeleton {
  std::vector<nb::object> outline;
  std::vector<nb::object> leaves;

  nb::object filled(std::span<const Tensor> tensors) const {
    std::vector<nb::object> all = leaves;
    auto next = tensors.begin();
    for (nb::object& leaf : all) {
      if (!leaf) leaf = to_python(*next++);
    }
    return rebuild(outline, all);
  }
};

/// Takes the tensors out of `tree`, and with `floats` the floating-point numbers too.
Skeleton take_tensors(nb::handle tree, bool floats, std::vector<Tensor>& tensors) {
  Skeleton skeleton;
  flatten(tree, skeleton.leaves, &skeleton.outline);
  std::optional<Device> device;
  for (const nb::object& leaf : skeleton.leaves) {
    if (const Tensor* tensor = device ? nullptr : find_tensor(leaf)) device = tensor->device();
  }
  for (nb::object& leaf : skeleton.leaves) {
    if (const Tensor* tensor = find_tensor(leaf)) {
      tensors.push_back(*tensor);
    } else if (floats && PyFloat_Check(leaf.ptr())) {
      tensors.push_back(detail::runtime_number(PyFloat_AsDouble(leaf.ptr()), device.value_or(Device())));
    } else {
      continue;
    }
    leaf.reset();
  }
  return skeleton;
}

/// A number that stands for all of the arguments but their tensors. `known` maps what has been seen to its
/// number.
std::int64_t number_for(const Skeleton& arguments, nb::handle known) {
  constexpr Py_ssize_t most_known = 1024;
  static std::int64_t numbers_given = 0;  // Guarded by the interpreter's lock.
  nb::list parts;
  for (const nb::object& node : arguments.outline) parts.append(node);
  for (const nb::object& leaf : arguments.leaves) {
    // With its type, because 1 and True are equal.
    parts.append(leaf ? nb::object(nb::make_tuple(leaf.type(), leaf)) : nb::none());
    if (leaf && PyObject_Hash(leaf.ptr()) == -1) {
      PyErr_Clear();
      detail::fail(ErrorKind::type, "compile: an argument must be a tensor, a float or hashable, got ",
                   nb::inst_name(leaf).c_str(), "; asarray makes a tensor");
    }
  }
  const nb::tuple key(parts);
  if (PyObject* number = PyDict_GetItem(known.ptr(), key.ptr())) return PyLong_AsLongLong(number);
  if (PyDict_Size(known.ptr()) >= most_known) PyDict_Clear(known.ptr());
  known[key] = ++numbers_given;
  return numbers_given;
}

nb::object call_traced(const TraceCache& traces, nb::handle known, nb::handle function,
                       nb::handle arguments) {
  std::vector<Tensor> inputs;
  const Skeleton given = take_tensors(arguments, true, inputs);
  std::string key;
  detail::append_to_key(key, number_for(given, known));
  const detail::TracedFunction trace = [&](std::span<const Tensor> traced) {
    const nb::gil_scoped_acquire acquired;
    const nb::object tree = given.filled(traced);
    detail::FlatOutputs outputs;
    auto result =
        std::make_unique<Skeleton>(take_tensors(function(*tree[0], **tree[1]), false, outputs.tensors));
    // Python owns the skeleton, so that it dies under the interpreter's lock.
    const nb::capsule owner(result.get(), [](void* dying) noexcept { delete static_cast<Skeleton*>(dying); });
    outputs.structure = std::shared_ptr<const void>(share(owner), result.release());
    return outputs;
  };
  const detail::FlatOutputs outputs = without_gil([&] { return traces.call(std::move(key), inputs, trace); });
  return static_cast<const Skeleton*>(outputs.structure.get())->filled(outputs.tensors);
}

}  // namespace

void bind_compile(nb::module_& module) {
  nb::class_<TraceCache>(module, "_Traces").def(nb::init<>()).def("call", call_traced);
}

}  // namespace frit::python
