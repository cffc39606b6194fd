#pragma once

#include <string>

namespace frit::cpu {

/// The linker's hash of this library, which holds all of the compiler.
std::string build_id();

}  // namespace frit::cpu
