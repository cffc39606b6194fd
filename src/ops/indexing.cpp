// NumPy's indexing: a strided window first, and then one gather or scatter for all the index tensors.

#include <algorithm>

#include "ops/support.hpp"

namespace frit {

using namespace ops;

namespace {

constexpr Name name = "index";

struct Range {
  std::int64_t start;
  std::int64_t count;
  std::int64_t step;
};

Range resolve(const Slice& slice, std::int64_t size) {
  const std::int64_t step = slice.step;
  if (step == 0) fail(ErrorKind::value, "slice: the step must not be 0");
  const std::int64_t low = step > 0 ? 0 : -1;
  const std::int64_t high = low + size;
  const auto place = [&](std::optional<std::int64_t> given, std::int64_t otherwise) {
    return given ? std::clamp(*given < 0 ? *given + size : *given, low, high) : otherwise;
  };
  const std::int64_t start = place(slice.start, step > 0 ? low : high);
  const std::int64_t distance = place(slice.stop, step > 0 ? high : low) - start;
  if (distance == 0 || (distance > 0) != (step > 0)) return {0, 0, 1};
  const std::int64_t count = (distance + (step > 0 ? -1 : 1)) / step + 1;
  return {start, count, count == 1 ? 1 : step};
}

const Tensor* mask_in(const Index& index) {
  const Tensor* tensor = std::get_if<Tensor>(&index.choice());
  return tensor != nullptr && tensor->dtype().is_bool() ? tensor : nullptr;
}

/// How many axes of the tensor `index` selects along.
int axes_named(const Index& index) {
  if (const Tensor* mask = mask_in(index)) return mask->ndim();
  return std::holds_alternative<Ellipsis>(index.choice()) || std::holds_alternative<NewAxis>(index.choice())
             ? 0
             : 1;
}

void check_mask(const Tensor& x, const Tensor& mask, int first_axis) {
  // The Array API lets an empty axis of the mask stand for an axis of any size.
  const auto matches = [](std::int64_t own, std::int64_t size) { return own == size || own == 0; };
  if (first_axis + mask.ndim() > x.ndim() ||
      !std::equal(mask.shape().begin(), mask.shape().end(), x.shape().begin() + first_axis, matches)) {
    fail(ErrorKind::index, name, ": the mask ", mask.shape(), " does not match ", x.shape(), " from axis ",
         first_axis, " on");
  }
}

/// `value` in the dtype of `x`, without the leading axes of size 1 that it has beyond `rank`.
Tensor assigned_value(const Tensor& x, const Operand& value, std::size_t rank) {
  Tensor result = convert(name, value, x.dtype(), x.device());
  while (result.shape().size() > rank && result.shape(0) == 1) result = squeeze(result, 0);
  return result;
}

/// A list of indices, resolved against one tensor.
class Subscript {
 public:
  Subscript(const Tensor& x, std::span<const Index> indices) : x_(x) {
    int named = 0;
    int ellipses = 0;
    for (const Index& index : indices) {
      named += axes_named(index);
      ellipses += std::holds_alternative<Ellipsis>(index.choice()) ? 1 : 0;
    }
    if (ellipses > 1) fail(ErrorKind::index, name, ": there may be only one ellipsis");
    if (named > x.ndim()) fail(ErrorKind::index, name, ": ", named, " indices are too many for ", x.shape());
    for (const Index& index : indices) add(index.choice(), x.ndim() - named);
    while (axis() < x.ndim()) add_slice({});
    if (picked_.empty()) return;
    // The axes of the index tensors take the place of the first of them, or the front if they are apart.
    if (runs_ > 1) place_ = 0;
    for (int view_axis = 0; view_axis < static_cast<int>(view_.size()); ++view_axis) {
      if (std::find(picked_.begin(), picked_.end(), view_axis) == picked_.end()) order_.push_back(view_axis);
    }
    for (std::size_t i = 0; i < picked_.size(); ++i) order_.insert(order_.begin() + place_ + i, picked_[i]);
  }

  Tensor get() const { return picked_.empty() ? view() : take_unchecked(merged(), positions_, place_); }

  Tensor set(const Operand& value) const {
    if (picked_.empty()) return with_view(broadcast_to(name, assigned_value(x_, value, view_.size()), view_));
    const Tensor table = merged();
    const Tensor values = assigned_value(x_, value, table.ndim() - 1 + positions_.ndim());
    Shape permuted;
    Shape inverse = order_;
    for (std::size_t i = 0; i < order_.size(); ++i) {
      permuted.push_back(view_[order_[i]]);
      inverse[order_[i]] = static_cast<std::int64_t>(i);
    }
    return with_view(
        permute(reshape(put_unchecked(name, table, positions_, values, place_), permuted), inverse));
  }

 private:
  /// The next axis of the tensor that has no index yet.
  int axis() const { return static_cast<int>(window_.size()); }

  void add_range(const Range& range) {
    starts_.push_back(range.start);
    steps_.push_back(range.step);
    window_.push_back(range.count);
  }

  void add_slice(const Slice& slice) {
    add_range(resolve(slice, x_.shape(axis())));
    view_.push_back(window_.back());
  }

