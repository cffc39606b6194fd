#include "backends/webgpu/abort_guard.hpp"

#include <csetjmp>
#include <csignal>
#include <mutex>

namespace frit::webgpu {
namespace {

// With this model, reading it in a handler allocates nothing.
[[gnu::tls_model("initial-exec")]] thread_local sigjmp_buf* way_out = nullptr;

struct sigaction earlier;

void on_abort(int signal, siginfo_t* info, void* context) {
  if (way_out != nullptr) siglongjmp(*way_out, 1);
  if ((earlier.sa_flags & SA_SIGINFO) != 0) return earlier.sa_sigaction(signal, info, context);
  if (earlier.sa_handler == SIG_IGN) return;
  if (earlier.sa_handler != SIG_DFL) return earlier.sa_handler(signal);
  sigaction(signal, &earlier, nullptr);
  static_cast<void>(raise(signal));
}

void install_handler() {
  struct sigaction action{};
  action.sa_sigaction = on_abort;
  action.sa_flags = SA_SIGINFO | SA_NODEFER;  // Then the jump need not restore the signal mask.
  sigaction(SIGABRT, &action, &earlier);
}

}  // namespace

bool survives(const std::function<void()>& call) {
  static std::once_flag installed;
  std::call_once(installed, install_handler);
  sigjmp_buf here;
  if (sigsetjmp(here, 0) != 0) {
    way_out = nullptr;
    return false;
  }
  way_out = &here;
  call();
  way_out = nullptr;
  return true;
}

}  // namespace frit::webgpu
