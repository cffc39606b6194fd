#pragma once

#include <functional>

namespace frit::webgpu {

/// Runs `call`, and says whether it returned rather than abort the process.
///
/// When a submission or a wait finds the device lost, wgpu-native has no way to say so but to panic, which
/// aborts. By then its core has returned and released its locks. So SIGABRT on a thread that is in `call`
/// ends the call alone, and any other goes to the handler that the process had. `call` must own nothing.
bool survives(const std::function<void()>& call);

}  // namespace frit::webgpu
