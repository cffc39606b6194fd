#include <algorithm>
#include <thread>
#include <unordered_set>

#include "device/library_product.hpp"
#include "frit/detail/message.hpp"
#include "graph/quantized.hpp"
#include "lower/lower.hpp"
#include "runtime/evaluate.hpp"
#include "runtime/languages.hpp"
#include "runtime/plan.hpp"
#include "runtime/steps.hpp"
#include "runtime/tuning/saved.hpp"
#include "runtime/walk.hpp"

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

// The device's back end, unless it takes no kernels or `language` is for another kind.
device::KernelBackend* backend_for(Device device, const Language& language) {
  const std::string_view family = std::string_view(device.name()).substr(0, device.name().find(':'));
  if (language.usual_target != nullptr && family != language.backend) return nullptr;
  return dynamic_cast<device::KernelBackend*>(&detail::backend_of(device));
}

}  // namespace

std::string explain(std::span<const graph::Value> values, std::string_view language_name) {
  const bool is_summary = language_name.empty();
  const Language& language = find_language(is_summary ? "ir" : language_name);
  const device::Target usual =
      language.usual_target != nullptr ? language.usual_target() : device::host_target();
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
    device::KernelBackend* backend = backend_for(device, language);
    const device::Target& target = backend != nullptr ? backend->target() : usual;
    const schedule::Schedule schedule = schedule::make_schedule(
        pending_program(graph::unwrapped(values), device), schedule::FusionLimits::of(target, settings.fuse));
    for (const schedule::Stage& stage : schedule.stages) {
      if (stage.collective >= 0) continue;
      const std::vector<lower::KernelLaunch> launches =
          backend != nullptr ? tuning::lower_tuned(*backend, stage.fusion, settings.threads).launches
                             : lower::lower(stage.fusion, target, settings.threads).launches;
      for (const lower::KernelLaunch& launch : launches) {
        const bool is_first = &launch == &launches.front();
        text += detail::text("kernel ", launch_count++, ": ",
                             is_first ? to_string(stage.fusion) : "its next phase\n",
                             "  tasks: ", launch.tasks, '\n');
        if (!is_summary && seen.insert(signature(stage.fusion.form) + launch.variant).second) {
          kernels.push_back(launch.emit(stage.fusion.form));
          if (device::library_product::dtype_of(kernels.back())) kernels.pop_back();  // It has no source.
        }
      }
    }
  }
  return is_summary ? text : language.print(kernels);
}

}  // namespace frit::runtime
