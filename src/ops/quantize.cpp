// `quantize`, which reads a tensor where it lies on the host, a few blocks at a time.

#include <atomic>
#include <bit>
#include <cstring>
#include <vector>

#include "device/thread_pool.hpp"
#include "dtype/sizes.hpp"
#include "frit/settings.hpp"
#include "ops/support.hpp"
#include "quant/encode.hpp"

namespace frit {

using namespace ops;
using quant::Range;

namespace {

constexpr std::int64_t elements_per_task = 1 << 15;

using Piece = std::array<float, quant::largest_block>;

const std::vector<float>& f16_values() {
  static const auto* const values = [] {
    auto* all = new std::vector<float>(1 << 16);
    for (std::size_t bits = 0; bits < all->size(); ++bits) (*all)[bits] = detail::widen_float(bits, float16);
    return all;
  }();
  return *values;
}

/// The runs of a tensor along one axis, in the row-major order of the others.
class Rows {
 public:
  Rows(const Tensor& x, int axis)
      : view_(read_on_host(x)),
        length_(x.shape(axis)),
        step_(view_.strides[axis] * x.dtype().size_in_bytes()),
        halves_(x.dtype() == float16 ? f16_values().data() : nullptr) {
    view_.shape[axis] = 1;
  }

  std::int64_t count() const { return element_count(view_.shape); }

  /// Calls `visit(row)` for each, on the pool.
  template <class Visit>
  void for_each(const Visit& visit) const {
    const std::int64_t rows = count(), share = elements_per_task / length_ + 1;
    device::parallel_for(ceil_divide(rows, share), thread_count(), [&](std::int64_t task, int) {
      for (std::int64_t row = task * share; row < std::min(rows, (task + 1) * share); ++row) visit(row);
    });
  }

  /// Calls `visit(first, values)` for consecutive parts of a row. Zeros follow the last, to fill a `Piece`.
  template <class Visit>
  void for_each_piece(std::int64_t row, const Visit& visit) const {
    const std::byte* start = address(row);
    Piece piece;
    for (std::int64_t first = 0; first < length_; first += std::ssize(piece)) {
      const std::span values(piece.data(), std::min(length_ - first, std::int64_t{quant::largest_block}));
      read(start + first * step_, values);
      std::fill(piece.begin() + std::ssize(values), piece.end(), 0.0F);
      visit(first, values);
    }
  }

 private:
  const std::byte* address(std::int64_t row) const {
    std::int64_t offset = 0;
    for (std::size_t axis = view_.shape.size(); axis-- > 0; row /= view_.shape[axis])
      offset += row % view_.shape[axis] * view_.strides[axis];
    return static_cast<const std::byte*>(view_.data) + offset * view_.dtype.size_in_bytes();
  }

  void read(const std::byte* from, std::span<float> values) const {
    const auto read_as = [&](auto element, const auto& widen) {
      for (std::int64_t i = 0; i < std::ssize(values); ++i) {
        std::memcpy(&element, from + i * step_, sizeof element);
        values[i] = widen(element);
      }
    };
    if (view_.dtype == float32) return read_as(0.0F, [](float value) { return value; });
    if (view_.dtype == float16) return read_as(std::uint16_t{}, [&](auto bits) { return halves_[bits]; });
    if (view_.dtype == bfloat16)
      return read_as(std::uint16_t{}, [](std::uint32_t bits) { return std::bit_cast<float>(bits << 16); });
    for (std::int64_t i = 0; i < std::ssize(values); ++i)
      values[i] = Scalar::load(from + i * step_, view_.dtype).to<float>();
  }

