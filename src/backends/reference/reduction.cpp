// The primitives that work along axes: reduce, scan and sort.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "backends/reference/primitives.hpp"

namespace frit::reference {
namespace {

/// Elements combined in order. Sums and products of floats are kept in extended precision.
class Total {
 public:
  Total(ScalarOp op, const Array& x, std::int64_t first)
      : op_(op),
        x_(x),
        is_extended_(x.dtype.is_float() && (op == ScalarOp::add || op == ScalarOp::multiply)),
        exact_(x.get(first)),
        // A sum starts from +0, so that negative zeros alone give +0.
        extended_(op == ScalarOp::add ? 0.0L + exact_.to<double>() : exact_.to<double>()) {}

  void include(std::int64_t i) {
    if (is_extended_) {
      extended_ = op_ == ScalarOp::add ? extended_ + x_.number(i) : extended_ * x_.number(i);
    } else {
      exact_ = combine(op_, x_.dtype, exact_, x_.get(i));
    }
  }

  Scalar value() const { return is_extended_ ? Scalar(extended_) : exact_; }

 private:
  ScalarOp op_;
  const Array& x_;
  bool is_extended_;
  Scalar exact_;
  long double extended_;
};

bool sorts_before(const Array& x, std::int64_t i, std::int64_t j) {
  if (!x.dtype.is_float()) return combine(ScalarOp::less, x.dtype, x.get(i), x.get(j)).to<bool>();
  const double a = x.number(i);
  const double b = x.number(j);
  return a < b || (std::isnan(b) && !std::isnan(a));
}

}  // namespace

Array reduce(const Operation& operation, const Array& x) {
  Shape kept = x.shape;
  Shape combined = x.shape;
  for (std::size_t axis = 0; axis < x.shape.size(); ++axis) {
    ((operation.attributes[0] >> axis & 1) != 0 ? kept : combined)[axis] = 1;
  }
  const Strides strides = row_major_strides(x.shape);
  Array result(operation.dtype, operation.shape);
  for_each_place(kept, {strides}, [&](std::int64_t i, std::int64_t first) {
    Total total(operation.op, x, first);
    for_each_place(combined, {strides, first}, [&](std::int64_t j, std::int64_t place) {
      if (j != 0) total.include(place);
    });
    result.set(i, total.value());
  });
  return result;
}

Array scan(const Operation& operation, const Array& x) {
  Array result(operation.dtype, operation.shape);
  const Split split(x.shape, operation.attributes[0]);
  for (std::int64_t i = 0; i < split.outer && split.size > 0; ++i) {
    for (std::int64_t k = 0; k < split.inner; ++k) {
      Total total(operation.op, x, split.place(i, 0, k));
      for (std::int64_t j = 0; j < split.size; ++j) {
        if (j != 0) total.include(split.place(i, j, k));
        result.set(split.place(i, j, k), total.value());
      }
    }
  }
  return result;
}

Array sort(const Operation& operation, const Array& x) {
  const bool descending = operation.attributes[0] != 0;
  const bool places = operation.attributes[1] != 0;
  const std::int64_t length = x.shape.back();
  Array result(operation.dtype, operation.shape);
  std::vector<std::int64_t> order(length);
  for (std::int64_t row = 0; row < x.size(); row += length) {
    std::iota(order.begin(), order.end(), row);
    std::stable_sort(order.begin(), order.end(), [&](std::int64_t i, std::int64_t j) {
      return descending ? sorts_before(x, j, i) : sorts_before(x, i, j);
    });
    for (std::int64_t i = 0; i < length; ++i) {
      if (places) {
        result.set(row + i, order[i] - row);
      } else {
        result.copy(row + i, x, order[i]);
      }
    }
  }
  return result;
}

}  // namespace frit::reference
