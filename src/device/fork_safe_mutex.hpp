#pragma once

#include <pthread.h>

#include <mutex>

namespace frit::device {

/// The one mutex that belongs to `Tag`. `fork` waits for it, so a child finds what it guards in one piece.
/// No code may hold two of these at once.
template <class Tag>
std::mutex& fork_safe_mutex() {
  static constinit std::mutex mutex;
  static constinit pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once,
               [] { pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); }, [] { mutex.unlock(); }); });
  return mutex;
}

}  // namespace frit::device
