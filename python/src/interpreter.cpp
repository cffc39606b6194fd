#include "interpreter.hpp"

#include <unistd.h>

#include <atomic>
#include <cstring>
#include <exception>
#include <new>

#include "frit/error.hpp"

namespace frit::python {
namespace {

PyObject* exception_type(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::value: return PyExc_ValueError;
    case ErrorKind::type: return PyExc_TypeError;
    case ErrorKind::index: return PyExc_IndexError;
    case ErrorKind::overflow: return PyExc_OverflowError;
    case ErrorKind::memory: return PyExc_MemoryError;
    case ErrorKind::not_found: return PyExc_FileNotFoundError;
    case ErrorKind::io: return PyExc_OSError;
    case ErrorKind::device:
    case ErrorKind::internal: break;
  }
  return PyExc_RuntimeError;
}

void raise(PyObject* type, const char* message) {
  // A message may quote a damaged file, so it need not be UTF-8.
  const auto size = static_cast<Py_ssize_t>(std::strlen(message));
  const nb::object text = nb::steal(PyUnicode_DecodeUTF8(message, size, "backslashreplace"));
  if (text.is_valid()) PyErr_SetObject(type, text.ptr());
}

/// A shared object. One that is dropped without the GIL waits in a list, since taking the GIL there could
/// deadlock with a thread that holds it and waits for the evaluation that dropped the object.
struct Shared {
  nb::object object;
  Shared* next = nullptr;
};

std::atomic<Shared*> dropped = nullptr;

void drop(Shared* shared) {
  if (Py_IsInitialized() != 0 && PyGILState_Check() != 0) {
    delete shared;
    return;
  }
  while (!dropped.compare_exchange_weak(shared->next, shared)) {
  }
}

}  // namespace

void register_errors() {
  nb::register_exception_translator([](const std::exception_ptr& exception, void*) {
    try {
      std::rethrow_exception(exception);
    } catch (const Error& error) {
      raise(exception_type(error.kind()), error.what());
    }
  });
}

void raise_current_exception() {
  try {
    throw;
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const Error& error) {
    raise(exception_type(error.kind()), error.what());
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    raise(PyExc_RuntimeError, error.what());
  }
}

nb::object checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

std::shared_ptr<const void> share(nb::object object) {
  return std::shared_ptr<Shared>(new Shared{std::move(object)}, drop);
}

ReleasedGil::~ReleasedGil() noexcept(false) {
  // At exit, Python ends a daemon thread by unwinding it from here, which would drop objects without the
  // lock. It waits for the process to end instead.
  struct Parking {
    bool is_ending = true;
    ~Parking() {
      while (is_ending) pause();  // NOLINT(bugprone-infinite-loop)
    }
  } parking;
  PyEval_RestoreThread(state_);
  parking.is_ending = false;
  if (dropped.load(std::memory_order_relaxed) == nullptr) return;
  for (Shared* shared = dropped.exchange(nullptr); shared != nullptr;) {
    delete std::exchange(shared, shared->next);
  }
}

}  // namespace frit::python
