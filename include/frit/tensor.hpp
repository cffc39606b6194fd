#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "frit/detail/value.hpp"
#include "frit/device.hpp"
#include "frit/error.hpp"
#include "frit/host_buffer.hpp"
#include "frit/scalar.hpp"
#include "frit/shape.hpp"

namespace frit {

class Index;
class Operand;
class Selection;
class Tensor;

namespace detail {
/// The node of the graph that `x` holds. Throws for an empty handle.
inline const graph::Value& node_of(const Tensor& x);
}  // namespace detail

/// An immutable array on a device. Copies are cheap. Operations are recorded, and run when a value is read.
class Tensor {
 public:
  /// An empty handle. It stands for "none" where a tensor is optional, and any other use of it throws.
  Tensor() = default;
  /// Takes over `buffer`, with no copy on a device that computes in host memory.
  explicit Tensor(HostBuffer buffer, std::optional<Device> device = {});
  /// For frit's own use.
  explicit Tensor(graph::Value value) noexcept : value_(std::move(value)) {}
  Tensor(const Tensor&) = default;
  Tensor(Tensor&&) noexcept = default;
  // Only a named handle can be rebound, so that `x[0][1] = y` does not compile and do nothing.
  Tensor& operator=(const Tensor&) & = default;
  Tensor& operator=(Tensor&&) & noexcept = default;

  /// False for an empty handle.
  bool defined() const noexcept { return static_cast<bool>(value_); }

  /// The type of its elements, where it lives, and the size of each axis.
  DType dtype() const;
  Device device() const;
  const Shape& shape() const;
  /// The size of one axis. A negative axis counts from the last.
  std::int64_t shape(int axis) const;
  /// The number of axes.
  int ndim() const;
  /// The number of elements.
  std::int64_t size() const;

  /// The transpose of a matrix.
  Tensor T() const;
  /// The last two axes swapped.
  Tensor mT() const;
  /// The same values on `device`.
  Tensor to(Device device) const;

  /// The only element.
  Scalar item() const;
  /// The only element. Throws unless its dtype is that of `E`.
  template <Element E>
  E item() const {
    detail::expect_dtype(dtype_of<E>, dtype());
    return item().to<E>();
  }
  /// The elements in row-major order. Throws unless their dtype is that of `E`.
  template <Element E>
  std::vector<E> to_vector() const {
    detail::expect_dtype(dtype_of<E>, dtype());
    const HostBuffer host = to_host();
    const std::span<const E> elements = host.as<E>();
    return std::vector<E>(elements.begin(), elements.end());
  }
  /// A copy of the elements in row-major order.
  HostBuffer to_host() const;
  /// The elements where they lie, in any layout, or a copy if the device's memory is not the host's. frit
  /// never overwrites memory that it has shown this way.
  HostView host_view() const;

  /// NumPy's indexing: `x[0]`, `x[mask]`, `x[{Slice{1, 3}, ellipsis, newaxis}]`.
  Tensor operator[](const Index& index) const&;
  Tensor operator[](std::initializer_list<Index> indices) const&;
  /// The same, and the result can be assigned to: `x[0] = 1` is `x.set({0}, 1)`.
  Selection operator[](const Index& index) &;
  Selection operator[](std::initializer_list<Index> indices) &;
  /// The part that `indices` select.
  Tensor get(std::span<const Index> indices) const;
  /// Rebinds this handle to a tensor whose selected part is `value`, broadcast and converted to this dtype.
  /// Unlike `x[mask] = 0`, `x.set({mask}, 0)` does not read the mask.
  void set(std::span<const Index> indices, const Operand& value) &;
  void set(std::initializer_list<Index> indices, const Operand& value) &;

 private:
  friend class State;
  friend const graph::Value& detail::node_of(const Tensor& x);

  [[noreturn]] static void fail_empty();

  mutable graph::Value value_;  // For `State` alone.
};

inline const graph::Value& detail::node_of(const Tensor& x) {
  if (!x.value_) Tensor::fail_empty();
  return x.value_;
}

/// A host number that is compiled into kernels, as in `x * Literal{0.5}`. It suits a formula's fixed
/// constants. A plain number is an argument of the kernel, so that a new value compiles nothing.
struct Literal {
  Scalar number;
};

/// A parameter that takes a tensor or a host number. It refers to the tensor, so it must not outlive the
/// call.
class Operand {
 public:
  Operand(const Tensor& tensor) noexcept : tensor_(&tensor) {}
  Operand(const Scalar& scalar) noexcept : scalar_(scalar) {}
  Operand(const Literal& literal) noexcept : scalar_(literal.number), is_literal_(true) {}
  template <class T>
    requires std::is_arithmetic_v<T> || ComplexElement<T>
  Operand(T number) noexcept : scalar_(number) {}

