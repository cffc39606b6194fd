#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace frit::cpu {

/// A function that an object file calls but does not define.
struct Import {
  std::string symbol;
  void* address;
};

/// An object file, linked into this process for as long as this lives. Objects share no state and no lock.
class LoadedObject {
 public:
  LoadedObject(std::string_view object, std::string_view entry_symbol, std::span<const Import> imports);
  ~LoadedObject();

  void* entry() const { return entry_; }

 private:
  struct Session;
  std::unique_ptr<Session> session_;
  void* entry_ = nullptr;
};

}  // namespace frit::cpu
