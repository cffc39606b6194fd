#pragma once

#include <dlfcn.h>

#include <string_view>

#include "frit/detail/message.hpp"

namespace frit::device {

/// A function of a shared library, which converts to a pointer of whatever type it is assigned to.
class Symbol {
 public:
  /// `needed` names the oldest release that has the function, for the error if it is missing.
  Symbol(void* library, const char* name, std::string_view needed) : address_(dlsym(library, name)) {
    if (address_ == nullptr) detail::fail(ErrorKind::device, dlerror(), "; ", needed, " or later is needed");
  }

  template <class Function>
  operator Function*() const {
    return reinterpret_cast<Function*>(address_);
  }

 private:
  void* address_;
};

}  // namespace frit::device
