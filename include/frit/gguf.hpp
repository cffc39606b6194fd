#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "frit/io.hpp"

/// The typed metadata of GGUF files. `frit::load` reads their tensors.
namespace frit::gguf {

/// A list whose items have one type. Those of a list of lists may differ in theirs.
struct Array {
  std::variant<std::vector<std::uint8_t>, std::vector<std::int8_t>, std::vector<std::uint16_t>,
               std::vector<std::int16_t>, std::vector<std::uint32_t>, std::vector<std::int32_t>,
               std::vector<float>, std::vector<bool>, std::vector<std::string>, std::vector<Array>,
               std::vector<std::uint64_t>, std::vector<std::int64_t>, std::vector<double>>
      items;
};

/// One value. Here and in `Array`, the index of an alternative is the format's number for its type.
using Value =
    std::variant<std::uint8_t, std::int8_t, std::uint16_t, std::int16_t, std::uint32_t, std::int32_t, float,
                 bool, std::string, Array, std::uint64_t, std::int64_t, double>;

/// Values by their keys, such as `general.architecture`.
using Metadata = std::map<std::string, Value>;

/// The metadata of a GGUF file, whatever types its tensors have.
Metadata load_metadata(const std::string& path);

}  // namespace frit::gguf

namespace frit::detail {
void save_gguf(const std::string& path, const NamedTensors& tensors, const gguf::Metadata& metadata);
}  // namespace frit::detail

namespace frit::gguf {

/// As `frit::save` to a GGUF file, with metadata of any type. Its `general.alignment` places the tensors.
template <class Tree>
void save(const std::string& path, const Tree& tree, const Metadata& metadata) {
  detail::save_gguf(path, detail::named_tensors(tree), metadata);
}

}  // namespace frit::gguf
