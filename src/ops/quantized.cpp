// The operations that take quantized tensors.

#include "graph/quantized.hpp"

#include "ops/support.hpp"
#include "quant/format.hpp"

namespace frit {

using namespace ops;
using graph::Quantized;

namespace {

Quantized blocks_of(Name name, const Tensor& x) {
  check_dtype(name, x.dtype().is_quantized(), "a quantized tensor", x.dtype());
  return Quantized::of(node_of(x));
}

}  // namespace

int quantized_axis(const Tensor& x) { return x.ndim() + blocks_of("quantized_axis", x).axis; }

Tensor quantized_bytes(const Tensor& x) {
  blocks_of("quantized_bytes", x);
  return Tensor(graph::unwrapped(node_of(x)));
}

std::optional<std::int64_t> quantized_row_bytes(DType scheme, std::int64_t length) {
  check_dtype("quantized_row_bytes", scheme.is_quantized(), "a quantized dtype", scheme);
  return quant::format_of(scheme).row_bytes(length);
}

Tensor from_quantized_bytes(const Tensor& bytes, DType scheme, std::int64_t length) {
  constexpr Name name = "from_quantized_bytes";
  check_dtype(name, scheme.is_quantized(), "a quantized dtype", scheme);
  check_dtype(name, bytes.dtype() == uint8, "u8", bytes.dtype());
  check_can_compute(name, bytes.device(), scheme);
  const std::optional<std::int64_t> row_bytes = quantized_row_bytes(scheme, length);
  if (!row_bytes) {
    fail(ErrorKind::value, name, ": ", length, " elements do not fill blocks of ", scheme, ", which have ",
         quant::format_of(scheme).block);
  }
  if (bytes.ndim() == 0 || bytes.shape(-1) != *row_bytes) {
    fail(ErrorKind::value, name, ": ", length, " elements of ", scheme, " take ", *row_bytes,
         " bytes, and the bytes are ", bytes.shape());
  }
  check_shape(name, with_size(bytes.shape(), bytes.ndim() - 1, length));
  return Tensor(Quantized{scheme, length}.wrap(node_of(bytes)));
}

Tensor dequantize(const Tensor& x, DType dtype) {
  const Quantized blocks = blocks_of("dequantize", x);
  check_dtype("dequantize", dtype.is_float(), "a real floating type", dtype);
  if (x.size() == 0) return zeros(x.shape(), dtype, x.device());
  const Tensor bytes = quantized_bytes(x);
  const Tensor rows = record(
      graph::dequantize(node_of(reshape(bytes, {-1, bytes.shape(-1)})), {blocks.dtype, blocks.length}));
  return astype(
      moveaxis(reshape(rows, with_size(bytes.shape(), x.ndim() - 1, blocks.length)), -1, blocks.axis), dtype);
}

Tensor ops::multiply_quantized(const Tensor& a, const Tensor& b, DType dtype) {
  if (dtype.accumulator() != float32) return matmul(astype(a, dtype), astype(b, dtype));
  if (!b.dtype().is_quantized()) return matmul(b.mT(), a.mT(), dtype).mT();
  const Quantized blocks = Quantized::of(node_of(b));
  if (blocks.axis < -2) return matmul(astype(a, dtype), dequantize(b, dtype));
  if (b.ndim() > 2) {
    std::vector<Tensor> products;
    for (std::int64_t i = 0; i < b.shape(0); ++i) products.push_back(multiply_quantized(a[i], b[i], dtype));
    return stack(products);
  }
  check_can_compute("matmul", a.device(), dtype);
  return record(graph::quantized_matmul(node_of(astype(a, dtype)), graph::unwrapped(node_of(b)),
                                        {blocks.dtype, blocks.length, blocks.axis == -2}));
}

Tensor ops::take_quantized(const Tensor& x, const Tensor& indices, int axis) {
  Quantized blocks = Quantized::of(node_of(x));
  const Tensor bytes = take_unchecked(quantized_bytes(x), indices, blocks.byte_axis("take", axis, x.ndim()));
  if (axis > quantized_axis(x)) blocks.axis -= indices.ndim() - 1;
  return Tensor(blocks.wrap(node_of(bytes)));
}

Tensor ops::concat_quantized(const std::vector<Tensor>& parts, int axis) {
  const Tensor& first = parts[0];
  const Quantized blocks = Quantized::of(node_of(first));
  const int along = check_axis("concat", axis, first.ndim());
  std::vector<Tensor> bytes;
  for (const Tensor& part : parts) {
    if (part.dtype() != first.dtype() || part.ndim() != first.ndim() ||
        quantized_axis(part) != quantized_axis(first) ||
        with_size(part.shape(), along, 0) != with_size(first.shape(), along, 0)) {
      fail(ErrorKind::value, "concat: cannot join ", first.dtype(), ' ', first.shape(), " and ", part.dtype(),
           ' ', part.shape(), " along axis ", along,
           ": their schemes, quantized axes and other sizes must match");
    }
    bytes.push_back(quantized_bytes(part));
  }
  return Tensor(blocks.wrap(node_of(concat(bytes, blocks.byte_axis("concat", along, first.ndim())))));
}

}  // namespace frit
