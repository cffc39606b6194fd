#include <bit>
#include <cmath>
#include <limits>

#include "frit/eval.hpp"
#include "ops/support.hpp"

namespace frit {

using namespace ops;

namespace {

Tensor sorted_along(Name name, const Tensor& x, int axis, bool descending, bool places) {
  const int along = check_axis(name, axis, x.ndim());
  check_dtype(name, !x.dtype().is_complex(), "real numbers", x.dtype());
  check_can_compute(name, x.device(), x.dtype());
  if (x.size() == 0) return places ? zeros_like(x, int64) : x;
  return swapaxes(record(graph::sort(node_of(swapaxes(x, along, -1)), descending, places)), along, -1);
}

/// Along the last axis, an element that none comes before in a sort.
Tensor first_in_order(const Tensor& x, bool descending) {
  if (descending) return max(x, -1);
  if (!x.dtype().is_float()) return min(x, -1);
  // NaN sorts last, but `min` would prefer it.
  const Tensor wide = widened(x);
  const Tensor least = min(where(isnan(wide), Literal{std::numeric_limits<double>::infinity()}, wide), -1);
  return where(all(isnan(wide), -1), Literal{std::numeric_limits<double>::quiet_NaN()}, least);
}

/// The places of the first `k` elements in a sort along the last axis. A long axis is cut into runs. Only the
/// `k` runs whose best elements come first can hold any of them, so only those and what is left over are
/// sorted.
Tensor first_places(const Tensor& x, std::int64_t k, bool descending) {
  constexpr std::int64_t shortest_run = 8;
  constexpr std::int64_t shortest_axis = 256;
  const int last = x.ndim() - 1;
  const auto first_k = [&](const Tensor& values) {
    return narrow(sorted_along("topk", values, last, descending, true), last, 0, k);
  };
  const std::int64_t length = x.shape(last);
  if (k == 0 || x.size() == 0 || x.dtype().is_complex() || length < shortest_axis) return first_k(x);
  const auto run = static_cast<std::int64_t>(std::sqrt(length / k)) / shortest_run * shortest_run;
  if (run == 0 || x.ndim() == max_rank) return first_k(x);

  const std::int64_t covered = length / run * run;
  Shape runs = with_size(x.shape(), last, length / run);
  runs.push_back(run);
  // In their own order, the runs keep equal elements in theirs.
  const Tensor chosen = sort(first_k(first_in_order(reshape(narrow(x, last, 0, covered), runs), descending)));
  Tensor places =
      reshape(expand_dims(chosen, -1) * run + iota(x.device(), run), with_size(x.shape(), last, k * run));
  if (covered < length) {
    const Tensor rest = iota(x.device(), length - covered) + covered;
    places = concat({places, broadcast_to(rest, with_size(x.shape(), last, length - covered))}, last);
  }
  return take_along_axis(places, first_k(take_along_axis(x, places, last)), last);
}

/// Whether `a` comes strictly before `b` in a sort.
Tensor sorts_before(const Tensor& a, const Tensor& b) {
  return a.dtype().is_float() ? (a < b) | (isnan(b) & ~isnan(a)) : a < b;
}

/// The order of a vector, by real and then by imaginary part if it is complex.
Tensor total_order(const Tensor& x) {
  if (!x.dtype().is_complex()) return argsort(x);
  const Tensor minor = argsort(imag(x));
  return take_unchecked(minor, argsort(take_unchecked(real(x), minor, 0)), 0);
}

/// Whether each element of a sorted vector differs from the one before it.
Tensor run_starts(const Tensor& sorted) {
  const Tensor first = ones({std::min<std::int64_t>(sorted.size(), 1)}, bool_, sorted.device());
  return concat({first, slice(sorted, 0, {.start = 1}) != slice(sorted, 0, {.stop = -1})});
}

}  // namespace

Tensor sort(const Tensor& x, int axis, bool descending) {
  return sorted_along("sort", x, axis, descending, false);
}
Tensor argsort(const Tensor& x, int axis, bool descending) {
  return sorted_along("argsort", x, axis, descending, true);
}

TopK topk(const Tensor& x, std::int64_t k, int axis, bool largest) {
  const int along = check_axis("topk", axis, x.ndim());
  if (k < 0 || k > x.shape(along))
    fail(ErrorKind::value, "topk: cannot take ", k, " elements along axis ", along, " of ", x.shape());
  const Tensor indices = swapaxes(first_places(swapaxes(x, along, -1), k, largest), along, -1);
  return {take_along_axis(x, indices, along), indices};
}

Tensor searchsorted(const Tensor& sorted, const Operand& values, std::string_view side,
                    const Tensor& sorter) {
  constexpr Name name = "searchsorted";
  if (side != "left" && side != "right")
    fail(ErrorKind::value, name, ": side is 'left' or 'right', not '", side, "'");
  if (sorted.ndim() != 1) fail(ErrorKind::value, name, ": expected a vector to search, got ", sorted.shape());
  if (sorter.defined() && sorter.shape() != sorted.shape()) {
    fail(ErrorKind::value, name, ": the sorter ", sorter.shape(), " does not match ", sorted.shape());
  }
  const Operand haystack = sorted;
  const DType dtype = common_type(name, {&haystack, &values});
  check_dtype(name, !dtype.is_complex(), "real numbers", dtype);
  const Tensor table = astype(sorter.defined() ? take(sorted, sorter) : sorted, dtype);
  const Tensor wanted = convert(name, values, dtype, sorted.device());
  // A binary search for all values at once: each round settles one bit of how many elements come before.
  const std::int64_t size = table.size();
  Tensor before = zeros_like(wanted, int64);
  for (auto step = std::bit_floor(static_cast<std::uint64_t>(size)); step != 0; step /= 2) {
    const Tensor candidate = minimum(before + step, size);
    const Tensor element = take_unchecked(table, candidate - 1_lit, 0);
    before = where(side == "left" ? sorts_before(element, wanted) : ~sorts_before(wanted, element), candidate,
                   before);
  }
  return before;
}

Tensor ops::flat_nonzero(const Tensor& x) {
  const Device device = x.device();
  if (x.size() == 0) return iota(device, 0);
  const Tensor mask = flatten(convert("nonzero", x, bool_, device));
  const Tensor running = cumulative_sum(mask, 0, {.dtype = int64});
  eval(mask, running);
  const auto count = running[-1].item<std::int64_t>();
  // Zeros all go to one spare place at the end.
  const Tensor places = where(mask, running - 1_lit, count);
  return narrow(
      put_unchecked("nonzero", zeros({count + 1}, int64, device), places, iota(device, x.size()), 0), 0, 0,
      count);
}

std::vector<Tensor> nonzero(const Tensor& x) {
  if (x.ndim() == 0) fail(ErrorKind::value, "nonzero: expected at least one axis, got ", x.shape());
  std::vector<Tensor> result(x.ndim());
  Tensor rest = flat_nonzero(x);
  for (int axis = x.ndim() - 1; axis > 0; --axis) {
    result[axis] = rest % x.shape(axis);
    rest = floor_divide(rest, x.shape(axis));
  }
  result[0] = rest;
  return result;
}

Unique unique_all(const Tensor& x) {
  const Tensor flat = flatten(x);
  const Tensor order = total_order(flat);
  const Tensor sorted = take_unchecked(flat, order, 0);
  const Tensor is_start = run_starts(sorted);
  const Tensor starts = flat_nonzero(is_start);
  const Tensor ranks = cumulative_sum(is_start, 0, {.dtype = int64}) - 1_lit;
  return {
      .values = take_unchecked(sorted, starts, 0),
      .indices = take_unchecked(order, starts, 0),
      .inverse_indices = reshape(put_unchecked("unique_all", zeros_like(order), order, ranks, 0), x.shape()),
      .counts = diff(starts, {.append = asarray(x.size(), int64, x.device())})};
}

// What a caller leaves out is never computed.

UniqueCounts unique_counts(const Tensor& x) {
  const Unique unique = unique_all(x);
  return {unique.values, unique.counts};
}

UniqueInverse unique_inverse(const Tensor& x) {
  const Unique unique = unique_all(x);
  return {unique.values, unique.inverse_indices};
}

Tensor unique_values(const Tensor& x) { return unique_all(x).values; }

}  // namespace frit
