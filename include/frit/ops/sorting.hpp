#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "frit/tensor.hpp"
#include "frit/tree.hpp"

/// Sorting, searching and sets. Sorts are stable, and NaN counts as the largest value.
namespace frit {

/// The elements in order along `axis`.
Tensor sort(const Tensor& x, int axis = -1, bool descending = false);
/// The positions that put the elements in order along `axis`.
Tensor argsort(const Tensor& x, int axis = -1, bool descending = false);

/// What `topk` gives.
struct TopK {
  Tensor values;
  Tensor indices;
  FRIT_FIELDS(values, indices)
};

/// The `k` largest elements along `axis`, or the smallest, in order and with their positions.
TopK topk(const Tensor& x, std::int64_t k, int axis = -1, bool largest = true);

/// Where each of `values` would go in the ascending vector `sorted`: before equal elements if `side` is
/// `left`, after them if it is `right`. `sorter`, if given, holds the positions that put `sorted` in order.
Tensor searchsorted(const Tensor& sorted, const Operand& values, std::string_view side = "left",
                    const Tensor& sorter = {});

// The shapes of the results below depend on the data, so each of these calls evaluates its operand.

/// The positions of the elements that are not zero, in row-major order: a vector for each axis.
std::vector<Tensor> nonzero(const Tensor& x);

/// The distinct elements of a tensor. Each NaN is distinct.
struct Unique {
  Tensor values;           ///< In ascending order.
  Tensor indices;          ///< Where each first occurs in the flattened tensor.
  Tensor inverse_indices;  ///< For each element, its place in `values`.
  Tensor counts;           ///< How often each occurs.
  FRIT_FIELDS(values, indices, inverse_indices, counts)
};

/// What `unique_counts` gives.
struct UniqueCounts {
  Tensor values;
  Tensor counts;
  FRIT_FIELDS(values, counts)
};

/// What `unique_inverse` gives.
struct UniqueInverse {
  Tensor values;
  Tensor inverse_indices;
  FRIT_FIELDS(values, inverse_indices)
};

/// The distinct elements of `x`, with all or some of the facts of `Unique`.
Unique unique_all(const Tensor& x);
UniqueCounts unique_counts(const Tensor& x);
UniqueInverse unique_inverse(const Tensor& x);
Tensor unique_values(const Tensor& x);

}  // namespace frit
