#pragma once

#include <map>
#include <string>

#include "device/kernel_backend.hpp"
#include "lower/lower.hpp"
#include "runtime/tuning/file.hpp"

/// The choices that this process uses.
namespace frit::runtime::tuning {

/// A number that changes whenever plans that were made earlier must not be used.
int generation() noexcept;

/// Lowers `fusion` with its own choices if it has any, and else with those saved for its size class.
lower::Lowering lower_tuned(device::KernelBackend& backend, const lower::Fusion& fusion, int threads);

Answers saved_answers(const Key& key);
void set_saved_answers(const Key& key, const Answers& answers);

/// The file that is read unless another is named; empty if the cache is off.
std::string default_file();

/// While one lives, it notes the tunable fusions of every plan that its thread runs.
class Recording {
 public:
  struct Entry {
    device::KernelBackend* backend;
    lower::Fusion fusion;  ///< The first of its size class.
    int uses;
  };

  Recording();
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording();

  std::map<Key, Entry> entries;

 private:
  Recording* outer_;
};

}  // namespace frit::runtime::tuning
