#include "frit/settings.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cctype>
#include <charconv>
#include <cstdlib>
#include <memory>

#include "device/fork_safe_mutex.hpp"
#include "device/host_limit.hpp"
#include "device/resources.hpp"
#include "device/thread_pool.hpp"
#include "frit/detail/message.hpp"

namespace frit {
namespace {

using detail::fail;

constexpr int unset = -1;
std::atomic<int> threads = unset;
std::atomic<int> fusion = unset;
std::atomic<int> winograd = unset;
std::atomic<std::int64_t> memory = unset;

struct Unit {
  std::string_view suffix;
  std::int64_t bytes;
};

constexpr std::int64_t kibi = 1024;
constexpr std::array<Unit, 14> units = {{{"", 1},
                                         {"b", 1},
                                         {"k", kibi},
                                         {"kib", kibi},
                                         {"kb", 1000},
                                         {"m", kibi << 10},
                                         {"mib", kibi << 10},
                                         {"mb", 1'000'000},
                                         {"g", kibi << 20},
                                         {"gib", kibi << 20},
                                         {"gb", 1'000'000'000},
                                         {"t", kibi << 30},
                                         {"tib", kibi << 30},
                                         {"tb", 1'000'000'000'000}}};

struct CacheSetting {
  bool is_set = false;
  std::string path;
};

CacheSetting& cache_setting() {
  static auto& setting = *new CacheSetting;  // Never destroyed, so that it can be read during exit.
  return setting;
}

std::string_view environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

/// The value of `setting`, which `initial` gives unless a call has set it.
template <class Number, class Initial>
Number value_of(std::atomic<Number>& setting, Initial initial) {
  Number value = setting.load(std::memory_order_relaxed);
  if (value != unset) [[likely]]
    return value;
  const Number first = initial();
  return setting.compare_exchange_strong(value, first) ? first : value;
}

int initial_threads() {
  const std::string_view given = environment("FRIT_THREADS");
  if (given.empty()) return std::min(device::usable_cores(), device::max_threads);
  int count = 0;
  const char* end = std::to_address(given.end());
  if (std::from_chars(std::to_address(given.begin()), end, count).ptr != end || count < 1 ||
      count > device::max_threads) {
    fail(ErrorKind::value, "FRIT_THREADS: expected a whole number from 1 to ", device::max_threads, ", got '",
         given, "'");
  }
  return count;
}

int initial_switch(const char* name) {
  const std::string_view given = environment(name);
  if (!given.empty() && given != "0" && given != "1") {
    fail(ErrorKind::value, name, ": expected 0 or 1, got '", given, "'");
  }
  return given == "0" ? 0 : 1;
}

std::int64_t initial_memory_limit() {
  const std::string_view given = environment("FRIT_MEMORY_LIMIT");
  if (given.empty()) return device::usable_memory();
  std::int64_t bytes = 0;
  const char* end = std::to_address(given.end());
  std::string suffix(std::from_chars(std::to_address(given.begin()), end, bytes).ptr, end);
  for (char& letter : suffix) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  const auto* unit = std::ranges::find(units, suffix, &Unit::suffix);
  if (bytes < 1 || unit == units.end() || __builtin_mul_overflow(bytes, unit->bytes, &bytes)) {
    fail(
        ErrorKind::value,
        "FRIT_MEMORY_LIMIT: expected a whole number of bytes from 1 to 2^63 - 1, or one with a unit such as ",
        "4G or 512MiB, got '", given, "'");
  }
  return bytes;
}

std::string initial_cache_dir() {
  if (const char* given = std::getenv("FRIT_CACHE_DIR")) return given;
  // The XDG specification has a relative path ignored.
  if (const auto xdg = environment("XDG_CACHE_HOME"); xdg.starts_with('/')) return detail::text(xdg, "/frit");
  const std::string_view home = environment("HOME");
  return home.empty() ? "" : detail::text(home, "/.cache/frit");
}

}  // namespace

int thread_count() { return value_of(threads, initial_threads); }

void set_thread_count(int count) {
  if (count < 1 || count > device::max_threads) {
    fail(ErrorKind::value, "set_thread_count: expected a count from 1 to ", device::max_threads, ", got ",
         count);
  }
  threads = count;
}

bool fusion_enabled() {
  return value_of(fusion, [] { return initial_switch("FRIT_FUSION"); }) != 0;
}
void set_fusion_enabled(bool enabled) { fusion = enabled ? 1 : 0; }

bool winograd_enabled() {
  return value_of(winograd, [] { return initial_switch("FRIT_WINOGRAD"); }) != 0;
}
void set_winograd_enabled(bool enabled) { winograd = enabled ? 1 : 0; }

std::int64_t memory_limit() { return value_of(memory, initial_memory_limit); }

void set_memory_limit(std::int64_t bytes) {
  if (bytes < 1) fail(ErrorKind::value, "set_memory_limit: expected at least 1 byte, got ", bytes);
  memory = bytes;
  device::apply_memory_limit();
}

std::string cache_dir() {
  const std::lock_guard lock(device::fork_safe_mutex<CacheSetting>());
  CacheSetting& setting = cache_setting();
  if (!setting.is_set) setting = {true, initial_cache_dir()};
  return setting.path;
}

void set_cache_dir(const std::string& path) {
  const std::lock_guard lock(device::fork_safe_mutex<CacheSetting>());
  cache_setting() = {true, path};
}

}  // namespace frit
