#pragma once

#include <compare>
#include <map>
#include <string>

#include "runtime/tuning/answers.hpp"

namespace frit::runtime::tuning {

/// What choices are saved under.
struct Key {
  std::string device;
  std::string size_class;

  friend auto operator<=>(const Key&, const Key&) = default;
};

using Table = std::map<Key, Answers>;

/// Throws if the file is missing, damaged or of another version.
Table read_table(const std::string& path);

/// Replaces the file in one step, so that a reader sees all of the old one or all of the new. Throws if it
/// cannot.
void write_table(const std::string& path, const Table& table);

}  // namespace frit::runtime::tuning
