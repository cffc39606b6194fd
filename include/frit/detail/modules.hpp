#pragma once

#include <string_view>

namespace frit::detail {

/// The address of `symbol` in `libfrit_NAME.so`, which lies beside the core library and is loaded for good.
/// It throws an `Error` with the reason alone, to which the caller adds what needed the module.
void* module_symbol(std::string_view name, const char* symbol);

}  // namespace frit::detail
