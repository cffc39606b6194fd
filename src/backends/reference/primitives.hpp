#pragma once

#include "backends/reference/array.hpp"

/// One function for each primitive. `graph/build.hpp` defines their inputs and attributes.
namespace frit::reference {

/// The elements of `shape` that `layout` picks from `source`.
Array strided_copy(const Array& source, const Shape& shape, const graph::Layout& layout);

/// `op` on two numbers or bools of `dtype`. The result has yet to wrap or round to its dtype.
Scalar combine(ScalarOp op, DType dtype, const Scalar& a, const Scalar& b);

Array elementwise(const Operation& operation, Inputs inputs);
Array permute(const Operation& operation, const Array& x);
Array broadcast(const Operation& operation, const Array& x);
Array slice(const Operation& operation, const Array& x);
Array concat(const Operation& operation, Inputs inputs);
Array update(const Operation& operation, Inputs inputs);
Array check_index(const Operation& operation, const Array& indices, device::IndexReport& report);
Array gather(const Operation& operation, const Array& x, const Array& indices);
Array scatter(const Operation& operation, const Array& base, const Array& indices, const Array& updates);
Array reduce(const Operation& operation, const Array& x);
Array scan(const Operation& operation, const Array& x);
Array sort(const Operation& operation, const Array& x);
Array matmul(const Operation& operation, const Array& a, const Array& b);
Array dequantize(const Operation& operation, const Array& bytes);
Array quantized_matmul(const Operation& operation, const Array& a, const Array& bytes);
Array attention(const Operation& operation, Inputs inputs);

}  // namespace frit::reference
