#pragma once

#include <cstdint>
#include <optional>

#include "frit/tensor.hpp"

namespace frit {

/// A queue of a GPU's work, as its driver names it: on `cuda`, the bits of a `CUstream`.
using NativeStream = std::uintptr_t;

/// Elements in a GPU's memory, as other libraries address them.
struct DeviceView {
  Device device;
  /// Their place and layout. `data` is an address on the GPU, and a multiple of the element's size.
  HostView elements;
};

/// Whether `device` computes in the host's memory, which it can then borrow and lend without a copy.
bool shares_host_memory(Device device);

/// The stream that all of frit's work on `device` runs in, if other libraries can share its memory.
std::optional<NativeStream> native_stream(Device device);

/// Submits the work for `x` and lends its memory, which must only be read. Later work in the `reader` stream
/// waits for that work; the host does not. Letting go of the view's owner waits for the GPU.
DeviceView device_view(const Tensor& x, std::optional<NativeStream> reader = {});

/// A tensor that reads another library's GPU memory in place. What writes it must be ordered before later
/// work in `native_stream`, and it must not change until frit has let go of the owner, for which frit waits.
Tensor borrow(const DeviceView& view);

}  // namespace frit
