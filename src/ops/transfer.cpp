// Moving elements between the host and tensors, and between devices.

#include <cstring>
#include <functional>

#include "device/backend.hpp"
#include "device/exchange.hpp"
#include "device/host_memory.hpp"
#include "frit/device_view.hpp"
#include "graph/quantized.hpp"
#include "ops/support.hpp"
#include "runtime/evaluate.hpp"

namespace frit {

using namespace ops;

namespace {

std::size_t byte_count(DType dtype, const Shape& shape) {
  return static_cast<std::size_t>(element_count(shape)) * dtype.size_in_bytes();
}

Strides checked_strides(Name name, const HostView& view) {
  check_shape(name, view.shape);
  if (view.data == nullptr && element_count(view.shape) != 0) {
    fail(ErrorKind::value, name, ": the data of ", view.shape, " is a null pointer");
  }
  if (view.strides.empty()) return row_major_strides(view.shape);
  if (view.strides.size() != view.shape.size()) {
    fail(ErrorKind::value, name, ": the strides ", view.strides, " do not match the shape ", view.shape);
  }
  return view.strides;
}

template <std::size_t Bytes>
void copy_row(std::byte* to, const std::byte* from, std::int64_t count, std::int64_t step) {
  for (std::int64_t i = 0; i < count; ++i) std::memcpy(to + i * Bytes, from + i * step, Bytes);
}

/// Copies the axes from `axis` on, and returns the end of what it wrote.
std::byte* copy_axes(std::byte* to, const std::byte* from, const HostView& view, const Strides& strides,
                     std::size_t axis) {
  const std::int64_t bytes = view.dtype.size_in_bytes();
  const std::int64_t count = view.shape[axis];
  const std::int64_t step = strides[axis] * bytes;
  if (axis + 1 < view.shape.size()) {
    for (std::int64_t i = 0; i < count; ++i) to = copy_axes(to, from + i * step, view, strides, axis + 1);
    return to;
  }
  switch (step == bytes ? 0 : bytes) {
    case 0: std::memcpy(to, from, count * bytes); break;
    case 1: copy_row<1>(to, from, count, step); break;
    case 2: copy_row<2>(to, from, count, step); break;
    case 4: copy_row<4>(to, from, count, step); break;
    case 8: copy_row<8>(to, from, count, step); break;
    default: copy_row<16>(to, from, count, step);
  }
  return to + count * bytes;
}

HostBuffer copy_of(Name name, const HostView& view) {
  const Strides strides = checked_strides(name, view);
  HostBuffer buffer(view.dtype, view.shape);
  const std::span<std::byte> bytes = buffer.bytes();
  if (bytes.empty()) return buffer;
  if (graph::is_row_major(view.shape, strides)) {
    std::memcpy(bytes.data(), view.data, bytes.size());
  } else {
    copy_axes(bytes.data(), static_cast<const std::byte*>(view.data), view, strides, 0);
  }
  return buffer;
}

HostBuffer download(const Tensor& x) {
  const graph::Value dense = runtime::contiguous(node_of(x));
  const graph::Storage& storage = runtime::read(dense);
  HostBuffer buffer(x.dtype(), x.shape());
  detail::backend_of(x.device())
      .download(*storage.buffer, storage.layout.offset * x.dtype().size_in_bytes(), buffer.bytes());
  return buffer;
}

device::Exchange& exchange_of(Name name, Device device) {
  auto* exchange = dynamic_cast<device::Exchange*>(&detail::backend_of(device));
  if (exchange == nullptr)
    fail(ErrorKind::device, name, ": ", device, " shares no GPU memory with other libraries");
  return *exchange;
}

// `make_buffer` takes the lowest address, the bytes from there and the owner.
template <class MakeBuffer>
Tensor borrow_on(Device place, const HostView& view, const Strides& strides, const MakeBuffer& make_buffer) {
  check_can_store("borrow", place, view.dtype);
  std::int64_t before = 0;
  std::int64_t after = 0;
  for (std::size_t axis = 0; axis < strides.size(); ++axis) {
    (strides[axis] < 0 ? before : after) += std::abs(strides[axis]) * (view.shape[axis] - 1);
  }
  const std::int64_t bytes = view.dtype.size_in_bytes();
  auto memory = make_buffer(static_cast<const std::byte*>(view.data) - before * bytes,
                            (before + after + 1) * bytes, view.owner);
  return Tensor(graph::stored(place, view.dtype, view.shape, {std::move(memory), {strides, before}}));
}

}  // namespace

bool shares_host_memory(Device device) { return detail::backend_of(device).shares_host_memory(); }

void detail::expect_dtype(DType expected, DType actual) {
  if (expected != actual) fail(ErrorKind::type, "unexpected dtype, expected ", expected, ", got ", actual);
}

HostBuffer::HostBuffer(DType dtype, Shape shape) : dtype_(dtype), shape_(std::move(shape)) {
  check_shape("HostBuffer", shape_);
  check_not_quantized("HostBuffer", dtype);
  buffer_ = device::allocate_host(byte_count(dtype_, shape_));
}

std::span<std::byte> HostBuffer::memory() const noexcept {
  if (!buffer_) return {};
  return {static_cast<std::byte*>(buffer_->address()), byte_count(dtype_, shape_)};
}

Tensor::Tensor(HostBuffer buffer, std::optional<Device> device) {
  if (!buffer.buffer_) fail(ErrorKind::value, "Tensor: the HostBuffer has been moved from");
  const Device place = device ? *device : Device();
  check_can_store("asarray", place, buffer.dtype());
  std::shared_ptr<graph::Buffer> memory = buffer.buffer_;
  if (!shares_host_memory(place)) {
    memory = detail::backend_of(place).allocate(buffer.bytes().size());
    detail::backend_of(place).upload(*memory, buffer.bytes());
  }
  value_ = graph::stored(place, buffer.dtype(), buffer.shape(),
                         {std::move(memory), {row_major_strides(buffer.shape())}});
}

Tensor asarray(const HostView& view, std::optional<Device> device) {
  return Tensor(copy_of("asarray", view), device);
}

Tensor borrow(const HostView& view, std::optional<Device> device) {
  const Device place = device ? *device : Device();
  const Strides strides = checked_strides("borrow", view);
  if (!shares_host_memory(place) || element_count(view.shape) == 0) return asarray(view, place);
  return borrow_on(place, view, strides, device::borrow_host);
}

std::optional<NativeStream> native_stream(Device device) {
  auto* exchange = dynamic_cast<device::Exchange*>(&detail::backend_of(device));
  return exchange != nullptr ? std::optional(exchange->stream()) : std::nullopt;
}

DeviceView device_view(const Tensor& x, std::optional<NativeStream> reader) {
  device::Exchange& exchange = exchange_of("device_view", x.device());
  const graph::Storage& storage = runtime::read(node_of(x));
  storage.buffer->mark_exported();
  if (reader) exchange.order_before(*reader);
  // The pool must not hand the memory out again while another library's stream still reads it.
  std::shared_ptr<const void> owner(storage.buffer.get(), [&exchange, kept = storage.buffer](const void*) {
    exchange.wait_for_everyone();
  });
  const auto* start = static_cast<const std::byte*>(storage.buffer->address());
  return {x.device(),
          {start + storage.layout.offset * x.dtype().size_in_bytes(), x.dtype(), x.shape(),
           storage.layout.strides, std::move(owner)}};
}

Tensor borrow(const DeviceView& view) {
  device::Exchange& exchange = exchange_of("borrow", view.device);
  const HostView& elements = view.elements;
  const Strides strides = checked_strides("borrow", elements);
  if (element_count(elements.shape) == 0) return asarray(elements, view.device);
  if (reinterpret_cast<std::uintptr_t>(elements.data) % elements.dtype.real().size_in_bytes() != 0) {
    fail(ErrorKind::value, "borrow: a GPU cannot read ", elements.dtype, " elements that are not aligned");
  }
  return borrow_on(view.device, elements, strides, std::bind_front(&device::Exchange::borrow, &exchange));
}

HostView ops::read_on_host(const Tensor& x) {
  if (!shares_host_memory(x.device())) {
    const auto copy = std::make_shared<HostBuffer>(download(x));
    return {copy->bytes().data(), x.dtype(), x.shape(), row_major_strides(x.shape()), copy};
  }
  const graph::Storage& storage = runtime::read(node_of(x));
  detail::backend_of(x.device()).synchronize();
  const auto* start = static_cast<const std::byte*>(storage.buffer->address());
  return {start + storage.layout.offset * x.dtype().size_in_bytes(), x.dtype(), x.shape(),
          storage.layout.strides, storage.buffer};
}

HostView Tensor::host_view() const {
  HostView view = read_on_host(*this);
  if (shares_host_memory(device())) detail::node_of(*this)->storage.buffer->mark_exported();
  return view;
}

HostBuffer Tensor::to_host() const {
  return shares_host_memory(device()) ? copy_of("to_host", read_on_host(*this)) : download(*this);
}

Scalar Tensor::item() const {
  if (size() != 1) fail(ErrorKind::value, "item: expected one element, got the shape ", shape());
  return Scalar::load(read_on_host(*this).data, dtype());
}

Tensor Tensor::to(Device target) const {
  if (target == device()) return *this;
  if (dtype().is_quantized()) {
    check_can_compute("to", target, dtype());
    return Tensor(
        graph::Quantized::of(detail::node_of(*this)).wrap(node_of(quantized_bytes(*this).to(target))));
  }
  check_can_store("to", target, dtype());
  Tensor moved;
  if (shares_host_memory(device()) && shares_host_memory(target)) {
    const graph::Storage& storage = runtime::read(detail::node_of(*this));
    detail::backend_of(device()).synchronize();
    moved = Tensor(graph::stored(target, dtype(), shape(), storage));
  } else {
    moved = Tensor(to_host(), target);
  }
  graph::announce_copy(detail::node_of(*this), node_of(moved));
  return moved;
}

Tensor contiguous(const Tensor& x) { return Tensor(runtime::contiguous(node_of(x))); }

}  // namespace frit
