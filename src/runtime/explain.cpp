#include <algorithm>
#include <thread>
#include <unordered_set>

#include "frit/detail/message.hpp"
#include "lower/lower.hpp"
#include "runtime/evaluate.hpp"
#include "runtime/loops.hpp"
#include "runtime/plan.hpp"
#include "runtime/tuning/saved.hpp"
#include "runtime/walk.hpp"
#include "shader/cuda.hpp"
#include "shader/mlir.hpp"

namespace frit::runtime {
namespace {

// What an evaluation would run now. Nodes that another thread is computing are waited for.
graph::Program pending_program(std::span<const graph::Value> values, Device device) {
  Walk walk;
  std::unique_lock lock(graph::graph_mutex());
  while (!walk.gather(values, device)) {
    lock.unlock();
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    lock.lock();
  }
  walk.decide();
  return with_loops_unrolled_once(graph::inline_calls(walk.program()));
}

// The device's own target, unless `language` is for another kind.
const device::Target& target_of(Device device, std::string_view language) {
  static const device::Target usual_cuda = device::cuda_target();
  const auto* backend = dynamic_cast<const device::KernelBackend*>(&device.backend());
  const device::Target& own =
      backend != nullptr && language != "mlir" ? backend->target() : device::host_target();
  return language == "cuda" && own.compute_capability == 0 ? usual_cuda : own;
}

}  // namespace

std::string explain(std::span<const graph::Value> values, std::string_view language) {
  if (!language.empty() && language != "ir" && language != "mlir" && language != "cuda") {
    detail::fail(ErrorKind::value, "explain: unknown target '", language,
                 "'; the targets are ir, mlir and cuda");
  }
  std::vector<Device> devices;
  for (const graph::Value& value : values) {
    if (value->traced) detail::fail(ErrorKind::value, "explain: a traced tensor cannot be evaluated");
    if (std::ranges::find(devices, value->device) == devices.end()) devices.push_back(value->device);
  }
  const PlanSettings settings = PlanSettings::current();
  std::string text;
  int launch_count = 0;
  std::vector<kernel::Kernel> kernels;
  std::unordered_set<std::string> seen;
  for (const Device device : devices) {
    const device::Target& target = target_of(device, language);
    const schedule::Schedule schedule =
        schedule::make_schedule(pending_program(values, device), {settings.fuse, target.max_buffers});
    auto* backend = dynamic_cast<device::KernelBackend*>(&device.backend());
    const bool is_own_target = backend != nullptr && &backend->target() == &target;
    for (const schedule::Stage& stage : schedule.stages) {
      const std::vector<lower::KernelLaunch> launches =
          is_own_target ? tuning::lower_tuned(*backend, stage.fusion, settings.threads).launches
                        : lower::lower(stage.fusion, target, settings.threads).launches;
      for (const lower::KernelLaunch& launch : launches) {
        const bool is_first = &launch == &launches.front();
        text += detail::text("kernel ", launch_count++, ": ",
                             is_first ? to_string(stage.fusion) : "its next phase\n",
                             "  tasks: ", launch.tasks, '\n');
        if (!language.empty() && seen.insert(signature(stage.fusion.form) + launch.variant).second) {
          kernels.push_back(launch.emit(stage.fusion.form));
        }
      }
    }
  }
  if (language.empty()) return text;
  if (language == "mlir") return shader::print_mlir(kernels);
  if (language == "cuda") return shader::print(shader::cuda_dialect(), kernels);
  text.clear();
  for (const kernel::Kernel& kernel : kernels) text += to_string(kernel) + '\n';
  return text;
}

}  // namespace frit::runtime
