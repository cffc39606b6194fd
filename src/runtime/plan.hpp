#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "device/interrupts.hpp"
#include "device/kernel_backend.hpp"
#include "runtime/collectives.hpp"
#include "runtime/profile/work.hpp"
#include "runtime/unfinished.hpp"
#include "schedule/schedule.hpp"

namespace frit::runtime {

/// The settings that shape a plan.
struct PlanSettings {
  bool fuse;
  int threads;
  bool winograd;
  int tuning_generation;

  static PlanSettings current();
};

/// A program made ready to run on one device, with any data of its shapes.
class Plan : public std::enable_shared_from_this<Plan> {
 public:
  /// Schedules and compiles `program`.
  Plan(device::Backend& backend, graph::Program program, const PlanSettings& settings);

  /// Runs it, and fills the empty `outputs`; an optional one may be left with no buffer. If it throws, no
  /// input has changed. `scalars` are those of the program as it was given, and are appended to. An interrupt
  /// may leave the outputs unfinished.
  void run(std::span<const graph::Storage* const> inputs, std::vector<std::uint64_t>& scalars,
           std::vector<graph::Storage>& outputs) const;

  /// Whether running it may write to the inputs that were donated.
  bool works_in_place() const { return !is_stepped_; }

  /// About how much memory it takes, apart from its kernels.
  std::size_t bytes() const;

 private:
  /// Fills `reports`, or sets `pending` to the download that will bring them. Says whether it finished.
  bool run_kernels(std::span<const graph::Storage* const> inputs, std::span<const std::uint64_t> scalars,
                   std::vector<graph::Storage>& outputs, std::span<device::IndexReport> reports,
                   std::shared_ptr<const device::Download>& pending) const;
  Remainder remainder(device::Resumable::Position position, std::span<const graph::Storage* const> inputs,
                      std::vector<std::shared_ptr<graph::Buffer>> fresh,
                      const device::Bindings& bindings) const;
  void run_list(std::size_t number, const device::Bindings& bindings) const;
  void spread_faults(std::span<const graph::Storage* const> inputs,
                     std::span<const device::IndexReport> reports,
                     const std::shared_ptr<const device::Download>& pending,
                     std::vector<graph::Storage>& outputs) const;

  device::Backend& backend_;
  device::KernelBackend* kernel_backend_;  // Null for a library back end.
  device::Resumable* resumable_;           // Null if the back end cannot stop midway.
  graph::Program program_;
  bool is_stepped_ = false;  // Whether the host steps through it.
  std::size_t report_count_ = 0;
  std::vector<int> input_element_bytes_;
  schedule::Schedule schedule_;  // Its stages have become `lists_` and `meetings_`.
  std::vector<device::CommandList> lists_;
  std::vector<Meeting> meetings_;  // One between each two lists.
  std::size_t launch_count_ = 0;
  schedule::FusionLimits limits_;
  mutable std::once_flag work_counted_;
  mutable std::vector<std::vector<Work>> work_;  // Of each list's stages, once a profile has needed it.
};

}  // namespace frit::runtime
