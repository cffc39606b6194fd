#pragma once

#include <functional>

#include "frit/detail/kernel_recorder.hpp"
#include "frit/detail/message.hpp"
#include "lower/custom/script.hpp"

namespace frit::kernels::recorder {

using lower::custom::Action;
using lower::custom::Memory;

/// The script that a thread is writing, while this lives.
class Draft {
 public:
  Draft();
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft();

  /// The thread's newest. It throws if there is none.
  static Draft& current();

  Handle add(Action action);
  Handle add_memory(Memory memory);
  /// The action that `handle` names, which must be this kernel's and in scope.
  int find(Handle handle) const;
  /// The same as an operand: a variable is read.
  int use(Handle handle);
  /// Records `body` in a scope, which covers the actions from `first` on.
  void in_scope(int first, const std::function<void()>& body);

  Action& operator[](int action) { return script.actions[action]; }
  int size() const { return static_cast<int>(script.actions.size()); }

  template <class... Parts>
  [[noreturn]] void fail(ErrorKind kind, const Parts&... parts) const {
    detail::fail(kind, script.name, ": ", parts...);
  }

  lower::custom::Script script;

 private:
  Draft* outer_;
  std::uint64_t number_;
  std::vector<bool> is_visible_;  // For each action.
};

}  // namespace frit::kernels::recorder
