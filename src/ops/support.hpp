#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string_view>

#include "frit/detail/message.hpp"
#include "frit/ops.hpp"
#include "graph/build.hpp"

/// What the operations share. A `Name` is that of the operation that the user called, for error messages.
namespace frit::ops {

using detail::fail;
using detail::node_of;
using graph::ScalarOp;
using Name = std::string_view;

inline constexpr Literal operator""_lit(unsigned long long number) { return {number}; }
inline constexpr Literal operator""_lit(long double number) { return {number}; }

/// The tensor for a new node. Every recorded operation passes through here.
Tensor record(graph::Value value);

// Checks.

/// `axis` counted from the first.
int check_axis(Name name, std::int64_t axis, int rank);
/// `axes` counted from the first, in their order. They must be distinct.
Shape check_axes(Name name, const Axes& axes, int rank);
/// Throws unless a tensor can have `shape`.
void check_shape(Name name, const Shape& shape);
void check_same_device(Name name, const Tensor& a, const Tensor& b);
void check_not_quantized(Name name, DType dtype);
void check_can_store(Name name, Device device, DType dtype);
void check_can_compute(Name name, Device device, DType dtype);
/// Throws unless `accepted`, saying that the operation takes `wanted` and not `dtype`.
inline void check_dtype(Name name, bool accepted, Name wanted, DType dtype) {
  if (!accepted) fail(ErrorKind::type, name, ": expected ", wanted, ", got ", dtype);
}

// Shapes.

Shape with_size(Shape shape, int axis, std::int64_t size);
/// The product of two sizes, which must be a size too.
std::int64_t multiply_sizes(Name name, std::int64_t a, std::int64_t b);
Shape broadcast_shapes(Name name, const Shape& a, const Shape& b);
Tensor broadcast_to(Name name, const Tensor& x, const Shape& shape);
Tensor permute(const Tensor& x, const Shape& axes);
/// `count` positions along `axis`, from `start` on.
Tensor narrow(const Tensor& x, int axis, std::int64_t start, std::int64_t count, std::int64_t step = 1);
/// The vector `x` with axes of size 1 round it, so that it lies along `axis` of `rank` axes.
Tensor along_axis(const Tensor& x, int axis, int rank);
inline Tensor flatten(const Tensor& x) { return reshape(x, {x.size()}); }
inline Tensor iota(Device device, std::int64_t count) { return record(graph::iota(device, count)); }

// Types.

/// The default dtype for the kind of `number`.
DType default_dtype(Device device, const Scalar& number);
/// The promoted type of `operands`, of which at least one is a tensor.
DType common_type(Name name, std::initializer_list<const Operand*> operands);
DType common_type(Name name, const std::vector<Tensor>& tensors);
/// The device of the first tensor among `operands`.
Device device_of(Name name, std::initializer_list<const Operand*> operands);
/// `dtype` if it is floating or complex, else the default float.
inline DType float_type(DType dtype, Device device) {
  return dtype.kind() >= DTypeKind::floating ? dtype : device.defaults().floating;
}
/// `x` in the type that sums of its `float_type` accumulate in.
inline Tensor widened(const Tensor& x) { return astype(x, float_type(x.dtype(), x.device()).accumulator()); }
/// The unsigned integer type of `bytes` bytes.
DType unsigned_type(int bytes);
/// `operand` as a tensor of `dtype` on `device`. A host number must fit, and a tensor must be there already.
Tensor convert(Name name, const Operand& operand, DType dtype, Device device);

// Elementwise primitives. Operands are converted to `dtype` and broadcast.

Tensor apply(Name name, ScalarOp op, DType dtype, const Tensor& x);
Tensor apply(Name name, ScalarOp op, DType dtype, const Operand& a, const Operand& b);
Tensor apply(Name name, ScalarOp op, DType dtype, const Operand& a, const Operand& b, const Operand& c);

// Indexing.

/// Integer `indices` as i64 within an axis of `size`, checked when they are computed.
Tensor checked_indices(Name name, const Tensor& indices, std::int64_t size);
/// An integer or a 0-d tensor as a checked i64 in [0, `most`]. `what` names it in messages.
Tensor checked_offset(Name name, Name what, const Operand& offset, std::int64_t most, Device device);
/// `take` of i64 `indices` that are known to be in range.
Tensor take_unchecked(const Tensor& x, const Tensor& indices, int axis);
/// The reverse: `x` with the elements that `take_unchecked` reads set to, or combined by `op` with,
/// `updates`.
Tensor put_unchecked(Name name, const Tensor& x, const Tensor& indices, const Operand& updates, int axis,
                     std::optional<ScalarOp> op = {});
/// The positions of the elements of `x` that are not zero, as if it were flat. This evaluates `x`.
Tensor flat_nonzero(const Tensor& x);

// Quantized tensors.

/// `matmul` of two matrices, or of two batches of one shape, of which one at least is quantized.
Tensor multiply_quantized(const Tensor& a, const Tensor& b, DType dtype);
/// `take_unchecked` and `concat`, along any axis but the quantized one.
Tensor take_quantized(const Tensor& x, const Tensor& indices, int axis);
Tensor concat_quantized(const std::vector<Tensor>& parts, int axis);

/// The elements of `x` on the host. They stay as they are while `x` lives.
HostView read_on_host(const Tensor& x);

}  // namespace frit::ops
