#include <mlx/transforms.h>

#include "backends/mlx/arrays.hpp"
#include "backends/mlx/buffer.hpp"
#include "backends/mlx/turn.hpp"
#include "frit/detail/message.hpp"
#include "frit/eval.hpp"
#include "frit/mlx.hpp"
#include "graph/build.hpp"

namespace frit {

using on_mlx::array;
using on_mlx::ArrayBuffer;

array to_mlx(const Tensor& x) {
  const Device device("mlx");
  if (x.dtype().is_quantized()) graph::refuse_quantized("to_mlx", x.dtype());
  if (!device.support(x.dtype()).store) detail::fail(ErrorKind::type, "to_mlx: mlx cannot store ", x.dtype());
  const Tensor moved = x.to(device);
  eval(moved);
  const graph::Storage& storage = detail::node_of(moved)->storage;
  if (const auto message = storage.fault ? storage.fault->message() : std::nullopt)
    detail::fail(ErrorKind::index, *message);
  storage.buffer->mark_exported();
  return static_cast<const ArrayBuffer&>(*storage.buffer).view(x.dtype(), x.shape(), storage.layout);
}

Tensor from_mlx(const array& source) {
  const Device device("mlx");
  const DType dtype = on_mlx::frit_dtype(source.dtype());
  if (!device.support(dtype).store) detail::fail(ErrorKind::type, "from_mlx: mlx cannot store ", dtype);
  constexpr std::size_t most_axes = 32;
  if (source.ndim() > most_axes)
    detail::fail(ErrorKind::value, "from_mlx: ", source.ndim(), " axes are more than ", most_axes);
  {
    const auto turn = on_mlx::take_turn();
    on_mlx::mx::eval(source);
  }
  Shape shape;
  Strides strides;
  for (const int size : source.shape()) shape.push_back(size);
  for (const std::int64_t stride : source.strides()) strides.push_back(stride);
  auto buffer = std::make_shared<ArrayBuffer>(source);
  buffer->mark_exported();
  return Tensor(graph::stored(device, dtype, shape, {std::move(buffer), {strides}}));
}

}  // namespace frit
