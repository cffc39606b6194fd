#pragma once

#include <concepts>
#include <optional>

#include "frit/tensor.hpp"

/// Combining elements along axes, by default all of them. With `keepdims` those axes stay, with size 1.
namespace frit {

namespace detail {
/// Converts to `bool` alone, so that it cannot pass for axis 1.
struct NamedFlag {
  template <std::same_as<bool> Bool>
  constexpr operator Bool() const noexcept {
    return true;
  }
};
}  // namespace detail

/// A name for the flag, as in `sum(x, -1, frit::keepdims)`, or over all axes `sum(x, {}, frit::keepdims)`.
inline constexpr detail::NamedFlag keepdims;

/// The sum and the product, in `dtype` if it is given. Otherwise integers widen to 64 bits.
Tensor sum(const Tensor& x, const Axes& axis = {}, bool keepdims = false, std::optional<DType> dtype = {});
Tensor prod(const Tensor& x, const Axes& axis = {}, bool keepdims = false, std::optional<DType> dtype = {});
/// The largest and the smallest element, or NaN if any is. No elements are an error.
Tensor max(const Tensor& x, const Axes& axis = {}, bool keepdims = false);
Tensor min(const Tensor& x, const Axes& axis = {}, bool keepdims = false);
/// The arithmetic mean.
Tensor mean(const Tensor& x, const Axes& axis = {}, bool keepdims = false);
/// The variance and the standard deviation. The divisor is the number of elements less `correction`.
Tensor var(const Tensor& x, const Axes& axis = {}, bool keepdims = false, double correction = 0);
Tensor std(const Tensor& x, const Axes& axis = {}, bool keepdims = false, double correction = 0);
/// `log(sum(exp(x)))` without overflow.
Tensor logsumexp(const Tensor& x, const Axes& axis = {}, bool keepdims = false);

/// Whether all elements, or any, are not zero.
Tensor all(const Tensor& x, const Axes& axis = {}, bool keepdims = false);
Tensor any(const Tensor& x, const Axes& axis = {}, bool keepdims = false);
/// How many elements are not zero.
Tensor count_nonzero(const Tensor& x, const Axes& axis = {}, bool keepdims = false);

/// The first position of the largest or smallest element, or of a NaN. By default `x` is flattened.
Tensor argmax(const Tensor& x, std::optional<int> axis = {}, bool keepdims = false);
Tensor argmin(const Tensor& x, std::optional<int> axis = {}, bool keepdims = false);

/// The options of `cumulative_sum` and `cumulative_prod`.
struct CumulativeOptions {
  std::optional<DType> dtype = {};  ///< As for `sum`.
  bool include_initial = false;     ///< Whether the result starts with the sum or product of nothing.
};

/// The running sum and product along `axis`, which a vector may leave out.
Tensor cumulative_sum(const Tensor& x, std::optional<int> axis = {}, const CumulativeOptions& options = {});
Tensor cumulative_prod(const Tensor& x, std::optional<int> axis = {}, const CumulativeOptions& options = {});

/// The options of `diff`.
struct DiffOptions {
  int axis = -1;
  int n = 1;            ///< How many times to take differences.
  Tensor prepend = {};  ///< Joined before `x` first.
  Tensor append = {};   ///< Joined after `x` first.
};

/// The differences between neighbours along an axis.
Tensor diff(const Tensor& x, const DiffOptions& options = {});

}  // namespace frit
