#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "frit/device.hpp"

/// Searches for the quickest tiles and algorithms of matmul, attention and convolution. Nothing is tuned
/// unless `tune` is called.
namespace frit {

/// What the search found for one size class.
struct TunedKernel {
  std::string size_class;  ///< The operation, with its operands' dtypes, layouts and rounded extents.
  std::map<std::string, std::int64_t> choices;  ///< Those that beat the defaults.
  double default_seconds = 0;
  double tuned_seconds = 0;
  int candidates = 0;      ///< How many were tried.
  int rejected = 0;        ///< Those of them that failed, or whose result was not the default's.
  bool near_peak = false;  ///< Whether the search ended because the device can do little better.
};

/// The options of `tune`.
struct TuneOptions {
  double seconds = 30;  ///< The budget. The search starts no new measurement after it.
  /// The file to which the results are added. By default it is one in `cache_dir()`, which every process
  /// reads. With an empty path they serve this process alone.
  std::optional<std::string> file = {};
  std::function<void(const TunedKernel&)> on_result = {};  ///< Called as each search ends.
};

/// What one call of `tune` did.
struct TuneReport {
  std::vector<TunedKernel> kernels;  ///< The costliest first.
  int skipped = 0;                   ///< Size classes that the budget did not reach.
  std::string file;                  ///< Where the results were saved, if they were.
};

/// Calls `work` once, and tunes what it evaluates on the calling thread. The results apply at once.
TuneReport tune(const std::function<void()>& work, const TuneOptions& options = {});

/// Tunes a spread of common sizes of matmul, attention and convolution.
TuneReport tune_common_sizes(Device device = {}, const TuneOptions& options = {});

/// Puts the choices in a file that `tune` wrote in place of the current ones, as `FRIT_TUNING_FILE` does.
void load_tuning(const std::string& path);

/// Returns this process to the default choices. No file changes.
void clear_tuning();

/// Names the shared library that tuning offers for the `cpu` device's matmuls: one with CBLAS, BNNS or both.
/// It is Accelerate on macOS, and none elsewhere or if `path` is empty. Call it while nothing is being
/// evaluated.
void set_accelerate_library(const std::string& path);

}  // namespace frit
