#pragma once

#include <span>
#include <vector>

#include "graph/node.hpp"

namespace frit::graph {

/// What a `custom` node does with one of its inputs.
enum class Role : std::uint8_t {
  read,
  number,       // It reads one element, which may be bound at run time.
  updated,      // An output starts as this input.
  overwritten,  // An output has this input's dtype and shape, and starts as anything.
};

constexpr bool makes_output(Role role) { return role >= Role::updated; }

/// The attributes of a `custom` node.
struct Custom {
  std::int64_t identity;  ///< Of its rule: a number that no other rule has had.
  bool reports;           ///< Whether it has an index report, as `check_index` does.
  /// How many first axes `vmap` has given to the grid and to every input.
  int batch_rank;
  Shape grid;
  detail::SmallVector<Role, 8> roles;  ///< For each input.

  static Custom of(const Operation& operation);
  Attributes attributes() const;
};

/// The outputs of work that `rule` describes, in the order of the inputs that they start as.
std::vector<Value> custom(Device device, std::shared_ptr<const Rule> rule, const Custom& shape,
                          std::span<const Value> inputs);

/// Whether an operation fills an index report.
inline bool has_report(const Operation& operation) {
  return operation.primitive == Primitive::check_index ||
         (operation.primitive == Primitive::custom && Custom::of(operation).reports);
}

}  // namespace frit::graph
