// Gradients and loops over lists of tensors, where None is an empty handle. The trees are the Python
// package's work.

#include "frit/grad.hpp"
#include "frit/scan.hpp"
#include "module.hpp"

namespace frit::python {
namespace {

using detail::Tensors;

nb::list as_list(std::span<const Tensor> tensors) {
  nb::list list;
  for (const Tensor& tensor : tensors) list.append(tensor.defined() ? to_python(tensor) : nb::none());
  return list;
}

Tensors as_tensors(nb::handle list) {
  Tensors tensors;
  for (const nb::handle item : list) {
    const Tensor* tensor = find_tensor(item);
    if (tensor == nullptr && !item.is_none())
      detail::fail(ErrorKind::type, "expected a tensor, got ", nb::inst_name(item).c_str());
    tensors.push_back(tensor != nullptr ? *tensor : Tensor());
  }
  return tensors;
}

/// A Python function of lists, which C++ may keep, and call with or without the interpreter's lock.
auto as_function(nb::handle function) {
  return [function, owner = share(nb::borrow(function))](auto... lists) {
    const nb::gil_scoped_acquire acquired;
    return as_tensors(function(as_list(lists)...));
  };
}

nb::tuple as_lists(const std::pair<Tensors, Tensors>& both) {
  return nb::make_tuple(as_list(both.first), as_list(both.second));
}

}  // namespace

void bind_gradients(nb::module_& module) {
  define(module, "stop_gradient(x, /)", "`x`, through which no gradient flows.", stop_gradient);
  module.def("_value_and_grad", [](nb::handle function, nb::handle primals) {
    return as_lists(detail::value_and_grad_leaves(as_function(function), as_tensors(primals)));
  });
  module.def("_jvp", [](nb::handle function, nb::handle primals, nb::handle tangents) {
    return as_lists(detail::jvp_leaves(as_function(function), as_tensors(primals), as_tensors(tangents)));
  });
  module.def("_vjp", [](nb::handle function, nb::handle primals) {
    const auto [outputs, pullback] = detail::vjp_leaves(as_function(function), as_tensors(primals));
    return nb::make_tuple(as_list(outputs), nb::cpp_function([pull = pullback](nb::handle cotangents) {
                            return as_list(pull(as_tensors(cotangents)));
                          }));
  });
  module.def("_custom_gradient", [](nb::handle forward, nb::handle backward, nb::handle inputs) {
    return as_list(
        detail::custom_gradient_leaves(as_function(forward), as_tensors(inputs),
                                       [&]() -> detail::Backward { return as_function(backward); }));
  });
  module.def(
      "_scan",
      [](nb::handle body, nb::handle carries, nb::handle xs, nb::handle length, bool reverse) {
        ScanOptions options{.reverse = reverse};
        if (!length.is_none()) options.length = nb::cast<std::int64_t>(length);
        return as_list(detail::scan_leaves(as_function(body), as_tensors(carries), as_tensors(xs), options));
      },
      nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg());
}

}  // namespace frit::python
