#include "operators.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "arrays.hpp"
#include "frit/detail/message.hpp"
#include "frit/ops/elementwise.hpp"
#include "frit/ops/products.hpp"

namespace frit::python {
namespace {

using detail::fail;

/// In the order of `Py_LT` to `Py_GE`.
constexpr std::array<Binary, 6> comparisons = {less, less_equal, equal, not_equal, greater, greater_equal};

/// The operand that `argument` is beside `tensor`. An array is converted into `storage`.
std::optional<Operand> operand_beside(const Tensor& tensor, Binary function, const Argument& argument,
                                      Tensor& storage) {
  PyObject* object = argument.object.ptr();
  if (PyLong_Check(object) && tensor.dtype().kind() < DTypeKind::floating &&
      std::ranges::find(comparisons, function) != comparisons.end()) {
    // To an integer tensor, an integer of more than 64 bits compares as an infinity does.
    constexpr double infinity = std::numeric_limits<double>::infinity();
    if (argument.object > nb::int_(std::numeric_limits<std::uint64_t>::max())) return infinity;
    if (argument.object < nb::int_(std::numeric_limits<std::int64_t>::min())) return -infinity;
  }
  if (const std::optional<Scalar> number = find_number(argument, tensor.dtype())) return *number;
  if (PyObject_CheckBuffer(object) == 0 || PyBytes_Check(object)) return std::nullopt;
  storage = to_tensor(argument, {}, tensor.device());
  return storage;
}

Tensor matrix_product(const Operand& a, const Operand& b) {
  if (!a.is_tensor() || !b.is_tensor())
    fail(ErrorKind::type, "matmul: cannot multiply a tensor and a number");
  return matmul(a.tensor(), b.tensor());
}

Tensor apply_operator(Binary function, PyObject* a, PyObject* b) {
  return apply_binary(function, {a, "operator", "an operand"}, {b, "operator", "an operand"});
}

PyObject* binary(Binary function, PyObject* a, PyObject* b) {
  return guarded([&] {
    Tensor result = apply_operator(function, a, b);
    return result.defined() ? to_python(std::move(result)) : nb::not_implemented();
  });
}

/// Rebinds `self`. As in NumPy, it keeps its shape, and takes the result in its own dtype if the kinds agree.
PyObject* in_place(Binary function, PyObject* self, PyObject* other) {
  return guarded([&]() -> nb::object {
    const Tensor result = apply_operator(function, self, other);
    if (!result.defined()) return nb::not_implemented();
    Tensor& target = read({self, "operator", "self"}, As<Tensor>{});
    if (result.shape() != target.shape()) {
      fail(ErrorKind::value, "an in-place operator cannot change the shape ", target.shape(), " to ",
           result.shape());
    }
    if (result.dtype().kind() != target.dtype().kind()) {
      fail(ErrorKind::type, "an in-place operator cannot store ", result.dtype(), " in a tensor of ",
           target.dtype());
    }
    target = astype(result, target.dtype());
    return nb::borrow(self);
  });
}

using Form = PyObject* (*)(Binary, PyObject*, PyObject*);

template <Form form, Binary function>
PyObject* binary_slot(PyObject* a, PyObject* b) {
  return form(function, a, b);
}

template <Form form>
PyObject* power_slot(PyObject* a, PyObject* b, PyObject* modulus) {
  return modulus == Py_None ? form(pow, a, b) : Py_NewRef(Py_NotImplemented);
}

template <Tensor (*function)(const Tensor&)>
PyObject* unary_slot(PyObject* self) {
  return guarded([&] { return to_python(function(read({self, "operator", "self"}, As<Tensor>{}))); });
}

PyObject* compare_slot(PyObject* a, PyObject* b, int relation) { return binary(comparisons[relation], a, b); }

template <class Function>
PyType_Slot slot(int id, Function* function) {
  return {id, reinterpret_cast<void*>(function)};
}

template <Binary function>
void add_operator(std::vector<PyType_Slot>& slots, int id, int in_place_id) {
  slots.push_back(slot(id, binary_slot<binary, function>));
  slots.push_back(slot(in_place_id, binary_slot<in_place, function>));
}

}  // namespace

Tensor apply_binary(Binary function, const Argument& a, const Argument& b) {
  const Tensor* left = find_tensor(a.object);
  const Tensor* right = find_tensor(b.object);
  if (left != nullptr && right != nullptr) return function(*left, *right);
  if (left == nullptr && right == nullptr) return {};
  Tensor storage;
  const std::optional<Operand> other = left != nullptr ? operand_beside(*left, function, b, storage)
                                                       : operand_beside(*right, function, a, storage);
  if (!other) return {};
  return left != nullptr ? function(*left, *other) : function(*other, *right);
}

std::vector<PyType_Slot> operator_slots() {
  std::vector<PyType_Slot> slots = {
      slot(Py_nb_negative, unary_slot<negative>),
      slot(Py_nb_positive, unary_slot<positive>),
      slot(Py_nb_absolute, unary_slot<abs>),
      slot(Py_nb_invert, unary_slot<bitwise_invert>),
      slot(Py_nb_power, power_slot<binary>),
      slot(Py_nb_inplace_power, power_slot<in_place>),
      slot(Py_tp_richcompare, compare_slot),
      slot(Py_tp_hash, PyObject_HashNotImplemented),
      slot(Py_mp_subscript, get_item),
      slot(Py_mp_ass_subscript, set_item),
  };
  add_operator<add>(slots, Py_nb_add, Py_nb_inplace_add);
  add_operator<subtract>(slots, Py_nb_subtract, Py_nb_inplace_subtract);
  add_operator<multiply>(slots, Py_nb_multiply, Py_nb_inplace_multiply);
  add_operator<divide>(slots, Py_nb_true_divide, Py_nb_inplace_true_divide);
  add_operator<floor_divide>(slots, Py_nb_floor_divide, Py_nb_inplace_floor_divide);
  add_operator<remainder>(slots, Py_nb_remainder, Py_nb_inplace_remainder);
  add_operator<matrix_product>(slots, Py_nb_matrix_multiply, Py_nb_inplace_matrix_multiply);
  add_operator<bitwise_and>(slots, Py_nb_and, Py_nb_inplace_and);
  add_operator<bitwise_or>(slots, Py_nb_or, Py_nb_inplace_or);
  add_operator<bitwise_xor>(slots, Py_nb_xor, Py_nb_inplace_xor);
  add_operator<bitwise_left_shift>(slots, Py_nb_lshift, Py_nb_inplace_lshift);
  add_operator<bitwise_right_shift>(slots, Py_nb_rshift, Py_nb_inplace_rshift);
  slots.push_back({0, nullptr});
  return slots;
}

}  // namespace frit::python
