#include "frit/ops/products.hpp"

#include "module.hpp"

namespace frit::python {

void bind_products(nb::module_& module) {
  define(module, "matmul(x1, x2, /, *, dtype=None)", "`x1 @ x2`, in the promoted type or a wider `dtype`.",
         matmul);
  define(module, "vecdot(x1, x2, /, *, axis=-1)", "The sum of `conj(x1) * x2` along an axis.", vecdot);
  define(module, "tensordot(x1, x2, /, *, axes=2)", "The sum of products over pairs of axes.",
         [](const Tensor& a, const Tensor& b, const Argument& axes) {
           if (!is_list(axes.object)) return tensordot(a, b, read(axes, As<int>{}));
           const std::vector<Axes> pair = read(axes, As<std::vector<Axes>>{});
           if (pair.size() != 2) axes.reject("an integer or two lists of axes");
           return tensordot(a, b, pair[0], pair[1]);
         });
  define(module, "einsum(equation, /, *operands)", "Einstein summation in NumPy's notation.", einsum);
}

}  // namespace frit::python
