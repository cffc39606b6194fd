#include "frit/ops/quantization.hpp"

#include <algorithm>
#include <array>

#include "frit/detail/message.hpp"
#include "frit/nn/quantization.hpp"
#include "module.hpp"

namespace frit::python {
namespace {

constexpr std::array<std::string_view, 3> granularities = {"tensor", "channel", "block"};

nb::handle scheme_record;

DType dtype_for(int bits, std::string_view granularity, int block_size, bool affine) {
  const auto* found = std::ranges::find(granularities, granularity);
  if (found == granularities.end()) {
    detail::fail(ErrorKind::value,
                 "quantized_dtype: the granularity is 'tensor', 'channel' or 'block', not '", granularity,
                 "'");
  }
  return quantized_dtype({bits, static_cast<Granularity>(found - granularities.begin()), block_size, affine});
}

nb::object describe(DType dtype) {
  const QuantizationScheme scheme = scheme_of(dtype);
  const std::string granularity(granularities[static_cast<std::size_t>(scheme.granularity)]);
  return scheme_record(scheme.bits, to_python(granularity), scheme.block_size, scheme.affine);
}

std::vector<Tensor> quantize_slots(const std::vector<std::string_view>& paths, std::vector<Tensor> tensors,
                                   const std::vector<std::optional<int>>& axes, std::optional<DType> scheme,
                                   const Argument& include) {
  std::vector<detail::WeightSlot> slots;
  slots.reserve(paths.size());
  for (std::size_t i = 0; i < paths.size(); ++i)
    slots.push_back({std::string(paths[i]), &tensors.at(i), axes.at(i)});
  without_gil(detail::quantize_slots, slots, scheme, [&](const std::string& path) {
    const nb::gil_scoped_acquire acquired;
    return include.object.is_none() || static_cast<bool>(nb::bool_(include.object(to_python(path))));
  });
  return tensors;
}

}  // namespace

void bind_quantization(nb::module_& module) {
  scheme_record = define_record(module, "QuantizationScheme",
                                "bits: int, granularity: str, block_size: int, affine: bool",
                                "How values become integers; see `quantized_dtype`.");
  define(module, "quantized_dtype(bits=8, *, granularity='block', block_size=32, affine=False)",
         "The dtype of a scheme, whose scales are for each 'tensor', 'channel' or 'block'.", dtype_for);
  define(module, "scheme_of(dtype, /)", "The scheme of a quantized dtype.", describe);
  define(module, "quantize(x, /, scheme=None, axis=-1)",
         "A finite float tensor in blocks along an axis. The default scheme is the device's.",
         [](const Tensor& x, std::optional<DType> scheme, int axis) {
           return without_gil([&](const Tensor& own) { return quantize(own, scheme, axis); }, x);
         });
  define(module, "_quantize_slots(paths, tensors, axes, scheme, include, /)", "", quantize_slots);
  define(module, "quantized_row_bytes(scheme, length)",
         "The bytes that a run of `length` elements takes, or None if they do not fill its blocks.",
         [](DType scheme, std::int64_t length) {
           const std::optional<std::int64_t> bytes = quantized_row_bytes(scheme, length);
           return bytes ? to_python(*bytes) : nb::none();
         });
  define(module, "dequantize(x, /, dtype='f32')", "The values that a quantized tensor stands for.",
         dequantize);
  define(module, "quantized_axis(x, /)", "The axis along which the blocks of a quantized tensor run.",
         quantized_axis);
  define(module, "quantized_bytes(x, /)",
         "The blocks of a quantized tensor as uint8: its other axes, then the bytes of each run of blocks.",
         quantized_bytes);
  define(module, "from_quantized_bytes(bytes, scheme, length)",
         "The quantized tensor whose last axis has `length` elements, in these blocks.",
         from_quantized_bytes);
}

}  // namespace frit::python
