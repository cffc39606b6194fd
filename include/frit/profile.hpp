#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "frit/throughput.hpp"

namespace frit {

/// All the calls of one kernel at one set of shapes. The launches of a kernel with several phases are one
/// call.
struct KernelProfile {
  std::string name;  ///< From its chief operations, as in `explain`.
  std::string device;
  std::string shapes;
  std::vector<std::string> operations;  ///< All that are fused in it, in order.
  DType dtype;                          ///< What most of its arithmetic is on.
  std::int64_t calls = 0;
  // Totals over the calls.
  double seconds = 0;
  double flops = 0;  ///< Arithmetic operations, also on integers. A multiply-add is two, and `exp` is one.
  double bytes = 0;  ///< Of the distinct elements that it reads, and of those that it writes.
  /// Whether `flops` and `bytes` are only upper bounds, because a length was given at run time.
  bool at_most = false;
  /// The least time that the device's peak arithmetic allows, or 0 if it was not measured.
  double arithmetic_seconds = 0;
  /// The least time that its peak bandwidth allows, likewise.
  double memory_seconds = 0;

  /// The larger of those two times over `seconds`: 1 for a kernel on its roofline.
  double roofline_share() const;
};

/// A kernel that the process did not hold when a plan needed it.
struct CompiledKernel {
  /// The reason for one whose operations are new.
  static constexpr const char* first_use = "first use";

  std::string name;
  /// `first_use`, or how it differs from the nearest earlier kernel with the same operations.
  std::string reason;
};

/// The kernels that one plan lacked, which are compiled together.
struct Compilation {
  std::string device;
  double start = 0;  ///< In seconds since the profiler started.
  double seconds = 0;
  std::int64_t compiled = 0;  ///< As `stats` counts them; what the disk cache held is left out.
  std::vector<CompiledKernel> kernels;
};

/// One call of a kernel, or the making of one plan.
struct ProfileEvent {
  int kernel = -1;  ///< A place in `Profile::kernels`, or -1 for a plan.
  int thread = 0;   ///< Threads are numbered as they first ask for work.
  double start = 0;
  double seconds = 0;
};

/// A peak that a roofline was drawn from.
struct DevicePeak {
  std::string device;
  Throughput throughput;
};

/// What a `Profiler` saw.
struct Profile {
  /// How long a `table` is, unless it is told. For frit's own use.
  static constexpr int default_rows = 30;

  double seconds = 0;                  ///< From its start to its stop.
  double planning_seconds = 0;         ///< Spent on making plans, compiling included.
  std::vector<KernelProfile> kernels;  ///< The most time first.
  std::vector<Compilation> compilations;
  std::vector<ProfileEvent> events;  ///< The first `ProfileOptions::max_events`.
  std::vector<DevicePeak> peaks;

  /// Text for a reader: the first `rows` kernels, and as many of the reasons for compiling.
  std::string table(int rows = default_rows) const;
  /// JSON in the Trace Event Format, which Perfetto opens.
  std::string trace() const;
  /// An SVG image of each kernel's rate against its operations for each byte, under the peaks.
  std::string roofline_svg() const;
};

/// What a `Profiler` does besides timing.
struct ProfileOptions {
  bool roofline = true;  ///< Whether `stop` measures the peaks that the kernels need, in about a second.
  std::int64_t max_events = 1'000'000;
};

/// Records the kernels that every thread runs and compiles, from when it is made. Only one can run at a time.
class Profiler {
 public:
  explicit Profiler(const ProfileOptions& options = {});
  Profiler(const Profiler&) = delete;
  Profiler& operator=(const Profiler&) = delete;
  ~Profiler();

  /// Ends the recording. Work that is still pending is not in it. Later calls give the same profile.
  Profile stop();

 private:
  ProfileOptions options_;
  std::optional<Profile> profile_;
};

}  // namespace frit
