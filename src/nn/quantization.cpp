#include "frit/nn/quantization.hpp"

#include <map>

#include "frit/ops/quantization.hpp"

namespace frit::detail {
namespace {

bool is_weight_matrix(const WeightSlot& slot) {
  const std::string_view name = std::string_view(slot.path).substr(slot.path.rfind('.') + 1);
  const DType dtype = slot.tensor->dtype();
  return (name == "weight" || name.ends_with("_weight")) && slot.tensor->ndim() == 2 &&
         (dtype.is_float() || dtype.is_quantized());
}

}  // namespace

void quantize_slots(const std::vector<WeightSlot>& slots, std::optional<DType> scheme,
                    const std::function<bool(const std::string&)>& include) {
  if (scheme && !scheme->is_quantized())
    fail(ErrorKind::type, "quantize_weights: expected a quantized dtype as the scheme, got ", *scheme);
  // Tied weights stay tied. Every original is alive until its own turn, so no address stands for two.
  std::map<std::pair<const void*, int>, Tensor> done;
  for (const WeightSlot& slot : slots) {
    if (!slot.axis || !is_weight_matrix(slot)) continue;
    Tensor& weight = *slot.tensor;
    const DType dtype = scheme ? *scheme : weight.device().defaults().quantized;
    if (!quantized_row_bytes(dtype, weight.shape(*slot.axis)) || (include && !include(slot.path))) continue;
    Tensor& quantized = done[{detail::node_of(weight).get(), *slot.axis}];
    try {
      if (!quantized.defined()) quantized = quantize(weight, dtype, *slot.axis);
    } catch (const Error& error) {
      fail(error.kind(), "quantize_weights: ", slot.path, ": ", error.what());
    }
    weight = quantized;
  }
}

}  // namespace frit::detail
