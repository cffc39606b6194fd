#include "transform/kernels/draft.hpp"

#include <algorithm>
#include <atomic>
#include <utility>

namespace frit::kernels::recorder {
namespace {

thread_local Draft* innermost = nullptr;
std::atomic<std::uint64_t> drafts_made;

}  // namespace

Draft::Draft() : outer_(std::exchange(innermost, this)), number_(++drafts_made) {}
Draft::~Draft() { innermost = outer_; }

Draft& Draft::current() {
  if (innermost == nullptr)
    detail::fail(ErrorKind::value, "a kernel's values exist only inside the function that launch calls");
  return *innermost;
}

Handle Draft::add(Action action) {
  const Handle handle{number_, size(), action.kind == Action::Kind::variable};
  script.actions.push_back(std::move(action));
  is_visible_.push_back(true);
  return handle;
}

Handle Draft::add_memory(Memory memory) {
  const Handle handle = add({Action::Kind::memory, memory.dtype, 1, {}, std::ssize(script.memories)});
  script.memories.push_back(std::move(memory));
  return handle;
}

int Draft::find(Handle handle) const {
  if (handle.recording != number_) fail(ErrorKind::value, "a value of another launch is used in this one");
  if (!is_visible_[handle.action]) {
    fail(ErrorKind::value,
         "a value is used outside the loop or branch that made it; declare a Variable before it, and assign "
         "to that");
  }
  return handle.action;
}

int Draft::use(Handle handle) {
  const int action = find(handle);
  if (!handle.is_variable) return action;
  return add({Action::Kind::read, (*this)[action].dtype, (*this)[action].lanes, {action}}).action;
}

void Draft::in_scope(int first, const std::function<void()>& body) {
  if (body) body();
  std::fill(is_visible_.begin() + first, is_visible_.end(), false);
}

}  // namespace frit::kernels::recorder
