#pragma once

#include <memory>
#include <string_view>

#include "runtime/plan.hpp"

namespace frit::runtime {

/// The plan that is kept under `key`, or null. Call it with `graph_mutex`.
std::shared_ptr<const Plan> find_plan(std::string_view key);

/// Keeps `plan`. Those that were used longest ago make way for it and for its kernels. Call it without
/// `graph_mutex`.
void keep_plan(std::string_view key, const std::shared_ptr<const Plan>& plan);

}  // namespace frit::runtime
