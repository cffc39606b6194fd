#pragma once

#include "frit/kernel/value.hpp"

namespace frit::kernels {

/// Elements that may be written: what they held when they were named, and the target of an assignment.
template <KernelElement T, int Lanes = 1>
class Place : public Value<T, Lanes> {
  using Base = Value<T, Lanes>;

 public:
  /// For frit's own use.
  explicit Place(recorder::Handle handle) : Base(handle) {}
  Place(const Place&) = default;

  /// Stores `value` there.
  template <std::convertible_to<Base> New>
  void operator=(const New& value) && {
    recorder::store(recorder::handle_of(*this), recorder::handle_of(Base(value)));
  }
  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): it owns nothing.
  void operator=(const Place& value) && {
    recorder::store(recorder::handle_of(*this), recorder::handle_of(value));
  }
};

/// An index along one axis: a host integer, or a value of any integer type. Negative ones are out of range.
class Position {
 public:
  template <IntElement T>
  Position(T index) : handle_(recorder::handle_of(Int(index))) {}
  template <IntElement T>
  Position(const Value<T>& index) : handle_(recorder::handle_of(cast<std::int64_t>(index))) {}

 private:
  template <class Holder>
  friend recorder::Handle recorder::handle_of(const Holder& holder);

  recorder::Handle handle_;
};

/// Elements in memory, as a kernel sees them. `Access` is `Value` if they are only read, else `Place`.
template <KernelElement T, template <class, int> class Access>
class Array {
 public:
  /// The number of axes, which is known while the kernel is recorded.
  int ndim() const { return recorder::rank(handle_); }
  /// The size of one axis. A negative axis counts from the last.
  Int shape(int axis) const { return Int(recorder::extent(handle_, axis)); }
  /// The number of elements.
  Int size() const {
    Int count = 1;
    for (int axis = 0; axis < ndim(); ++axis) count *= shape(axis);
    return count;
  }

  /// The element at an index for each axis.
  template <std::convertible_to<Position>... Indices>
  Access<T, 1> operator()(const Indices&... indices) const {
    const std::array<recorder::Handle, sizeof...(Indices)> handles = {
        recorder::handle_of(Position(indices))...};
    return Access<T, 1>(recorder::load(handle_, handles, 1));
  }
  /// The element at a position in row-major order, whatever the shape and the layout.
  Access<T, 1> operator[](const Position& position) const {
    return Access<T, 1>(recorder::load_flat(handle_, recorder::handle_of(position)));
  }

  /// For frit's own use.
  explicit Array(recorder::Handle handle) : handle_(handle) {}

 private:
  template <class Holder>
  friend recorder::Handle recorder::handle_of(const Holder& holder);

  recorder::Handle handle_;
};

/// A kernel's parameter for a tensor that it reads.
template <KernelElement T>
struct Input : Array<T, Value> {
  using Array<T, Value>::Array;
};

/// A kernel's parameter for a tensor that it makes, and may read too.
template <KernelElement T>
struct Output : Array<T, Place> {
  using Array<T, Place>::Array;
};

/// An array that the threads of a workgroup share. Its elements are unspecified until they are written.
template <KernelElement T>
struct Shared : Array<T, Place> {
  explicit Shared(const Shape& shape) : Array<T, Place>(recorder::allocate(dtype_of<T>, shape, true)) {}
};

/// A small array that each thread has to itself. It starts as zeros.
template <KernelElement T>
struct Local : Array<T, Place> {
  explicit Local(const Shape& shape) : Array<T, Place>(recorder::allocate(dtype_of<T>, shape, false)) {}
};

/// `Lanes` neighbours along the last axis, from `array(indices...)` on, to read or to assign to.
template <int Lanes, class T, template <class, int> class Access, std::convertible_to<Position>... Indices>
Access<T, Lanes> vector_at(const Array<T, Access>& array, const Indices&... indices) {
  const std::array<recorder::Handle, sizeof...(Indices)> handles = {
      recorder::handle_of(Position(indices))...};
  return Access<T, Lanes>(recorder::load(recorder::handle_of(array), handles, Lanes));
}

/// An element that has atomic operations. Floats have none, since their sums would differ from run to run.
template <class T>
concept AtomicElement = IntElement<T> && sizeof(T) == 4;

/// Each changes an element of an `Output` or a `Shared`, whatever other threads do to it meanwhile, and gives
/// what it held before: `atomic_add(counts(bin), 1)`.
template <AtomicElement T>
Value<T> atomic_add(const Place<T>& place, const std::type_identity_t<Value<T>>& value) {
  return Value<T>(recorder::atomic("add", recorder::handle_of(place), recorder::handle_of(value)));
}
template <AtomicElement T>
Value<T> atomic_min(const Place<T>& place, const std::type_identity_t<Value<T>>& value) {
  return Value<T>(recorder::atomic("minimum", recorder::handle_of(place), recorder::handle_of(value)));
}
template <AtomicElement T>
Value<T> atomic_max(const Place<T>& place, const std::type_identity_t<Value<T>>& value) {
  return Value<T>(recorder::atomic("maximum", recorder::handle_of(place), recorder::handle_of(value)));
}
template <AtomicElement T>
Value<T> atomic_and(const Place<T>& place, const std::type_identity_t<Value<T>>& value) {
  return Value<T>(recorder::atomic("bitwise_and", recorder::handle_of(place), recorder::handle_of(value)));
}
template <AtomicElement T>
Value<T> atomic_or(const Place<T>& place, const std::type_identity_t<Value<T>>& value) {
  return Value<T>(recorder::atomic("bitwise_or", recorder::handle_of(place), recorder::handle_of(value)));
}
template <AtomicElement T>
Value<T> atomic_xor(const Place<T>& place, const std::type_identity_t<Value<T>>& value) {
  return Value<T>(recorder::atomic("bitwise_xor", recorder::handle_of(place), recorder::handle_of(value)));
}
template <AtomicElement T>
Value<T> atomic_exchange(const Place<T>& place, const std::type_identity_t<Value<T>>& value) {
  return Value<T>(recorder::atomic("exchange", recorder::handle_of(place), recorder::handle_of(value)));
}

}  // namespace frit::kernels
