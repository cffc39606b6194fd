#pragma once

#include <atomic>
#include <span>

#include "device/kernel_backend.hpp"
#include "runtime/profile/work.hpp"
#include "runtime/stopwatch.hpp"

/// What the runtime tells the running `Profiler`. Any thread may call these; without a profiler they record
/// nothing.
namespace frit::runtime {

extern std::atomic<bool> profiler_runs;

inline bool is_profiling() { return profiler_runs.load(std::memory_order_relaxed); }

/// Runs and waits for `commands`, whose stages do `work`.
void run_and_record(device::KernelBackend& backend, const device::CommandList& commands,
                    const device::Bindings& bindings, std::span<const Work> work);

// Each of these began when `stopwatch` was made, and has just ended.
void record_plan(const Stopwatch& stopwatch);
void record_program(device::Backend& backend, const graph::Program& program, const Stopwatch& stopwatch);
void record_meeting(device::Backend& backend, const std::string& name, DType dtype, std::int64_t bytes,
                    const Stopwatch& stopwatch);
void record_compilation(Compilation compilation, const Stopwatch& stopwatch);

}  // namespace frit::runtime