  HostView view_;
  std::int64_t length_, step_;
  const float* halves_;
};

/// For each row, the range that its one scale covers. None for a scheme with a scale in each block.
std::vector<Range> row_ranges(const Rows& rows, Granularity granularity) {
  if (granularity == Granularity::block) return {};
  std::vector<Range> ranges(rows.count());
  rows.for_each([&](std::int64_t row) {
    rows.for_each_piece(
        row, [&](std::int64_t, std::span<float> values) { ranges[row].include(Range::of(values)); });
  });
  if (granularity == Granularity::tensor) {
    Range all;
    for (const Range& range : ranges) all.include(range);
    std::ranges::fill(ranges, all);
  }
  return ranges;
}

void encode(const Tensor& x, int axis, DType scheme, HostBuffer& bytes) {
  const quant::Format& format = quant::format_of(scheme);
  const quant::Encoder encoder(format);
  const Rows rows(x, axis);
  const std::vector<Range> ranges = row_ranges(rows, scheme_of(scheme).granularity);
  const std::int64_t row_bytes = bytes.shape().back();
  std::atomic<bool> finite = true;
  std::atomic<float> too_large = 0;
  rows.for_each([&](std::int64_t row) {
    std::byte* const to = bytes.bytes().data() + row * row_bytes;
    std::memset(to, 0, row_bytes);
    rows.for_each_piece(row, [&](std::int64_t first, std::span<float> values) {
      for (std::int64_t i = 0, place = first / format.block; i < std::ssize(values);
           i += format.block, ++place) {
        const auto used = std::min<std::int64_t>(format.block, std::ssize(values) - i);
        const Range range = ranges.empty() ? Range::of(values.subspan(i, used)) : ranges[row];
        if (!range.finite) {
          finite = false;
        } else if (!encoder.encode(&values[i], range, to, place)) {
          too_large = range.extreme();
        }
      }
    });
  });
  if (!finite)
    fail(ErrorKind::value, "quantize: ", x.dtype(), ' ', x.shape(), " has values that are not finite in f32");
  if (too_large != 0) {
    fail(ErrorKind::value, "quantize: values as large as ", too_large.load(), " overflow the ",
         format.scaling == quant::Scaling::single ? float32 : float16, " scales of ", scheme);
  }
}

}  // namespace

Tensor quantize(const Tensor& x, std::optional<DType> scheme, int axis) {
  constexpr Name name = "quantize";
  const DType dtype = scheme ? *scheme : x.device().defaults().quantized;
  check_dtype(name, dtype.is_quantized(), "a quantized dtype as the scheme", dtype);
  check_dtype(name, x.dtype().is_float() || x.dtype().is_quantized(), "a real floating type", x.dtype());
  check_can_compute(name, x.device(), dtype);
  if (x.ndim() == 0)
    fail(ErrorKind::value, name, ": a tensor of shape [] has no axis for blocks to run along");
  const int along = check_axis(name, axis, x.ndim());
  if (x.dtype() == dtype && quantized_axis(x) == along) return x;
  if (node_of(x)->traced != 0) {
    fail(ErrorKind::value, name, ": cannot read a traced tensor of shape ", x.shape(),
         "; quantize it outside compile, vmap, scan and recompute");
  }
  const std::int64_t length = x.shape(along);
  const std::optional<std::int64_t> row_bytes = quantized_row_bytes(dtype, length);
  if (!row_bytes) {
    fail(ErrorKind::value, name, ": axis ", along, " of ", x.shape(), " does not fill blocks of ", dtype,
         ", which have ", quant::format_of(dtype).block,
         " elements; schemes such as q8_block32 take any length");
  }
  Shape shape = x.shape();
  shape.erase(shape.begin() + along);
  shape.push_back(*row_bytes);
  HostBuffer bytes(uint8, shape);
  if (x.size() == 0) {
    std::ranges::fill(bytes.bytes(), std::byte{});
  } else {
    encode(x.dtype().is_quantized() ? dequantize(x) : x, along, dtype, bytes);
  }
  return moveaxis(from_quantized_bytes(Tensor(std::move(bytes), x.device()), dtype, length), -1, along);
}

}  // namespace frit
