#pragma once

#include <optional>

#include "kernel/ir.hpp"

/// A matmul that the back end hands to its vendor's library. It travels as a kernel with no instructions,
/// whose parameters are those of `Parameter`, in order.
namespace frit::device::library_product {

/// Each matrix is its buffer and then its numbers, which count elements. The result is row-major.
enum Parameter : std::uint8_t {
  a,
  a_offset,
  a_line_stride,
  a_batch_stride,
  a_is_column_major,
  b,
  b_offset,
  b_line_stride,
  b_batch_stride,
  b_is_column_major,
  result,
  result_offset,
  workspace,
  rows,
  columns,
  depth,
  batches,
};

/// Every matrix's lines start at a multiple of this many bytes.
inline constexpr int alignment = 16;
inline constexpr std::int64_t workspace_bytes = 32 << 20;

std::string kernel_name(DType dtype);
/// The dtype of all three matrices, if `kernel` is such a product.
std::optional<DType> dtype_of(const kernel::Kernel& kernel);

}  // namespace frit::device::library_product
