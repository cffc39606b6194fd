#pragma once

#include "kernel/elements.hpp"

namespace frit::lower {

DType sort_key_type(DType dtype);

/// An unsigned key whose order is the one in which `sort` puts an element of `dtype`, from the element as it
/// is stored. Only the element's own bytes of the key are ever set.
kernel::Value sort_key(kernel::Value stored, DType dtype, bool descending, const kernel::Features& features);

}  // namespace frit::lower
