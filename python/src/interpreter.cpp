#include "interpreter.hpp"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstring>
#include <exception>
#include <new>

#include "frit/detail/interrupts.hpp"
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

bool holds_gil() { return Py_IsInitialized() != 0 && PyGILState_Check() != 0; }

void drop(Shared* shared) {
  if (holds_gil()) {
    delete shared;
    return;
  }
  while (!dropped.compare_exchange_weak(shared->next, shared)) {
  }
}

void run_without_gil(void (*work)(const void*), const void* context) {
  if (!holds_gil()) return work(context);
  const ReleasedGil released;
  work(context);
}

/// Only this thread handles signals, so no other need take the GIL to look for one.
bool is_main_thread() {
#if defined(__APPLE__)
  return pthread_main_np() != 0;
#else
  return gettid() == getpid();
#endif
}

// `PyErr_CheckSignals` would run the handlers here, where one that reads a tensor could wait for itself.
bool take_interrupt() noexcept {
  if (!is_main_thread() || Py_IsInitialized() == 0) return false;
  const nb::gil_scoped_acquire acquired;
  return PyOS_InterruptOccurred() != 0;
}

void handle_interrupt() {
  const nb::gil_scoped_acquire acquired;
  const nb::object handler = nb::module_::import_("signal").attr("getsignal")(SIGINT);
  auto* frame = reinterpret_cast<PyObject*>(PyEval_GetFrame());
  if (PyCallable_Check(handler.ptr()) != 0) handler(SIGINT, nb::handle(frame != nullptr ? frame : Py_None));
}

}  // namespace

void host_long_work() {
  static constexpr detail::WorkHost host{run_without_gil, take_interrupt, handle_interrupt};
  detail::set_work_host(&host);
}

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
