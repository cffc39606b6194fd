#pragma once

#include <algorithm>
#include <functional>
#include <string>
#include <string_view>

#include "frit/detail/message.hpp"
#include "io/json.hpp"

/// Finding the row of a table that a configuration names. A name that none has is refused with those there
/// are.
namespace frit::models {

/// The `column` of each row, each after a space.
std::string listed(const auto& table, auto column) {
  std::string names;
  for (const auto& row : table) names += detail::text(' ', std::invoke(column, row));
  return names;
}

/// The row with this `name`. The error calls it `what`.
template <class Table, class Row = typename Table::value_type>
const Row& find_named(const Table& table, std::string_view name, std::string_view what) {
  if (const auto found = std::ranges::find(table, name, &Row::name); found != table.end()) return *found;
  detail::fail(ErrorKind::value, what, " '", name,
               "' is not one that frit supports:", listed(table, &Row::name));
}

/// The row with this `model_type`. The error lists them all after `limit`.
template <class Table, class Row = typename Table::value_type>
const Row& find_architecture(const Table& table, const io::Json& model_type, std::string_view limit) {
  const auto found = std::ranges::find(table, model_type.string(), &Row::model_type);
  if (found != table.end()) return *found;
  model_type.reject("is '", model_type.string(), "', but ", limit, ':', listed(table, &Row::model_type));
}

}  // namespace frit::models
