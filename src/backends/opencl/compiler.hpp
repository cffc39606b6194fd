#pragma once

#include <string>

#include "backends/opencl/context.hpp"

namespace frit::opencl {

/// The built program of `source`, from its binary in the disk cache if there is one. Any number of threads
/// may call it.
Owned<cl_program> build_program(const Context& context, const std::string& source);

}  // namespace frit::opencl
