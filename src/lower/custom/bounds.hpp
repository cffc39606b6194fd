#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "kernel/builder.hpp"

namespace frit::lower::custom {

using kernel::Value;

/// What is known of the indices of a kernel that is being emitted, so that a check which cannot fail is left
/// out. No loop's counter may wrap.
class Bounds {
 public:
  /// Gives `value` back, and records that it is always from 0 to `largest`.
  Value limit(Value value, std::int64_t largest);

  /// Runs `body`, which is reached only if `condition` holds.
  void assuming(Value condition, const std::function<void()>& body);

  /// Whether the `lanes` indices from `index` on are sure to be from 0 up to `extent`.
  bool is_within(Value index, int lanes, Value extent);

 private:
  /// Of a signed integer that is never negative, the most that it can be.
  using Most = std::optional<std::int64_t>;

  void assume(Value condition);
  Most most(Value value);
  Most derive(Value value) const;

  std::vector<std::pair<kernel::Id, kernel::Id>> less_;  // The first of each is below the second.
  std::vector<Most> known_;                              // For each instruction.
};

}  // namespace frit::lower::custom
