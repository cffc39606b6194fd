#pragma once

#include <optional>

#include "convert.hpp"

/// Tensors from Python's own containers and from other libraries' arrays.
namespace frit::python {

/// `asarray`, for a tensor, a number, nested sequences, or an object with a buffer, DLPack or `__array__`.
Tensor to_tensor(const Argument& argument, std::optional<DType> dtype, std::optional<Device> device,
                 std::optional<bool> copy = {});

/// The memory of an object with `__dlpack__`.
HostView view_dlpack(const Argument& argument);
/// Another library's array, if it lies on a CUDA GPU.
std::optional<Tensor> import_from_gpu(const Argument& argument, bool copy);

}  // namespace frit::python
