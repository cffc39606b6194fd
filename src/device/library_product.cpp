#include "device/library_product.hpp"

#include "frit/detail/message.hpp"

namespace frit::device::library_product {

std::string kernel_name(DType dtype) { return detail::text("library_matmul_", dtype); }

std::optional<DType> dtype_of(const kernel::Kernel& kernel) {
  if (!kernel.instructions.empty()) return std::nullopt;
  for (const DType dtype : DType::all()) {
    if (kernel.name == kernel_name(dtype)) return dtype;
  }
  return std::nullopt;
}

}  // namespace frit::device::library_product
