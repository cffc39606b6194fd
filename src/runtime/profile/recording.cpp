#include "runtime/profile/recording.hpp"

#include <algorithm>
#include <numeric>
#include <thread>
#include <unordered_map>

#include "device/fork_safe_mutex.hpp"
#include "frit/detail/message.hpp"
#include "runtime/profile/roofline.hpp"

namespace frit::runtime {

std::atomic<bool> profiler_runs = false;

namespace {

class Recording {
 public:
  explicit Recording(std::int64_t max_events) : max_events_(max_events) {}

  void add_call(const device::Backend& backend, const Work& work, const Stopwatch& begun, double later,
                double seconds) {
    const auto [found, is_new] = places_.try_emplace(backend.name() + ' ' + work.key, std::ssize(rows_));
    if (is_new) {
      rows_.push_back(work);
      rows_.back().call.device = backend.name();
    }
    KernelProfile& row = rows_[found->second].call;
    ++row.calls;
    row.seconds += seconds;
    add_event(found->second, begun.since(stopwatch_) + later, seconds);
  }

  void add_plan(const Stopwatch& begun, double seconds) {
    profile_.planning_seconds += seconds;
    add_event(-1, begun.since(stopwatch_), seconds);
  }

  void add_compilation(Compilation compilation, const Stopwatch& begun) {
    compilation.start = begun.since(stopwatch_);
    profile_.compilations.push_back(std::move(compilation));
  }

  /// Gives the profile without its kernels, and the work of each, the most time first.
  std::pair<Profile, std::vector<Work>> finish() {
    profile_.seconds = stopwatch_.seconds();
    std::vector<int> order(rows_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, std::greater(), [&](int row) { return rows_[row].call.seconds; });
    std::vector<int> ranks(rows_.size());
    std::vector<Work> sorted;
    for (const int row : order) {
      ranks[row] = static_cast<int>(sorted.size());
      sorted.push_back(std::move(rows_[row]));
    }
    for (ProfileEvent& event : profile_.events) {
      if (event.kernel >= 0) event.kernel = ranks[event.kernel];
    }
    return {std::move(profile_), std::move(sorted)};
  }

 private:
  void add_event(int kernel, double start, double seconds) {
    if (std::ssize(profile_.events) >= max_events_) return;
    const int thread = threads_.try_emplace(std::this_thread::get_id(), std::ssize(threads_)).first->second;
    profile_.events.push_back({kernel, thread, start, seconds});
  }

  std::int64_t max_events_;
  Stopwatch stopwatch_;
  Profile profile_;
  std::vector<Work> rows_;  // Their calls and seconds are totals, and the rest is of one call.
  std::unordered_map<std::string, int> places_;
  std::unordered_map<std::thread::id, int> threads_;
};

std::mutex& recording_mutex() { return device::fork_safe_mutex<Recording>(); }

// Guarded by `recording_mutex`. Other threads may still run kernels at exit, so it is never destroyed.
std::unique_ptr<Recording>& current() {
  static auto* const recording = new std::unique_ptr<Recording>;
  return *recording;
}

std::unique_ptr<Recording> take_recording() {
  const std::lock_guard lock(recording_mutex());
  profiler_runs = false;
  return std::move(current());
}

}  // namespace

void run_and_record(device::KernelBackend& backend, const device::CommandList& commands,
                    const device::Bindings& bindings, std::span<const Work> work) {
  backend.synchronize();  // So that the first kernel starts when the stopwatch does.
  const Stopwatch stopwatch;
  const std::vector<double> launch_seconds = backend.run_timed(commands, bindings);
  std::vector<double> seconds(work.size());
  for (std::size_t i = 0; i < launch_seconds.size(); ++i) {
    seconds[commands.commands[i].stage] += launch_seconds[i];
  }
  const std::lock_guard lock(recording_mutex());
  if (!current()) return;
  double elapsed = 0;
  for (std::size_t stage = 0; stage < work.size(); ++stage) {
    current()->add_call(backend, work[stage], stopwatch, elapsed, seconds[stage]);
    elapsed += seconds[stage];
  }
}

void record_plan(const Stopwatch& stopwatch) {
  const double seconds = stopwatch.seconds();
  const std::lock_guard lock(recording_mutex());
  if (current()) current()->add_plan(stopwatch, seconds);
}

void record_program(device::Backend& backend, const graph::Program& program, const Stopwatch& stopwatch) {
  const double seconds = stopwatch.seconds();
  Work work{{.name = "program"}};
  for (const graph::Instruction& instruction : program.instructions) {
    const graph::Operation& operation = instruction.operation;
    if (operation.primitive < graph::Primitive::iota) continue;
    const bool is_elementwise = operation.primitive == graph::Primitive::elementwise;
    work.call.operations.emplace_back(is_elementwise ? facts(operation.op).name : name(operation.primitive));
    work.call.dtype = operation.dtype;
    work.call.shapes = to_string(operation.shape);
    work.key += detail::text(work.call.operations.back(), ' ', operation.dtype, work.call.shapes);
  }
  const std::lock_guard lock(recording_mutex());
  if (current()) current()->add_call(backend, work, stopwatch, 0, seconds);
}

void record_meeting(device::Backend& backend, const std::string& name, DType dtype, std::int64_t bytes,
                    const Stopwatch& stopwatch) {
  const double seconds = stopwatch.seconds();
  Work work{{.name = name}};
  work.call.dtype = dtype;
  work.call.shapes = to_string(Shape{bytes / dtype.size_in_bytes()});
  work.key = detail::text(work.call.name, dtype, bytes);
  const std::lock_guard lock(recording_mutex());
  if (current()) current()->add_call(backend, work, stopwatch, 0, seconds);
}

void record_compilation(Compilation compilation, const Stopwatch& stopwatch) {
  compilation.seconds = stopwatch.seconds();
  const std::lock_guard lock(recording_mutex());
  if (current()) current()->add_compilation(std::move(compilation), stopwatch);
}

}  // namespace frit::runtime

namespace frit {

Profiler::Profiler(const ProfileOptions& options) : options_(options) {
  if (options.max_events < 0) {
    detail::fail(ErrorKind::value, "Profiler: max_events must be at least 0, not ", options.max_events);
  }
  const std::lock_guard lock(runtime::recording_mutex());
  if (runtime::current()) detail::fail(ErrorKind::value, "Profiler: another is running; stop it first");
  runtime::current() = std::make_unique<runtime::Recording>(options.max_events);
  runtime::profiler_runs = true;
}

Profiler::~Profiler() {
  if (!profile_) runtime::take_recording();
}

Profile Profiler::stop() {
  if (profile_) return *profile_;
  auto [profile, rows] = runtime::take_recording()->finish();
  profile_ = std::move(profile);
  for (const runtime::Work& row : rows) {
    KernelProfile& kernel = profile_->kernels.emplace_back(row.call);
    kernel.flops *= static_cast<double>(kernel.calls);
    kernel.bytes *= static_cast<double>(kernel.calls);
  }
  if (options_.roofline) runtime::add_rooflines(*profile_, rows);
  return *profile_;
}

}  // namespace frit
