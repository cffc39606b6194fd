#include "io/stored_tensor.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "frit/detail/message.hpp"
#include "frit/ops/quantization.hpp"

namespace frit::io {
namespace {

constexpr std::size_t max_shown_items = 8;

template <class Float>
std::string digits_of(Float number) {
  std::array<char, 32> digits{};
  return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr};
}

}  // namespace

std::optional<DType> find_dtype(std::span<const DTypeName> table, std::string_view name) {
  const auto found = std::ranges::find(table, name, &DTypeName::name);
  return found == table.end() ? std::nullopt : std::optional(found->dtype);
}

std::optional<std::string_view> find_name(std::span<const DTypeName> table, DType dtype) {
  const auto found = std::ranges::find(table, dtype == DType::flex32 ? float32 : dtype, &DTypeName::dtype);
  return found == table.end() ? std::nullopt : std::optional(found->name);
}

TensorHeader TensorHeader::of(std::string name, const Tensor& tensor) {
  return {std::move(name), tensor.dtype(), tensor.shape(),
          tensor.dtype().is_quantized() ? frit::quantized_axis(tensor) : 0};
}

TensorHeader TensorHeader::plain() const {
  if (!dtype.is_quantized()) return *this;
  Shape sizes;
  for (int axis = 0; std::cmp_less(axis, shape.size()); ++axis) {
    if (axis != quantized_axis) sizes.push_back(shape[axis]);
  }
  sizes.push_back(quantized_row_bytes(dtype, shape[quantized_axis]).value());
  return {name, uint8, sizes};
}

std::optional<std::int64_t> TensorHeader::byte_count() const {
  if (dtype.is_quantized() && (shape.empty() || !quantized_row_bytes(dtype, shape[quantized_axis])))
    return std::nullopt;
  const TensorHeader elements = plain();
  std::int64_t bytes = elements.dtype.size_in_bytes();
  for (const std::int64_t size : elements.shape) {
    // Empty axes are left out, since the strides of an empty tensor must not overflow either.
    if (size != 0 && __builtin_mul_overflow(bytes, size, &bytes)) return std::nullopt;
  }
  return element_count(elements.shape) == 0 ? 0 : bytes;
}

HostBuffer PendingTensor::take() {
  const Tensor tensor = std::exchange(make, {})();
  HostBuffer host = (tensor.dtype().is_quantized() ? quantized_bytes(tensor) : tensor).to_host();
  if (std::cmp_not_equal(host.bytes().size(), byte_count().value())) {
    detail::fail(ErrorKind::internal, "save: ", name, " was announced as ", dtype, ' ', shape, ", but is ",
                 tensor.dtype(), ' ', tensor.shape());
  }
  return host;
}

void PendingTensor::write_to(AtomicFile& file) { file.write(bytes_of(take())); }

std::string_view bytes_of(const HostBuffer& buffer) {
  return {reinterpret_cast<const char*>(buffer.bytes().data()), buffer.bytes().size()};
}

std::string shortest_text(float number) { return digits_of(number); }
std::string shortest_text(double number) { return digits_of(number); }

std::string list_text(std::size_t count, const std::function<std::string(std::size_t)>& item) {
  std::string text = "[";
  for (std::size_t index = 0; index < std::min(count, max_shown_items); ++index)
    text += detail::text(index == 0 ? "" : ", ", item(index));
  return text + (count > max_shown_items ? detail::text(", ...] (", count, " items)") : "]");
}

void fail_truncated(const std::string& path, std::uint64_t size, std::uint64_t needed) {
  detail::fail(ErrorKind::io, path, ": the file is truncated: it has ", size, " bytes, but needs at least ",
               needed);
}

}  // namespace frit::io
