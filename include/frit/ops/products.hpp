#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "frit/tensor.hpp"

/// Sums of products.
namespace frit {

/// The matrix product over the last two axes; the others broadcast. A vector counts as a row on the left and
/// as a column on the right. The result has the promoted type, or a wider `dtype`.
Tensor matmul(const Tensor& a, const Tensor& b, std::optional<DType> dtype = {});

/// The sum of products over the last `axes` axes of `a` and the first `axes` of `b`.
Tensor tensordot(const Tensor& a, const Tensor& b, int axes = 2);
/// The sum of products over pairs of axes.
Tensor tensordot(const Tensor& a, const Tensor& b, const Axes& a_axes, const Axes& b_axes);

/// The sum of `conj(a) * b` along `axis`; the other axes broadcast.
Tensor vecdot(const Tensor& a, const Tensor& b, int axis = -1);

/// Einstein summation in NumPy's notation, such as `einsum("bij,bjk->bik", {a, b})`.
Tensor einsum(std::string_view equation, const std::vector<Tensor>& operands);

}  // namespace frit