  void add_integer(std::int64_t position) {
    const std::int64_t size = x_.shape(axis());
    if (position < -size || position >= size) {
      fail(ErrorKind::index, name, ": ", position, " is out of range for axis ", axis(), " of ", x_.shape());
    }
    add_range({position < 0 ? position + size : position, 1, 1});
  }

  /// A mask picks from its axes as if they were one.
  void add_tensor(const Tensor& index) {
    check_same_device(name, x_, index);
    const bool is_mask = index.dtype().is_bool();
    if (is_mask) check_mask(x_, index, axis());
    if (!is_mask && !index.dtype().is_int()) {
      fail(ErrorKind::index, name, ": a tensor of indices holds integers or bools, not ", index.dtype());
    }
    const std::int64_t size = is_mask ? index.size() : x_.shape(axis());
    const Tensor positions = is_mask ? flat_nonzero(index) : checked_indices(name, index, size);
    for (const std::int64_t count : is_mask ? index.shape() : Shape{size}) add_range({0, count, 1});
    if (positions_.defined()) broadcast_shapes(name, positions_.shape(), positions.shape());
    positions_ = positions_.defined() ? positions_ * size + positions : positions;
    picked_.push_back(static_cast<std::int64_t>(view_.size()));
    view_.push_back(size);
  }

  void add(const Index::Choice& choice, int unnamed_axes) {
    // Beside index tensors, an integer counts as one of them.
    const bool picks = std::holds_alternative<std::int64_t>(choice) || std::holds_alternative<Tensor>(choice);
    if (picks && !in_run_ && ++runs_ == 1) place_ = static_cast<int>(view_.size());
    in_run_ = picks;
    if (const auto* position = std::get_if<std::int64_t>(&choice)) {
      add_integer(*position);
    } else if (const auto* slice = std::get_if<Slice>(&choice)) {
      add_slice(*slice);
    } else if (const auto* tensor = std::get_if<Tensor>(&choice)) {
      add_tensor(*tensor);
    } else if (std::holds_alternative<NewAxis>(choice)) {
      view_.push_back(1);
    } else {
      for (int i = 0; i < unnamed_axes; ++i) add_slice({});
    }
  }

  Tensor view() const { return reshape(record(graph::slice(node_of(x_), starts_, steps_, window_)), view_); }

  /// The view with all its picked axes as one, at `place_`.
  Tensor merged() const {
    const Tensor permuted = permute(view(), order_);
    Shape shape = permuted.shape();
    for (std::size_t i = 1; i < picked_.size(); ++i) {
      shape[place_] *= shape[place_ + 1];
      shape.erase(shape.begin() + place_ + 1);
    }
    return reshape(permuted, shape);
  }

  /// The tensor with `values` in place of its view.
  Tensor with_view(const Tensor& values) const {
    if (values.size() == 0) return x_;
    Tensor patch = reshape(values, window_);
    Shape starts = starts_;
    Shape steps = steps_;
    for (int i = 0; i < x_.ndim(); ++i) {
      if (steps[i] > 0) continue;
      patch = flip(patch, i);
      starts[i] += (window_[i] - 1) * steps[i];
      steps[i] = -steps[i];
    }
    return window_ == x_.shape() ? patch : record(graph::update(node_of(x_), node_of(patch), starts, steps));
  }

  const Tensor& x_;
  Shape starts_, steps_, window_;  ///< For each axis of the tensor.
  Shape view_;                     ///< The window without integers' axes, and with new ones.
  Shape picked_;                   ///< The axes of the view that index tensors pick from.
  Tensor positions_;               ///< What they pick, counted through those axes in row-major order.
  Shape order_;                    ///< The axes of the view, with the picked ones together from `place_` on.
  int place_ = 0;
  int runs_ = 0;  ///< Of neighbouring indices that pick.
  bool in_run_ = false;
};

}  // namespace

Tensor slice(const Tensor& x, int axis, const Slice& range) {
  const int along = check_axis("slice", axis, x.ndim());
  const Range resolved = resolve(range, x.shape(along));
  return narrow(x, along, resolved.start, resolved.count, resolved.step);
}

Tensor Tensor::get(std::span<const Index> indices) const { return Subscript(*this, indices).get(); }

void Tensor::set(std::span<const Index> indices, const Operand& value) & {
  const Tensor* mask = indices.size() == 1 ? mask_in(indices[0]) : nullptr;
  if (mask != nullptr && mask->size() != 0) {
    check_same_device(name, *this, *mask);
    check_mask(*this, *mask, 0);
    const std::span<const std::int64_t> row(shape().begin() + mask->ndim(), shape().end());
    // When every selected row gets the same values, the mask need not be read.
    if (const Tensor values = assigned_value(*this, value, row.size()); values.shape().size() <= row.size()) {
      Shape padded = mask->shape();
      padded.resize(ndim(), 1);
      *this = where(reshape(*mask, padded), broadcast_to(name, values, row), *this);
      return;
    }
  }
  *this = Subscript(*this, indices).set(value);
}

}  // namespace frit
