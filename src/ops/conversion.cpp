#include "frit/detail/precise_float.hpp"
#include "graph/quantized.hpp"
#include "ops/support.hpp"

namespace frit {
namespace ops {
namespace {

DType promote(Name name, DType a, DType b) {
  if ((a == uint64 && b.is_signed_int()) || (b == uint64 && a.is_signed_int())) {
    fail(ErrorKind::type, name, ": cannot promote ", a, " and ", b, ": no integer type holds both");
  }
  if (a != b && (a.is_quantized() || b.is_quantized()))
    graph::refuse_quantized(name, a.is_quantized() ? a : b);
  return frit::promote(a, b);
}

/// Whether `number` is of a higher kind than `dtype`, so that it cannot take that type.
bool outranks(const Scalar& number, DType dtype) {
  return number.is_int() ? dtype.is_bool() : number.kind() > dtype.kind();
}

DType promote(DType dtype, const Scalar& number, DeviceDefaults defaults) {
  if (number.is_int()) return defaults.integer;
  if (number.kind() == DTypeKind::floating) return defaults.floating;
  return frit::promote(dtype.is_float() ? dtype : defaults.floating, complex64);
}

graph::Value real_constant(const Scalar& number, bool is_literal, DType dtype, Device device) {
  std::uint64_t bits = 0;
  number.store(&bits, dtype);
  return is_literal ? graph::literal(device, dtype, bits) : graph::scalar(device, dtype, bits);
}

Tensor constant(Name name, const Scalar& number, bool is_literal, DType dtype, Device device) {
  check_can_store(name, device, dtype);
  if (!number.fits(dtype)) fail(ErrorKind::overflow, name, ": ", number, " does not fit ", dtype);
  if (dtype.is_complex()) {
    const double imaginary = number.to<std::complex<double>>().imag();
    return record(graph::elementwise(ScalarOp::complex, dtype,
                                     real_constant(number, is_literal, dtype.real(), device),
                                     real_constant(imaginary, is_literal, dtype.real(), device)));
  }
  if (number.kind() == DTypeKind::complex && !dtype.is_bool()) {
    fail(ErrorKind::type, name, ": cannot convert the complex number ", number, " to ", dtype);
  }
  return Tensor(real_constant(number, is_literal, dtype, device));
}

Tensor cast(Name name, const Tensor& x, DType dtype) {
  const DType from = x.dtype();
  if (from == dtype) return x;
  if (from.is_quantized()) graph::refuse_quantized(name, from);
  check_can_store(name, x.device(), dtype);
  if (dtype.is_complex()) {
    const DType part = dtype.real();
    if (!from.is_complex()) return complex(cast(name, x, part), 0_lit);
    return complex(cast(name, real(x), part), cast(name, imag(x), part));
  }
  if (from.is_complex()) {
    if (dtype.is_bool()) return x != 0_lit;
    fail(ErrorKind::type, name, ": cannot convert ", from, " to ", dtype,
         "; take the real part or the magnitude first");
  }
  return record(graph::elementwise(ScalarOp::cast, dtype, node_of(x)));
}

Tensor same_size_bitcast(const Tensor& x, DType dtype) {
  return x.dtype() == dtype ? x : record(graph::elementwise(ScalarOp::bitcast, dtype, node_of(x)));
}

}  // namespace

DType default_dtype(Device device, const Scalar& number) {
  return outranks(number, bool_) ? promote(bool_, number, device.defaults()) : bool_;
}

Device device_of(Name name, std::initializer_list<const Operand*> operands) {
  for (const Operand* operand : operands) {
    if (operand->is_tensor()) return node_of(operand->tensor())->device;
  }
  fail(ErrorKind::type, name, ": at least one operand must be a tensor");
}

DType common_type(Name name, std::initializer_list<const Operand*> operands) {
  DType dtype = bool_;
  bool has_weak = false, has_strong = false;
  for (const Operand* operand : operands) {
    if (!operand->is_tensor()) continue;
    const graph::Value& value = node_of(operand->tensor());
    (value->weak ? has_weak : has_strong) = true;
    if (value->weak) continue;
    dtype = dtype == value->dtype() || dtype == bool_ ? value->dtype() : promote(name, dtype, value->dtype());
  }
  if (dtype.is_quantized()) graph::refuse_quantized(name, dtype);
  // A number that was passed to a compiled function promotes as it would have, and computes as the host does.
  if (has_weak) {
    const Device device = device_of(name, operands);
    dtype = has_strong ? float_type(dtype, device) : detail::precise_float(device);
  }
  for (const Operand* operand : operands) {
    if (!operand->is_tensor() && outranks(operand->scalar(), dtype)) {
      dtype = promote(dtype, operand->scalar(), device_of(name, operands).defaults());
    }
  }
  return dtype;
}

DType common_type(Name name, const std::vector<Tensor>& tensors) {
  if (tensors.empty()) fail(ErrorKind::value, name, ": there must be at least one tensor");
  DType dtype = bool_;
  for (const Tensor& tensor : tensors) {
    check_same_device(name, tensors[0], tensor);
    dtype = promote(name, dtype, tensor.dtype());
  }
  return dtype;
}

DType unsigned_type(int bytes) {
  return bytes == 1 ? uint8 : bytes == 2 ? uint16 : bytes == 4 ? uint32 : uint64;
}

Tensor convert(Name name, const Operand& operand, DType dtype, Device device) {
  if (!operand.is_tensor()) return constant(name, operand.scalar(), operand.is_literal(), dtype, device);
  const Tensor& x = operand.tensor();
  if (x.device() != device) {
    fail(ErrorKind::value, name, ": the operands are on different devices, ", device, " and ", x.device());
  }
  return cast(name, x, dtype);
}

}  // namespace ops

using namespace ops;

DType result_type(DType dtype, const Scalar& number) {
  return outranks(number, dtype) ? ops::promote(dtype, number, DeviceDefaults{}) : dtype;
}

DType result_type(const Operand& a, const Operand& b) {
  device_of("result_type", {&a, &b});
  return common_type("result_type", {&a, &b});
}

Tensor astype(const Tensor& x, DType dtype) {
  return cast("astype", x.dtype().is_quantized() && x.dtype() != dtype ? dequantize(x) : x, dtype);
}

Tensor bitcast(const Tensor& x, DType dtype) {
  for (const DType side : {x.dtype(), dtype}) {
    check_dtype("bitcast", side.is_int() || side.is_float(), "an integer or real floating type", side);
  }
  check_can_store("bitcast", x.device(), dtype);
  const int from = x.dtype().size_in_bytes();
  const int to = dtype.size_in_bytes();
  if (from == to) return same_size_bitcast(x, dtype);
  if (x.ndim() == 0 || x.shape(-1) * from % to != 0) {
    fail(ErrorKind::value, "bitcast: the last axis of ", x.dtype(), " ", x.shape(),
         " is not a whole number of ", dtype);
  }
  const Shape shape = with_size(x.shape(), x.ndim() - 1, x.shape(-1) * from / to);
  const DType word = unsigned_type(std::max(from, to));
  const int pieces = std::max(from, to) / std::min(from, to);
  const Tensor shifts = astype(iota(x.device(), pieces), word) * Literal{8 * std::min(from, to)};
  const Tensor bits = same_size_bitcast(x, unsigned_type(from));
  const Tensor moved = from > to ? astype(reshape(bits, {x.size(), 1}) >> shifts, unsigned_type(to))
                                 : sum(reshape(bits, {x.size() / pieces, pieces}) << shifts, 1, false, word);
  return same_size_bitcast(reshape(moved, shape), dtype);
}

}  // namespace frit