  /// What it holds. `tensor` needs `is_tensor`, and `scalar` its opposite.
  bool is_tensor() const noexcept { return tensor_ != nullptr; }
  bool is_literal() const noexcept { return is_literal_; }
  const Tensor& tensor() const noexcept { return *tensor_; }
  const Scalar& scalar() const noexcept { return scalar_; }

 private:
  const Tensor* tensor_ = nullptr;
  Scalar scalar_;
  bool is_literal_ = false;
};

/// Python's `start:stop:step`: `Slice{}`, `Slice{1, 3}`, `Slice{.stop = 3}`, `Slice{.step = -1}`.
struct Slice {
  std::optional<std::int64_t> start = {};
  std::optional<std::int64_t> stop = {};
  std::int64_t step = 1;
};

/// As an index, all the axes that no other index names.
inline constexpr struct Ellipsis {
} ellipsis;

/// As an index, a new axis of size 1.
inline constexpr struct NewAxis {
} newaxis;

/// What selects along an axis: an integer, a slice, `ellipsis`, `newaxis`, or a tensor of integers or bools.
class Index {
 public:
  using Choice = std::variant<std::int64_t, Slice, Ellipsis, NewAxis, Tensor>;

  template <IntElement T>
  Index(T position) noexcept : choice_(static_cast<std::int64_t>(position)) {}
  Index(const Slice& slice) noexcept : choice_(slice) {}
  Index(Ellipsis tag) noexcept : choice_(tag) {}
  Index(NewAxis tag) noexcept : choice_(tag) {}
  Index(Tensor tensor) noexcept : choice_(std::move(tensor)) {}

  /// What it holds.
  const Choice& choice() const noexcept { return choice_; }

 private:
  Choice choice_;
};

/// What indexing a mutable tensor gives: the selected part. Assigning to it at once updates that tensor.
class Selection : public Tensor {
 public:
  Selection(const Selection&) = default;

  void operator=(const Operand& value) &&;
  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): `whole_` is not owned.
  void operator=(const Selection& value) && { std::move(*this) = Operand(value); }
  /// Updates the selected part with arithmetic.
  void operator+=(const Operand& value) &&;
  void operator-=(const Operand& value) &&;
  void operator*=(const Operand& value) &&;
  void operator/=(const Operand& value) &&;
  /// Once it has a name it is a tensor like any other, and this rebinds it alone.
  Selection& operator=(const Tensor& value) &;
  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment)
  Selection& operator=(const Selection& value) & { return *this = static_cast<const Tensor&>(value); }

 private:
  friend class Tensor;
  Selection(Tensor& whole, std::span<const Index> indices);

  Tensor* whole_;
  std::vector<Index> indices_;
};

/// The axes that an operation works on: one, a list, or by default all. Negative ones count from the last.
class Axes {
 public:
  Axes() = default;
  Axes(int axis) : all_(false), list_{axis} {}
  Axes(std::initializer_list<int> axes) : all_(false), list_(axes) {}
  Axes(std::span<const int> axes) : all_(false), list_(axes) {}
  Axes(const std::vector<int>& axes) : all_(false), list_(axes) {}
  /// A flag in the place of the axes is a mistake.
  template <std::same_as<bool> Bool>
  Axes(Bool) = delete;

  /// Whether it stands for all axes, and otherwise those that it names.
  bool all() const noexcept { return all_; }
  std::span<const int> list() const noexcept { return {list_.data(), list_.size()}; }

 private:
  bool all_ = true;
  detail::SmallVector<int, 4> list_;
};

/// The elements as NumPy's `str` lays them out, with the middle of a large tensor left out.
std::string to_string(const Tensor& x);
/// The same as `Tensor([1., 2.], dtype=f32)`, with the device unless it is the default.
std::string repr(const Tensor& x);
std::ostream& operator<<(std::ostream& stream, const Tensor& x);

}  // namespace frit
