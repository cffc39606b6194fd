#include "lower/custom/script.hpp"

#include <unordered_map>

#include "device/fork_safe_mutex.hpp"
#include "lower/key_bytes.hpp"

namespace frit::lower::custom {
namespace {

// Graphs and plans own the scripts. The entries of those that have died are swept out as the table grows.
struct Registry {
  std::unordered_map<std::string, std::weak_ptr<const Script>> by_key;
  std::unordered_map<std::int64_t, std::weak_ptr<const Script>> by_identity;
  std::int64_t last_identity = 0;
  std::size_t sweep_at = 64;

  void sweep() {
    const auto is_dead = [](const auto& entry) { return entry.second.expired(); };
    std::erase_if(by_key, is_dead);
    std::erase_if(by_identity, is_dead);
    sweep_at = 2 * by_identity.size() + 64;
  }
};

Registry& registry() {
  static auto* const scripts = new Registry;
  return *scripts;
}

std::shared_ptr<const Script> find_in(const auto& table, const auto& key) {
  const std::lock_guard lock(device::fork_safe_mutex<Registry>());
  const auto found = table.find(key);
  return found == table.end() ? nullptr : found->second.lock();
}

}  // namespace

std::string signature(const Script& script) {
  std::string bytes = script.name + ' ';
  put(bytes, script.threads, script.grid_rank, script.check_bounds, script.memories.size());
  for (const Memory& memory : script.memories) {
    put(bytes, memory.space, memory.dtype, memory.shape.size());
    for (const std::int64_t extent : memory.shape) put(bytes, extent);
  }
  for (const Action& action : script.actions) {
    put(bytes, action.kind, action.dtype, action.lanes, action.immediate, action.end, action.operands.size());
    for (const int operand : action.operands) put(bytes, operand);
  }
  return bytes;
}

std::shared_ptr<const Script> find_script(const std::string& key) { return find_in(registry().by_key, key); }

std::shared_ptr<const Script> find_script(std::int64_t identity) {
  return find_in(registry().by_identity, identity);
}

std::shared_ptr<const Script> intern(const std::string& key, Script script) {
  Registry& scripts = registry();
  const std::lock_guard lock(device::fork_safe_mutex<Registry>());
  if (scripts.by_identity.size() >= scripts.sweep_at) scripts.sweep();
  std::weak_ptr<const Script>& entry = scripts.by_key[key];
  if (std::shared_ptr<const Script> known = entry.lock()) return known;
  script.identity = ++scripts.last_identity;
  auto interned = std::make_shared<const Script>(std::move(script));
  entry = scripts.by_identity[interned->identity] = interned;
  return interned;
}

}  // namespace frit::lower::custom
