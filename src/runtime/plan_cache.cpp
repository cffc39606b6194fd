#include "runtime/plan_cache.hpp"

#include "device/lru_cache.hpp"
#include "graph/node.hpp"
#include "runtime/commands.hpp"

namespace frit::runtime {
namespace {

constexpr std::size_t most_plan_bytes = std::size_t{48} << 20;

device::LruCache<Plan>& plans() {
  static auto& cache = *new device::LruCache<Plan>(most_plan_bytes);  // Never destroyed: devices go first.
  return cache;
}

// A plan that is dropped dies in the caller, outside the lock.
std::shared_ptr<const Plan> drop_oldest_plan() {
  const std::lock_guard lock(graph::graph_mutex());
  return plans().drop_oldest();
}

}  // namespace

std::shared_ptr<const Plan> find_plan(std::string_view key) { return plans().find(key); }

void keep_plan(std::string_view key, const std::shared_ptr<const Plan>& plan) {
  const std::size_t bytes = key.size() + plan->bytes();
  std::unique_lock lock(graph::graph_mutex());
  auto dropped = plans().insert(key, plan, bytes);
  lock.unlock();
  dropped.clear();
  while (has_too_much_code() && drop_oldest_plan() != nullptr) {
  }
}

}  // namespace frit::runtime
