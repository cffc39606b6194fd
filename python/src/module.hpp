#pragma once

#include <optional>

#include "define.hpp"

/// The parts of the extension, one for each source file.
namespace frit::python {

using MaybeDType = std::optional<DType>;
using MaybeDevice = std::optional<Device>;
using MaybeTensor = std::optional<Tensor>;

/// None as the empty handle, which stands for it in C++.
inline Tensor or_empty(const MaybeTensor& tensor) { return tensor.value_or(Tensor()); }

void bind_dtypes(nb::module_& module);
void bind_devices(nb::module_& module);
/// Gives the class, to which other parts add methods.
nb::handle bind_tensor(nb::module_& module);
void bind_dlpack(nb::module_& module, nb::handle tensor_class);
void bind_creation(nb::module_& module);
void bind_elementwise(nb::module_& module);
void bind_manipulation(nb::module_& module);
void bind_indexing(nb::module_& module);
void bind_reductions(nb::module_& module);
void bind_sorting(nb::module_& module);
void bind_products(nb::module_& module);
void bind_quantization(nb::module_& module);
void bind_evaluation(nb::module_& module);
void bind_tuning(nb::module_& module);
void bind_performance(nb::module_& module);
void bind_tracing(nb::module_& module);
void bind_gradients(nb::module_& module);
void bind_training(nb::module_ module);
void bind_distributed(nb::module_ module);
void bind_nn(nb::handle module);
void bind_layers(nb::module_ module);
void bind_losses(nb::handle module);
void bind_random(nb::handle module);
void bind_bert(nb::module_ module);
/// Files, tokenizers, the hub and models: what `FRIT_MODELS` builds.
void bind_models(nb::module_& module);
/// Image files in `module`, and their models in `submodule`.
void bind_vision(nb::module_& module, nb::module_ submodule);

}  // namespace frit::python
