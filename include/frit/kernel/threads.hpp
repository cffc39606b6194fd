#pragma once

#include <functional>

#include "frit/kernel/value.hpp"

namespace frit::kernels {

// Control.

/// Runs `body(counter)` from `begin` up to `end`. It takes no turn if `step` is below 1.
void loop(const Int& begin, const Int& end, const Int& step, const std::function<void(Int)>& body);
inline void loop(const Int& begin, const Int& end, const std::function<void(Int)>& body) {
  loop(begin, end, 1, body);
}
inline void loop(const Int& end, const std::function<void(Int)>& body) { loop(0, end, 1, body); }

/// Runs `then()` in the threads for which `condition` holds, and `otherwise()` in the others.
void when(const Bool& condition, const std::function<void()>& then,
          const std::function<void()>& otherwise = {});

// Where a thread is.

/// Which thread of its workgroup this is.
Int thread_index();
/// The launch's `threads`, which is known while the kernel is recorded.
int workgroup_size();
/// Where this workgroup is along an axis of the launch's `workgroups`.
Int workgroup_index(int axis = 0);
/// The size of that axis.
Int workgroup_count(int axis = 0);
/// Which thread of the whole launch this is, with its workgroups in row-major order.
Int global_index();

// What threads do together. Every thread of the workgroup must reach each of these.

/// Waits for the workgroup's other threads, and then sees what they wrote before it.
void barrier();

/// `x` combined over the workgroup. Each thread gets the same result, and each device adds in the same order.
template <NumberElement T>
Value<T> workgroup_sum(const Value<T>& x) {
  return Value<T>(recorder::workgroup_reduce("add", recorder::handle_of(x)));
}
template <KernelElement T>
Value<T> workgroup_max(const Value<T>& x) {
  return Value<T>(recorder::workgroup_reduce("maximum", recorder::handle_of(x)));
}
template <KernelElement T>
Value<T> workgroup_min(const Value<T>& x) {
  return Value<T>(recorder::workgroup_reduce("minimum", recorder::handle_of(x)));
}

/// A subgroup is a run of this many threads, on every device. A kernel that uses subgroups needs a multiple
/// of it for its `threads`.
inline constexpr int subgroup_size = 32;

/// `x` combined over this thread's subgroup.
template <NumberElement T>
Value<T> subgroup_sum(const Value<T>& x) {
  return Value<T>(recorder::subgroup_reduce("add", recorder::handle_of(x)));
}
template <KernelElement T>
Value<T> subgroup_max(const Value<T>& x) {
  return Value<T>(recorder::subgroup_reduce("maximum", recorder::handle_of(x)));
}
template <KernelElement T>
Value<T> subgroup_min(const Value<T>& x) {
  return Value<T>(recorder::subgroup_reduce("minimum", recorder::handle_of(x)));
}

/// `x` in the thread at `place`, modulo `subgroup_size`, in this one's subgroup.
template <class T, int Lanes>
Value<T, Lanes> subgroup_read(const Value<T, Lanes>& x, const Int& place) {
  return Value<T, Lanes>(recorder::subgroup_read(recorder::handle_of(x), recorder::handle_of(place)));
}

/// `x` in the thread whose index differs from this one's by xor `mask`, which is below `subgroup_size`.
template <class T, int Lanes>
Value<T, Lanes> subgroup_xor(const Value<T, Lanes>& x, int mask) {
  return Value<T, Lanes>(recorder::subgroup_xor(recorder::handle_of(x), mask));
}

}  // namespace frit::kernels
