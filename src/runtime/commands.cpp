#include "runtime/commands.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>

#include "device/counters.hpp"
#include "device/lru_cache.hpp"
#include "frit/detail/interrupts.hpp"
#include "frit/detail/message.hpp"
#include "graph/node.hpp"
#include "lower/lower.hpp"
#include "runtime/footprint.hpp"
#include "runtime/profile/compile_log.hpp"
#include "runtime/tuning/saved.hpp"

namespace frit::runtime {
namespace {

using kernel::ParameterKind;

// The second bound keeps a process far below Linux's 65,530 mappings, of which a kernel on the CPU takes two.
constexpr std::size_t most_cached_code_bytes = std::size_t{80} << 20;
constexpr std::size_t most_code_bytes = std::size_t{96} << 20;

std::atomic<std::size_t> code_bytes;

/// The cache and the launches of a kernel share this, so it is counted for as long as its code is loaded.
struct LoadedKernel {
  LoadedKernel(std::string_view key, const kernel::Kernel& kernel)
      : parameters(kernel.parameters), bytes(key.size() + footprint(kernel)) {
    code_bytes += bytes;
  }
  LoadedKernel(const LoadedKernel&) = delete;
  LoadedKernel& operator=(const LoadedKernel&) = delete;
  ~LoadedKernel() { code_bytes -= bytes; }

  std::shared_ptr<const device::CompiledKernel> code;
  std::vector<kernel::Parameter> parameters;
  std::size_t bytes;
};

// Guarded by `graph_mutex`.
device::LruCache<LoadedKernel>& loaded_kernels() {
  static auto* const cache = new device::LruCache<LoadedKernel>(most_cached_code_bytes);
  return *cache;
}

struct PendingLaunch {
  const schedule::Stage* stage;
  lower::KernelLaunch launch;
  std::string key;
  std::shared_ptr<const LoadedKernel> kernel;
};

void load_kernels(device::KernelBackend& backend, std::vector<PendingLaunch>& launches) {
  {
    const std::lock_guard lock(graph::graph_mutex());
    for (PendingLaunch& pending : launches) pending.kernel = loaded_kernels().find(pending.key);
  }
  const auto start = std::chrono::steady_clock::now();
  std::unordered_map<std::string_view, std::shared_ptr<LoadedKernel>> missing;
  std::vector<std::string_view> keys;
  std::vector<kernel::Kernel> kernels;
  CompileLog log(backend);
  for (PendingLaunch& pending : launches) {
    if (pending.kernel) continue;
    std::shared_ptr<LoadedKernel>& loaded = missing[pending.key];
    if (!loaded) {
      detail::allow_interrupt();
      kernels.push_back(pending.launch.emit(pending.stage->fusion.form));
      keys.emplace_back(pending.key);
      log.add(pending.stage->fusion, pending.launch.variant);
      loaded = std::make_shared<LoadedKernel>(pending.key, kernels.back());
    }
    pending.kernel = loaded;
  }
  if (kernels.empty()) return;
  const auto compiled = backend.compile(kernels);
  for (std::size_t i = 0; i < keys.size(); ++i) {
    const std::shared_ptr<LoadedKernel>& loaded = missing[keys[i]];
    loaded->code = compiled[i];
    std::unique_lock lock(graph::graph_mutex());
    const auto dropped = loaded_kernels().insert(keys[i], loaded, loaded->bytes);
    lock.unlock();
  }
  log.finish();
  device::counters().compile_nanoseconds +=
      std::chrono::nanoseconds(std::chrono::steady_clock::now() - start).count();
}

device::Launch bind(const PendingLaunch& pending) {
  const schedule::Stage& stage = *pending.stage;
  const std::vector<std::int64_t>& sizes = stage.fusion.sizes;
  device::Launch launch{
      {pending.kernel, pending.kernel->code.get()}, {}, pending.launch.tasks, pending.launch.scratch_bytes};
  launch.arguments.reserve(pending.kernel->parameters.size());
  for (const kernel::Parameter& parameter : pending.kernel->parameters) {
    const auto index = static_cast<std::size_t>(parameter.index);
    const std::int64_t value = parameter.kind == ParameterKind::buffer   ? stage.buffers[index]
                               : parameter.kind == ParameterKind::scalar ? stage.scalars[index]
                               : index < sizes.size()                    ? sizes[index]
                                                      : pending.launch.sizes[index - sizes.size()];
    launch.arguments.push_back({parameter.kind, value});
  }
  return launch;
}

/// No machine holds more results, and the templates' estimates of their work would overflow.
void check_size(const lower::Fusion& fusion) {
  constexpr std::int64_t most_results = std::int64_t{1} << 48;
  if (fusion.parallel_points() <= most_results) return;
  detail::fail(ErrorKind::memory, "out of memory: cannot allocate ", fusion.parallel_points(),
               " elements, which need more bytes than any machine has");
}

}  // namespace

bool has_too_much_code() noexcept { return code_bytes > most_code_bytes; }

std::vector<device::CommandList> make_commands(device::KernelBackend& backend, schedule::Schedule& schedule,
                                               int threads) {
  std::vector<std::int64_t>& slot_bytes = schedule.slot_bytes;
  const std::size_t first_temporary = slot_bytes.size();
  std::vector<PendingLaunch> launches;
  for (schedule::Stage& stage : schedule.stages) {
    if (stage.collective >= 0) continue;
    check_size(stage.fusion);
    lower::Lowering lowering = tuning::lower_tuned(backend, stage.fusion, threads);
    // A temporary dies with its stage, so all stages share theirs.
    std::size_t slot = first_temporary;
    for (const std::int64_t bytes : lowering.temporaries) {
      if (slot == slot_bytes.size()) slot_bytes.push_back(0);
      slot_bytes[slot] = std::max(slot_bytes[slot], bytes);
      stage.buffers.push_back(static_cast<int>(slot++));
    }
    const std::string form = backend.name() + ' ' + signature(stage.fusion.form);
    for (lower::KernelLaunch& launch : lowering.launches) {
      std::string key = form + launch.variant;
      launches.push_back({&stage, std::move(launch), std::move(key)});
    }
  }
  load_kernels(backend, launches);
  std::vector<device::CommandList> lists(1);
  auto next = launches.begin();
  int number = 0;  // Of the stage, within its list.
  for (const schedule::Stage& stage : schedule.stages) {
    for (; next != launches.end() && next->stage == &stage; ++next)
      lists.back().commands.emplace_back(bind(*next)).stage = number;
    number = stage.collective < 0 ? number + 1 : 0;
    if (stage.collective >= 0) lists.emplace_back();
  }
  for (device::CommandList& list : lists) backend.prepare(list);
  return lists;
}

}  // namespace frit::runtime
