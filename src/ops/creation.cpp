#include <cmath>

#include "frit/detail/precise_float.hpp"
#include "ops/support.hpp"

namespace frit {

using namespace ops;

namespace {

Device or_default(std::optional<Device> device) { return device ? *device : Device(); }

Tensor filled(Name name, const Shape& shape, const Operand& value, std::optional<DType> dtype,
              Device device) {
  return broadcast_to(name, convert(name, value, dtype.value_or(device.defaults().floating), device), shape);
}

__extension__ using WideInteger = __int128;

WideInteger wide_integer(const Scalar& number) {
  if (number.kind() == DTypeKind::unsigned_integer) return number.to<std::uint64_t>();
  return number.to<std::int64_t>();
}

[[noreturn]] void fail_count(const Scalar& start, const Scalar& stop, const Scalar& step) {
  fail(ErrorKind::value, "arange: cannot count from ", start, " to ", stop, " in steps of ", step);
}

Tensor integer_range(const Scalar& start, const Scalar& stop, const Scalar& step, DType dtype,
                     Device device) {
  const WideInteger first = wide_integer(start);
  const WideInteger stride = wide_integer(step);
  const WideInteger count =
      std::max<WideInteger>(0, (wide_integer(stop) - first + stride + (stride > 0 ? -1 : 1)) / stride);
  if (count > std::numeric_limits<std::int64_t>::max()) fail_count(start, stop, step);
  check_shape("arange", {static_cast<std::int64_t>(count)});
  const WideInteger last = first + (count - 1) * stride;
  const Scalar end =
      last < 0 ? Scalar(static_cast<std::int64_t>(last)) : Scalar(static_cast<std::uint64_t>(last));
  for (const Scalar& value : {start, end}) {
    if (count > 0 && !value.fits(dtype))
      fail(ErrorKind::overflow, "arange: ", value, " does not fit ", dtype);
  }
  // The arithmetic wraps, which also gives the bits of u64 values beyond i64.
  Tensor values = iota(device, static_cast<std::int64_t>(count));
  if (stride != 1) values *= step.to<std::int64_t>();
  if (first != 0) values += start.to<std::int64_t>();
  return astype(start.fits(int64) && end.fits(int64) ? values : astype(values, uint64), dtype);
}

/// For each element of a matrix, how many diagonals it lies above the main one.
Tensor diagonal_numbers(Device device, std::int64_t rows, std::int64_t columns) {
  return iota(device, columns) - reshape(iota(device, rows), {rows, 1});
}

Tensor triangle(Name name, const Tensor& x, std::int64_t k, bool lower) {
  if (x.ndim() < 2) fail(ErrorKind::value, name, ": expected at least two axes, got ", x.shape());
  const Tensor diagonal = diagonal_numbers(x.device(), x.shape(-2), x.shape(-1));
  return where(lower ? diagonal <= k : diagonal >= k, x, Literal{false});
}

}  // namespace

void detail::expect_element_count(const Shape& shape, std::size_t count) {
  check_shape("asarray", shape);
  if (static_cast<std::size_t>(element_count(shape)) != count) {
    fail(ErrorKind::value, "asarray: cannot lay out ", count, " values as ", shape);
  }
}

void detail::expect_row_length(std::size_t expected, std::size_t actual) {
  if (expected != actual)
    fail(ErrorKind::value, "asarray: rows of ", expected, " and ", actual, " values differ in length");
}

Tensor asarray(const Operand& value, std::optional<DType> dtype, std::optional<Device> device) {
  if (!value.is_tensor()) {
    const Device place = or_default(device);
    return convert("asarray", value, dtype ? *dtype : default_dtype(place, value.scalar()), place);
  }
  const Tensor& x = value.tensor();
  const Device place = device.value_or(x.device());
  const DType type = dtype.value_or(x.dtype());
  // Convert on whichever device holds both types.
  return x.device().support(type).store ? astype(x, type).to(place) : astype(x.to(place), type);
}

Tensor full(const Shape& shape, const Scalar& value, std::optional<DType> dtype,
            std::optional<Device> device) {
  const Device place = or_default(device);
  return filled("full", shape, value, dtype ? *dtype : default_dtype(place, value), place);
}

Tensor zeros(const Shape& shape, std::optional<DType> dtype, std::optional<Device> device) {
  return filled("zeros", shape, 0_lit, dtype, or_default(device));
}

Tensor ones(const Shape& shape, std::optional<DType> dtype, std::optional<Device> device) {
  return filled("ones", shape, 1_lit, dtype, or_default(device));
}

Tensor empty(const Shape& shape, std::optional<DType> dtype, std::optional<Device> device) {
  return filled("empty", shape, 0_lit, dtype, or_default(device));
}

Tensor full_like(const Tensor& x, const Scalar& value, std::optional<DType> dtype,
                 std::optional<Device> device) {
  return filled("full_like", x.shape(), value, dtype.value_or(x.dtype()), device.value_or(x.device()));
}

Tensor zeros_like(const Tensor& x, std::optional<DType> dtype, std::optional<Device> device) {
  return zeros(x.shape(), dtype.value_or(x.dtype()), device.value_or(x.device()));
}

Tensor ones_like(const Tensor& x, std::optional<DType> dtype, std::optional<Device> device) {
  return ones(x.shape(), dtype.value_or(x.dtype()), device.value_or(x.device()));
}

Tensor empty_like(const Tensor& x, std::optional<DType> dtype, std::optional<Device> device) {
  return zeros_like(x, dtype, device);
}

Tensor arange(const Scalar& stop, std::optional<DType> dtype, std::optional<Device> device) {
  return arange(0, stop, 1, dtype, device);
}

Tensor arange(const Scalar& start, const Scalar& stop, const Scalar& step, std::optional<DType> dtype,
              std::optional<Device> device) {
  const Device place = or_default(device);
  const DTypeKind kind = std::max({start.kind(), stop.kind(), step.kind()});
  if (kind == DTypeKind::complex || !step.to<bool>()) fail_count(start, stop, step);
  if (kind != DTypeKind::floating)
    return integer_range(start, stop, step, dtype.value_or(place.defaults().integer), place);
  const double count = std::ceil((stop.to<double>() - start.to<double>()) / step.to<double>());
  if (!(count < 0x1p62)) fail_count(start, stop, step);
  const auto size = static_cast<std::int64_t>(std::max(count, 0.0));
  check_shape("arange", {size});
  return astype(astype(iota(place, size), detail::precise_float(place)) * step + start,
                dtype.value_or(place.defaults().floating));
}

Tensor linspace(const Scalar& start, const Scalar& stop, std::int64_t count, const LinspaceOptions& options) {
  check_shape("linspace", {count});
  const Device device = or_default(options.device);
  const bool is_complex = std::max(start.kind(), stop.kind()) == DTypeKind::complex;
  const Tensor position = iota(device, count);
  const auto intervals = static_cast<double>(std::max<std::int64_t>(count - (options.endpoint ? 1 : 0), 1));
  const auto spread = [&](double from, double to) {
    // The width of the whole range may overflow where that of its halves does not.
    const double scale = std::isinf(to - from) ? 2 : 1;
    const double step = (to / scale - from / scale) / intervals;
    const Tensor values = (astype(position, detail::precise_float(device)) * step + from / scale) * scale;
    return where(position == 0_lit, from,
                 options.endpoint ? where(position == count - 1, to, values) : values);
  };
  const auto from = start.to<std::complex<double>>();
  const auto to = stop.to<std::complex<double>>();
  const Tensor reals = spread(from.real(), to.real());
  const DType floating = device.defaults().floating;
  return convert("linspace", is_complex ? complex(reals, spread(from.imag(), to.imag())) : reals,
                 options.dtype.value_or(is_complex ? promote(floating, complex64) : floating), device);
}

Tensor eye(std::int64_t rows, const EyeOptions& options) {
  const std::int64_t columns = options.columns.value_or(rows);
  check_shape("eye", {rows, columns});
  const Device device = or_default(options.device);
  return astype(diagonal_numbers(device, rows, columns) == options.k,
                options.dtype.value_or(device.defaults().floating));
}

std::vector<Tensor> meshgrid(const std::vector<Tensor>& vectors, std::string_view indexing) {
  if (indexing != "xy" && indexing != "ij")
    fail(ErrorKind::value, "meshgrid: indexing is 'xy' or 'ij', not '", indexing, "'");
  const int rank = static_cast<int>(vectors.size());
  std::vector<Tensor> lines;
  for (int i = 0; i < rank; ++i) {
    if (vectors[i].ndim() != 1)
      fail(ErrorKind::value, "meshgrid: expected vectors, got ", vectors[i].shape());
    lines.push_back(along_axis(vectors[i], indexing == "xy" && rank > 1 && i < 2 ? 1 - i : i, rank));
  }
  return broadcast_arrays(lines);
}

Tensor tril(const Tensor& x, std::int64_t k) { return triangle("tril", x, k, true); }
Tensor triu(const Tensor& x, std::int64_t k) { return triangle("triu", x, k, false); }

Tensor one_hot(const Tensor& indices, std::int64_t classes, std::optional<DType> dtype) {
  check_shape("one_hot", {classes});
  const Device device = indices.device();
  const Tensor matches =
      expand_dims(checked_indices("one_hot", indices, classes), -1) == iota(device, classes);
  return astype(matches, dtype.value_or(device.defaults().floating));
}

}  // namespace frit
