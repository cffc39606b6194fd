#pragma once

#include "define.hpp"

namespace frit::python {

/// The part of `bind_nn` that adds convolution, pooling and resizing.
void bind_convolution(nb::handle module);

}  // namespace frit::python
