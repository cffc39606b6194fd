#include "runtime/plan.hpp"

#include <algorithm>

#include "device/counters.hpp"
#include "frit/detail/message.hpp"
#include "frit/settings.hpp"
#include "runtime/commands.hpp"

namespace frit::runtime {
namespace {

using graph::Primitive;
using graph::Storage;

class IndexFault final : public graph::Fault {
 public:
  explicit IndexFault(std::string message) : message_(std::move(message)) {}
  bool cleared() const override { return false; }
  std::optional<std::string> message() const override { return message_; }

 private:
  std::string message_;
};

std::shared_ptr<const graph::Fault> index_fault(const graph::Operation& check, std::int64_t index) {
  const std::int64_t limit = check.attributes[0];
  return std::make_shared<IndexFault>(
      check.attributes[1] != 0
          ? detail::text("index ", index, " is out of range for an axis of size ", limit)
          : detail::text("offset or length ", index, " is out of range: it must be from 0 to ", limit - 1));
}

}  // namespace

PlanSettings PlanSettings::current() { return {fusion_enabled(), thread_count()}; }

Plan::Plan(device::Backend& backend, graph::Program program, const PlanSettings& settings)
    : backend_(backend),
      kernel_backend_(dynamic_cast<device::KernelBackend*>(&backend)),
      program_(graph::inline_calls(std::move(program))),
      input_element_bytes_(program_.inputs.size()) {
  for (const graph::Instruction& instruction : program_.instructions) {
    const graph::Operation& operation = instruction.operation;
    if (operation.primitive == Primitive::check_index) ++report_count_;
    if (operation.primitive == Primitive::input) {
      input_element_bytes_[instruction.binding] = operation.dtype.size_in_bytes();
    }
  }
  if (kernel_backend_ == nullptr) return;
  schedule_ = schedule::make_schedule(program_, {settings.fuse, kernel_backend_->target().max_buffers});
  commands_ = make_commands(*kernel_backend_, schedule_, settings.threads);
  schedule_.stages = {};
}

void Plan::run(std::span<const Storage* const> inputs, std::vector<std::uint64_t>& scalars,
               std::vector<Storage>& outputs) const {
  scalars.insert(scalars.end(), program_.fixed_scalars.begin(), program_.fixed_scalars.end());
  std::vector<device::IndexReport> reports(report_count_);
  if (kernel_backend_ != nullptr) {
    run_kernels(inputs, scalars, outputs, reports);
  } else {
    std::vector<Storage> copies;
    for (const Storage* input : inputs) copies.push_back(*input);
    outputs = static_cast<device::LibraryBackend&>(backend_).run(program_, copies, scalars, reports);
  }
  if (std::ranges::any_of(reports, [](const device::IndexReport& report) { return report.failed != 0; }) ||
      std::ranges::any_of(inputs, [](const Storage* input) { return input->fault != nullptr; })) {
    spread_faults(inputs, reports, outputs);
  }
}

void Plan::run_kernels(std::span<const Storage* const> inputs, std::span<const std::uint64_t> scalars,
                       std::vector<Storage>& outputs, std::span<device::IndexReport> reports) const {
  detail::SmallVector<device::BoundBuffer, 16> bound;
  for (std::size_t slot = 0; slot < inputs.size(); ++slot) {
    bound.push_back({inputs[slot]->buffer.get(), inputs[slot]->layout.offset * input_element_bytes_[slot]});
  }
  std::vector<std::shared_ptr<graph::Buffer>> fresh;
  fresh.reserve(schedule_.slot_bytes.size() - inputs.size());
  for (std::size_t slot = inputs.size(); slot < schedule_.slot_bytes.size(); ++slot) {
    fresh.push_back(backend_.allocate(schedule_.slot_bytes[slot]));
    bound.push_back({fresh.back().get(), 0});
  }
  outputs.resize(schedule_.outputs.size());
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const schedule::Placement& placement = schedule_.outputs[i];
    if (placement.slot < 0) continue;
    const auto slot = static_cast<std::size_t>(placement.slot);
    outputs[i].layout = placement.layout;
    outputs[i].buffer = slot < inputs.size() ? inputs[slot]->buffer : fresh[slot - inputs.size()];
    if (slot < inputs.size()) outputs[i].layout.offset += inputs[slot]->layout.offset;
  }

  graph::Buffer* report_buffer = schedule_.report_slot < 0 ? nullptr : bound[schedule_.report_slot].buffer;
  if (report_buffer != nullptr) backend_.upload(*report_buffer, std::as_bytes(reports));
  kernel_backend_->run(commands_, {{bound.data(), bound.size()}, scalars});
  device::counters().kernels_launched.fetch_add(static_cast<std::int64_t>(commands_.commands.size()),
                                                std::memory_order_relaxed);
  if (report_buffer != nullptr) backend_.download(*report_buffer, 0, std::as_writable_bytes(reports));
}

// A fault reaches exactly the outputs that depend on it in the program, whatever was fused with them.
void Plan::spread_faults(std::span<const Storage* const> inputs, std::span<const device::IndexReport> reports,
                         std::vector<Storage>& outputs) const {
  std::vector<std::shared_ptr<const graph::Fault>> faults(program_.instructions.size());
  auto report = reports.begin();
  for (std::size_t i = 0; i < faults.size(); ++i) {
    const graph::Instruction& instruction = program_.instructions[i];
    if (instruction.operation.primitive == Primitive::input) faults[i] = inputs[instruction.binding]->fault;
    for (const int input : instruction.inputs) {
      if (!faults[i]) faults[i] = faults[input];
    }
    if (instruction.operation.primitive != Primitive::check_index) continue;
    if (!faults[i] && report->failed != 0) faults[i] = index_fault(instruction.operation, report->index);
    ++report;
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) outputs[i].fault = faults[program_.outputs[i].instruction];
}

}  // namespace frit::runtime
