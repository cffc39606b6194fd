// Attention is a primitive, so it is recorded here and not composed in `nn`.

#include <cmath>

#include "frit/nn/functions.hpp"
#include "ops/support.hpp"

namespace frit::nn {

using namespace ops;

namespace {

constexpr Name name = "attention";
enum Axis { batch_axis, head_axis, length_axis, width_axis };

Tensor with_four_axes(const Tensor& x, DType dtype) {
  if (x.ndim() < 2 || x.ndim() > 4)
    fail(ErrorKind::value, name, ": expected [batch, heads, length, width], got ", x.shape());
  Shape shape = x.shape();
  while (shape.size() < 4) shape.insert(shape.begin(), 1);
  return reshape(astype(x, dtype), shape);
}

/// The rule that the shapes break, if any.
const char* mismatch(const Shape& q, const Shape& k, const Shape& v) {
  if (q[width_axis] != k[width_axis]) return "queries and keys differ in width";
  if (with_size(v, width_axis, k[width_axis]) != k) return "keys and values differ in batch, heads or length";
  if (k[batch_axis] != q[batch_axis] && k[batch_axis] != 1) return "queries and keys differ in batch";
  if (k[head_axis] == 0 ? q[head_axis] != 0 : q[head_axis] % k[head_axis] != 0) {
    return "the query heads are not a multiple of the key heads";
  }
  return nullptr;
}

graph::Value mask_input(const Tensor& mask, const Tensor& q, std::int64_t keys) {
  if (!mask.defined()) return {};
  check_dtype(name, mask.dtype().is_bool() || mask.dtype().is_float(), "a mask of bools or floats",
              mask.dtype());
  const Tensor converted = convert(name, mask, mask.dtype().is_bool() ? bool_ : q.dtype(), q.device());
  return node_of(broadcast_to("attention's mask", converted, with_size(q.shape(), width_axis, keys)));
}

graph::Value length_input(const AttentionOptions& options, std::int64_t keys, Device device) {
  if (const auto* count = std::get_if<std::int64_t>(&options.length))
    return node_of(checked_offset(name, "length", *count, keys, device));
  if (const auto* count = std::get_if<Tensor>(&options.length))
    return node_of(checked_offset(name, "length", *count, keys, device));
  return {};
}

}  // namespace

Tensor attention(const Tensor& q, const Tensor& k, const Tensor& v, const AttentionOptions& options) {
  const DType dtype = common_type(name, std::vector{q, k, v});
  const Device device = q.device();
  check_dtype(name, dtype.is_float(), "floats", dtype);
  check_can_compute(name, device, dtype);
  Tensor queries = with_four_axes(q, dtype);
  Tensor keys = with_four_axes(k, dtype);
  Tensor values = with_four_axes(v, dtype);
  if (const char* reason = mismatch(queries.shape(), keys.shape(), values.shape())) {
    fail(ErrorKind::value, name, ": cannot take q ", q.shape(), ", k ", k.shape(), " and v ", v.shape(), ": ",
         reason);
  }
  const graph::Value mask = mask_input(options.mask, queries, keys.shape(length_axis));
  const graph::Value length = length_input(options, keys.shape(length_axis), device);
  const Shape shape = with_size(q.shape(), q.ndim() - 1, v.shape(-1));
  if (element_count(shape) == 0 || values.size() == 0) return zeros(shape, dtype, device);
  if (q.shape(-1) == 0) {
    // Every score is an empty sum.
    queries = zeros(with_size(queries.shape(), width_axis, 1), dtype, device);
    keys = zeros(with_size(keys.shape(), width_axis, 1), dtype, device);
  }
  keys = broadcast_to(keys, with_size(keys.shape(), batch_axis, queries.shape(batch_axis)));
  values = broadcast_to(values, with_size(values.shape(), batch_axis, queries.shape(batch_axis)));
  const double scale = options.scale.value_or(1 / std::sqrt(static_cast<double>(queries.shape(width_axis))));
  return reshape(record(graph::attention(node_of(queries), node_of(keys), node_of(values),
                                         node_of(convert(name, scale, dtype.accumulator(), device)), mask,
                                         length, options.causal)),
                 shape);
}

}  // namespace frit::nn
