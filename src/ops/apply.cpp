#include "ops/support.hpp"

namespace frit::ops {
namespace {

/// The device and shape that the operands of one elementwise operation share.
class Frame {
 public:
  Frame(Name name, std::initializer_list<const Operand*> operands)
      : name_(name), device_(device_of(name, operands)) {
    for (const Operand* operand : operands) {
      if (!operand->is_tensor()) continue;
      const Shape& shape = node_of(operand->tensor())->shape();
      if (shape_->empty()) {
        shape_ = &shape;
      } else if (!shape.empty() && shape != *shape_) {
        broadcast_ = broadcast_shapes(name, *shape_, shape);
        shape_ = &broadcast_;
      }
    }
  }
  Frame(const Frame&) = delete;

  Device device() const noexcept { return device_; }

  /// `operand` as an input of `dtype`. A new node, if one is needed, is held by `made`.
  const graph::Value& fit(const Operand& operand, DType dtype, Tensor& made) const {
    if (operand.is_tensor()) {
      const graph::Value& value = node_of(operand.tensor());
      if (value->dtype() == dtype && value->device == device_ && fills(value)) return value;
    }
    made = convert(name_, operand, dtype, device_);
    if (!fills(node_of(made))) made = Tensor(graph::broadcast(node_of(made), *shape_));
    return node_of(made);
  }

 private:
  bool fills(const graph::Value& value) const noexcept {
    return value->shape().empty() || value->shape() == *shape_;
  }

  Name name_;
  Device device_;
  Shape broadcast_;
  const Shape* shape_ = &broadcast_;
};

DType result_dtype(ScalarOp op, DType dtype) {
  if (op >= ScalarOp::equal && op <= ScalarOp::less_equal) return bool_;
  if (op == ScalarOp::real || op == ScalarOp::imag) return dtype.real();
  return op == ScalarOp::complex ? promote(dtype, complex64) : dtype;
}

}  // namespace

Tensor apply(Name name, ScalarOp op, DType dtype, const Tensor& x) {
  const graph::Value& value = node_of(x);
  if (value->dtype() != dtype) return apply(name, op, dtype, convert(name, x, dtype, x.device()));
  check_can_compute(name, value->device, dtype);
  return record(graph::elementwise(op, result_dtype(op, dtype), value));
}

Tensor apply(Name name, ScalarOp op, DType dtype, const Operand& a, const Operand& b) {
  const Frame frame(name, {&a, &b});
  check_can_compute(name, frame.device(), dtype);
  std::array<Tensor, 2> made;
  return record(graph::elementwise(op, result_dtype(op, dtype), frame.fit(a, dtype, made[0]),
                                   frame.fit(b, dtype, made[1])));
}

Tensor apply(Name name, ScalarOp op, DType dtype, const Operand& a, const Operand& b, const Operand& c) {
  const Frame frame(name, {&a, &b, &c});
  check_can_compute(name, frame.device(), dtype);
  std::array<Tensor, 3> made;
  return record(graph::elementwise(op, dtype, frame.fit(a, op == ScalarOp::where ? bool_ : dtype, made[0]),
                                   frame.fit(b, dtype, made[1]), frame.fit(c, dtype, made[2])));
}

}  // namespace frit::ops
