#pragma once

#include <string>

namespace frit::lower {

/// Appends `fields` to a key as they lie in memory, so none may have padding.
template <class... Fields>
void put(std::string& bytes, const Fields&... fields) {
  (bytes.append(reinterpret_cast<const char*>(&fields), sizeof(fields)), ...);
}

}  // namespace frit::lower
