#include "backends/mlx/buffer.hpp"

#include <sys/mman.h>

#include <algorithm>

#include "backends/mlx/quantized.hpp"
#include "device/host_limit.hpp"
#include "frit/detail/message.hpp"

namespace frit::on_mlx {
namespace {

// Only its memory is used, since a shape could not count more than 2^31 bytes.
array new_memory(std::size_t bytes) {
  check_room(bytes);
  return array(mx::allocator::malloc(std::max<std::size_t>(bytes, 1)), {}, mx::uint8);
}

}  // namespace

void check_room(std::size_t bytes) {
  const device::HostReservation room(bytes);  // For a moment only, since MLX decides when arrays die.
  constexpr std::size_t small = std::size_t{64} << 20;
  if (bytes < small) return;
  void* trial = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (trial == MAP_FAILED)
    detail::fail(ErrorKind::memory, "mlx: out of memory: cannot allocate ", bytes, " bytes");
  munmap(trial, bytes);
}

ArrayBuffer::ArrayBuffer(std::size_t bytes) : ArrayBuffer(new_memory(bytes), bytes) {}

ArrayBuffer::ArrayBuffer(array array, std::size_t bytes)
    : Buffer(array.data_shared_ptr() ? array.data<std::byte>() : nullptr, bytes, true),
      array_(std::move(array)) {}

array ArrayBuffer::view(DType dtype, const Shape& shape, const graph::Layout& layout) const {
  if (element_count(shape) == 0) return array(mx::allocator::malloc(1), mlx_shape(shape), mlx_dtype(dtype));
  const bool is_row_major = graph::is_row_major(shape, layout.strides);
  const Strides strides = is_row_major ? row_major_strides(shape) : layout.strides;
  // MLX calls elements contiguous if, repeats aside, they fill the run that starts at the first.
  std::int64_t span = 1;
  std::int64_t distinct = 1;
  bool is_column_major = true;
  for (std::int64_t axis = 0, inner = 1; axis < std::ssize(shape); inner *= shape[axis++]) {
    span += std::abs(strides[axis]) * (shape[axis] - 1);
    if (strides[axis] > 0) distinct *= shape[axis];
    is_column_major &= shape[axis] == 1 || strides[axis] == inner;
  }
  array result(mlx_shape(shape), mlx_dtype(dtype), nullptr, {});
  result.copy_shared_buffer(array_, mx::Strides(strides.begin(), strides.end()),
                            {span == distinct, is_row_major, is_column_major}, span, layout.offset);
  result.set_status(array::Status::available);
  return result;
}

array ArrayBuffer::operand(DType dtype, const Shape& shape, const graph::Layout& layout) const {
  const array result = view(dtype, shape, layout);
  const bool is_reversed =
      std::ranges::any_of(result.strides(), [](std::int64_t stride) { return stride < 0; });
  return is_reversed ? mx::contiguous(result) : result;
}

const std::vector<array>& ArrayBuffer::packed(const graph::Blocks& blocks, const Shape& shape,
                                              const graph::Layout& layout) const {
  const std::array<std::int64_t, 6> key = {detail::scheme_number(blocks.scheme),
                                           blocks.length,
                                           shape[0],
                                           layout.offset,
                                           layout.strides[0],
                                           layout.strides[1]};
  if (const auto found = packed_.find(key); found != packed_.end()) return found->second;
  const array bytes = operand(uint8, shape, layout);
  // Views that overlap could otherwise pile up without end.
  if (packed_bytes_ + bytes.nbytes() > 2 * size()) {
    packed_.clear();
    packed_bytes_ = 0;
  }
  std::vector<array> arrays = evaluated(pack(blocks, bytes));
  packed_bytes_ += bytes.nbytes();
  return packed_[key] = std::move(arrays);
}

}  // namespace frit::on_mlx
