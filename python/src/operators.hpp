#pragma once

#include <vector>

#include "convert.hpp"

/// Python's operators and subscripts on tensors. They are type slots, which Python calls without a look-up.
namespace frit::python {

using Binary = Tensor (*)(const Operand&, const Operand&);

/// `function(a, b)`, where one operand is a tensor, and the other a tensor, a number or an array. An empty
/// handle if they are anything else.
Tensor apply_binary(Binary function, const Argument& a, const Argument& b);

/// The slots for arithmetic, comparisons and subscripts, with the entry that ends them.
std::vector<PyType_Slot> operator_slots();

/// `self[key]` and `self[key] = value`.
PyObject* get_item(PyObject* self, PyObject* key);
int set_item(PyObject* self, PyObject* key, PyObject* value);

}  // namespace frit::python
