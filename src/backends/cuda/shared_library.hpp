#pragma once

#include <dlfcn.h>

#include "frit/detail/message.hpp"

namespace frit::cuda {

/// A function of a shared library, which converts to a pointer of whatever type it is assigned to.
class Symbol {
 public:
  Symbol(void* library, const char* name) : address_(dlsym(library, name)) {
    if (address_ == nullptr) detail::fail(ErrorKind::device, dlerror(), "; CUDA 12.1 or later is needed");
  }

  template <class Function>
  operator Function*() const {
    return reinterpret_cast<Function*>(address_);
  }

 private:
  void* address_;
};

}  // namespace frit::cuda
