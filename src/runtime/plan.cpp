#include "runtime/plan.hpp"

#include <algorithm>
#include <array>

#include "device/counters.hpp"
#include "frit/settings.hpp"
#include "graph/custom.hpp"
#include "runtime/commands.hpp"
#include "runtime/faults.hpp"
#include "runtime/footprint.hpp"
#include "runtime/profile/recording.hpp"
#include "runtime/steps.hpp"
#include "runtime/tuning/saved.hpp"

namespace frit::runtime {
namespace {

using graph::Primitive;
using graph::Storage;

// Elements to be assigned. A small operation would notice the time to allocate or to clear a few.
template <class T, std::size_t Few>
class Places : public std::span<T> {
 public:
  explicit Places(std::size_t count) : many_(count > Few ? count : 0) {
    std::span<T>::operator=({count > Few ? many_.data() : few_.data(), count});
  }
  Places(const Places&) = delete;
  Places& operator=(const Places&) = delete;

 private:
  std::array<T, Few> few_;
  std::vector<T> many_;
};

bool has_fault(const Storage* input) { return input->fault != nullptr && !input->fault->cleared(); }

Meeting meeting_of(const graph::Program& program, const schedule::Stage& stage) {
  const graph::Instruction& instruction = program.instructions[stage.collective];
  const std::vector<lower::Access>& accesses = stage.fusion.form.accesses;
  const auto stretch = [&](const lower::Access& access, int operand) -> Stretch {
    if (access.buffer < 0) return {};
    const std::int64_t width = access.dtype.size_in_bytes();
    return {stage.buffers[access.buffer], stage.fusion.sizes[access.offset()] * width,
            element_count(program.instructions[operand].operation.shape) * width};
  };
  return {graph::collective_of(instruction), stage.waits, accesses[0].dtype,
          stretch(accesses.front(), instruction.inputs[0]),
          stretch(accesses.back(), instruction.inputs.back())};
}

}  // namespace

PlanSettings PlanSettings::current() {
  return {fusion_enabled(), thread_count(), winograd_enabled(), tuning::generation()};
}

Plan::Plan(device::Backend& backend, graph::Program program, const PlanSettings& settings)
    : backend_(backend),
      kernel_backend_(dynamic_cast<device::KernelBackend*>(&backend)),
      resumable_(dynamic_cast<device::Resumable*>(&backend)),
      program_(graph::inline_calls(std::move(program))),
      input_element_bytes_(program_.inputs.size()) {
  for (const graph::Instruction& instruction : program_.instructions) {
    const graph::Operation& operation = instruction.operation;
    is_stepped_ |= operation.primitive == Primitive::loop ||
                   (kernel_backend_ == nullptr && graph::collective_of(instruction) != nullptr);
    if (graph::has_report(operation)) ++report_count_;
    if (operation.primitive == Primitive::input) {
      input_element_bytes_[instruction.binding] = operation.dtype.size_in_bytes();
    }
  }
  if (kernel_backend_ == nullptr || is_stepped_) return;
  const Stopwatch stopwatch;
  limits_ = schedule::FusionLimits::of(kernel_backend_->target(), settings.fuse);
  schedule_ = schedule::make_schedule(program_, limits_);
  lists_ = make_commands(*kernel_backend_, schedule_, settings.threads);
  for (const device::CommandList& list : lists_) launch_count_ += list.commands.size();
  for (const schedule::Stage& stage : schedule_.stages) {
    if (stage.collective >= 0) meetings_.push_back(meeting_of(program_, stage));
  }
  schedule_.stages = {};
  if (is_profiling()) record_plan(stopwatch);
}

std::size_t Plan::bytes() const {
  std::size_t total = sizeof(Plan) + footprint(program_);
  for (const device::CommandList& list : lists_) total += footprint(list);
  return total;
}

void Plan::run(std::span<const Storage* const> inputs, std::vector<std::uint64_t>& scalars,
               std::vector<Storage>& outputs) const {
  for (const Storage* input : inputs) {
    if (input->fault != nullptr) complete(*input);
  }
  scalars.insert(scalars.end(), program_.fixed_scalars.begin(), program_.fixed_scalars.end());
  if (is_stepped_) {
    outputs = run_in_steps(Device(backend_), program_, inputs, scalars);
    return;
  }
  std::vector<device::IndexReport> reports(report_count_);
  std::shared_ptr<const device::Download> pending;
  if (kernel_backend_ != nullptr) {
    if (!run_kernels(inputs, scalars, outputs, reports, pending)) return;
  } else {
    std::vector<Storage> copies;
    for (const Storage* input : inputs) copies.push_back(*input);
    const Stopwatch stopwatch;
    outputs = static_cast<device::LibraryBackend&>(backend_).run(program_, copies, scalars, reports);
    if (is_profiling()) record_program(backend_, program_, stopwatch);
  }
  if (pending || (!meetings_.empty() && meetings_[0].collective->channel->failure()) ||
      std::ranges::any_of(reports, [](const device::IndexReport& report) { return report.failed != 0; }) ||
      std::ranges::any_of(inputs, has_fault)) {
    spread_faults(inputs, reports, pending, outputs);
  }
}

bool Plan::run_kernels(std::span<const Storage* const> inputs, std::span<const std::uint64_t> scalars,
                       std::vector<Storage>& outputs, std::span<device::IndexReport> reports,
                       std::shared_ptr<const device::Download>& pending) const {
  Places<device::BoundBuffer, 16> bound(schedule_.slot_bytes.size());
  Places<std::shared_ptr<graph::Buffer>, 2> fresh(bound.size() - inputs.size());
  for (std::size_t slot = 0; slot < inputs.size(); ++slot)
    bound[slot] = {inputs[slot]->buffer.get(), inputs[slot]->layout.offset * input_element_bytes_[slot]};
  for (std::size_t slot = inputs.size(); slot < bound.size(); ++slot) {
    fresh[slot - inputs.size()] = backend_.allocate(schedule_.slot_bytes[slot]);
    bound[slot] = {fresh[slot - inputs.size()].get(), 0};
  }
  for (const schedule::Placement& placement : schedule_.outputs) {
    const auto slot = static_cast<std::size_t>(placement.slot);
    if (placement.slot < 0) {
      outputs.emplace_back();
    } else if (slot < inputs.size()) {
      outputs.push_back({inputs[slot]->buffer, placement.layout});
      outputs.back().layout.offset += inputs[slot]->layout.offset;
    } else {
      outputs.push_back({fresh[slot - inputs.size()], placement.layout});
    }
  }

  graph::Buffer* report_buffer = schedule_.report_slot < 0 ? nullptr : bound[schedule_.report_slot].buffer;
  if (report_buffer != nullptr) backend_.upload(*report_buffer, std::as_bytes(reports));
  const device::Bindings bindings{bound, scalars};
  if (resumable_ == nullptr || !meetings_.empty() || is_profiling()) {
    run_list(0, bindings);
  } else if (device::Resumable::Position position; !resumable_->run_from(position, lists_[0], bindings)) {
    leave_unfinished(outputs, remainder(position, inputs, {fresh.begin(), fresh.end()}, bindings));
    return false;
  }
  if (!meetings_.empty()) {
    Meetings meetings(backend_, bindings.buffers);
    for (std::size_t number = 0; number < meetings_.size(); ++number) {
      meetings.attend(meetings_[number]);
      if (!lists_[number + 1].commands.empty()) run_list(number + 1, bindings);
    }
  }
  device::counters().kernels_launched.fetch_add(static_cast<std::int64_t>(launch_count_),
                                                std::memory_order_relaxed);
  if (report_buffer == nullptr) return true;
  pending = backend_.start_download(*report_buffer, reports.size_bytes());
  if (!pending) backend_.download(*report_buffer, 0, std::as_writable_bytes(reports));
  return true;
}

Remainder Plan::remainder(device::Resumable::Position position, std::span<const Storage* const> inputs,
                          std::vector<std::shared_ptr<graph::Buffer>> fresh,
                          const device::Bindings& bindings) const {
  std::vector<Storage> kept;
  for (const Storage* input : inputs) kept.push_back(*input);
  return [this, self = shared_from_this(), position, kept = std::move(kept), fresh = std::move(fresh),
          buffers = std::vector(bindings.buffers.begin(), bindings.buffers.end()),
          scalars = std::vector(bindings.scalars.begin(), bindings.scalars.end())]() mutable {
    if (!resumable_->run_from(position, lists_[0], {buffers, scalars})) throw device::Interrupted();
    device::counters().kernels_launched += static_cast<std::int64_t>(launch_count_);
    std::vector<device::IndexReport> reports(report_count_);
    if (schedule_.report_slot >= 0)
      backend_.download(*buffers[schedule_.report_slot].buffer, 0,
                        std::as_writable_bytes(std::span(reports)));
    std::vector<const Storage*> pointers;
    pointers.reserve(kept.size());
    for (const Storage& input : kept) pointers.push_back(&input);
    std::vector<Storage> outputs(schedule_.outputs.size());
    spread_faults(pointers, reports, nullptr, outputs);
    return outputs;
  };
}

void Plan::run_list(std::size_t number, const device::Bindings& bindings) const {
  if (!is_profiling()) return kernel_backend_->run(lists_[number], bindings);
  // Scheduling again gives the same stages, so a plan that is never profiled need keep nothing of them.
  std::call_once(work_counted_, [&] {
    std::vector<std::vector<Work>> work(1);
    for (const schedule::Stage& stage : schedule::make_schedule(program_, limits_).stages)
      stage.collective < 0 ? work.back().push_back(count_work(stage.fusion)) : work.push_back({});
    work_ = std::move(work);
  });
  run_and_record(*kernel_backend_, lists_[number], bindings, work_[number]);
}

// A fault reaches exactly the outputs that depend on it in the program, whatever was fused with them.
void Plan::spread_faults(std::span<const Storage* const> inputs, std::span<const device::IndexReport> reports,
                         const std::shared_ptr<const device::Download>& pending,
                         std::vector<Storage>& outputs) const {
  std::vector<SharedFault> faults(program_.instructions.size());
  std::size_t report = 0;
  for (std::size_t i = 0; i < faults.size(); ++i) {
    const graph::Instruction& instruction = program_.instructions[i];
    const graph::Operation& operation = instruction.operation;
    if (operation.primitive == Primitive::input && has_fault(inputs[instruction.binding])) {
      faults[i] = inputs[instruction.binding]->fault;
    }
    for (const int input : instruction.inputs) faults[i] = join(faults[i], faults[input]);
    if (const detail::Collective* collective = graph::collective_of(instruction))
      faults[i] = join(collective_fault(*collective), faults[i]);
    if (!graph::has_report(operation)) continue;
    Describe describe = describer(program_, instruction);
    faults[i] = join(faults[i], pending ? pending_fault(std::move(describe), pending, report)
                                        : index_fault(describe, reports[report]));
    ++report;
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) outputs[i].fault = faults[program_.outputs[i].instruction];
}

}  // namespace frit::runtime
