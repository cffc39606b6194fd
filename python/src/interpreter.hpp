#pragma once

#include <nanobind/nanobind.h>

#include <exception>
#include <memory>
#include <tuple>
#include <type_traits>
#include <utility>

/// What C++ owes the interpreter: its kind of errors, and care with its lock.
namespace frit::python {

namespace nb = nanobind;

/// Makes nanobind raise each `Error` as the built-in exception for its kind.
void register_errors();

/// Has every evaluation release the GIL, whichever call it comes from, and stop for Ctrl-C.
void host_long_work();

/// Turns the exception that is being handled into Python's pending error.
void raise_current_exception();

/// Runs `body`, which gives an object, on behalf of a C callback: null stands for an error.
template <class Body>
PyObject* guarded(const Body& body) {
  try {
    return body().release().ptr();
  } catch (const std::exception&) {
    raise_current_exception();
    return nullptr;
  }
}

/// Takes over the result of a call to Python's C API, and throws the pending error if it is null.
nb::object checked(PyObject* result);

/// An owner that keeps `object` alive, and that any thread may drop.
std::shared_ptr<const void> share(nb::object object);

/// Lets other Python threads run for as long as it lives.
class ReleasedGil {
 public:
  ReleasedGil() noexcept : state_(PyEval_SaveThread()) {}
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;
  // At exit, Python ends a daemon thread by unwinding it from here.
  ~ReleasedGil() noexcept(false);

 private:
  PyThreadState* state_;
};

/// Calls `function` while other Python threads run. It gets copies of the arguments, so those threads may
/// rebind the tensors that they came from.
template <class Function, class... Arguments>
auto without_gil(const Function& function, Arguments&&... arguments) {
  std::tuple<std::decay_t<Arguments>...> copies(std::forward<Arguments>(arguments)...);
  const ReleasedGil released;
  return std::apply(function, std::move(copies));
}

}  // namespace frit::python
