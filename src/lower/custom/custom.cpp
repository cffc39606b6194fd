#include "lower/custom/custom.hpp"

#include <algorithm>

#include "dtype/sizes.hpp"
#include "frit/detail/message.hpp"
#include "kernel/thread_loops.hpp"
#include "kernel/uniformity.hpp"

namespace frit::lower::custom {
namespace {

using detail::fail;

// Shared memory on a CPU is scratch, and is of use only while it stays in a core's cache.
constexpr std::int64_t most_shared_bytes_on_cpu = 1 << 20;
// A launch with fewer threads and elements than this stays on the calling thread.
constexpr std::int64_t least_shared_work = 4096;
constexpr std::int64_t tasks_per_thread = 16;

bool is_cpu(const device::Target& target) { return target.family == device::Target::Family::cpu; }

// One of the forms that `script` may be launched in. All have the same barriers and shared memory.
Form any_form(const Script& script) {
  Form form{.parallel_rank = script.grid_rank, .heavy = Heavy{Primitive::custom}};
  int first_size = script.grid_rank;
  for (const Memory& memory : script.memories) {
    if (memory.space != Memory::Space::argument) break;
    form.heavy->operands.push_back(form.buffer_count);
    Access& access = form.accesses.emplace_back(Access{form.buffer_count++, memory.dtype, {}, first_size});
    access.steps.resize(memory.shape.size(), Step::one);
    first_size = access.extent(access.rank());
  }
  form.accesses.push_back({form.buffer_count++, int64, {}, first_size});
  return form;
}

std::int64_t largest_operand(const Fusion& fusion) {
  std::int64_t largest = 0;
  for (const int number : fusion.form.heavy->operands) {
    if (number < 0) continue;
    const Access& access = fusion.form.accesses[number];
    largest = std::max(largest, fusion.points(access.extent(0), access.extent(access.rank())));
  }
  return largest;
}

}  // namespace

void check(const Script& script, const device::Target& target, std::string_view device) {
  if (script.threads > target.max_workgroup) {
    fail(ErrorKind::value, script.name, ": a workgroup of ", script.threads, " threads is more than the ",
         target.max_workgroup, " that ", device, " allows");
  }
  const kernel::Kernel kernel = emit(script, any_form(script), target);
  if (kernel::find_divergent_meeting(kernel) >= 0) {
    fail(
        ErrorKind::value, script.name,
        ": every thread of a workgroup must reach a barrier or a workgroup or subgroup operation, but one is "
        "under a condition or in a loop that depends on the thread");
  }
  const std::int64_t bytes = kernel::SharedLayout(kernel).bytes;
  const std::int64_t most_bytes = is_cpu(target) ? most_shared_bytes_on_cpu : target.shared_bytes;
  if (bytes > most_bytes) {
    fail(ErrorKind::value, script.name, ": ", bytes, " bytes of shared memory are more than the ", most_bytes,
         " that ", device, " allows");
  }
}

Lowering lower(const Fusion& fusion, const device::Target& target, int threads) {
  const std::shared_ptr<const Script> script = script_of(fusion.form);
  const std::int64_t workgroups = fusion.parallel_points();
  KernelLaunch launch{.tasks = workgroups};
  if (!is_cpu(target)) {
    launch.emit = [script, &target](const Form& form) { return emit(*script, form, target); };
    return {{std::move(launch)}};
  }
  const bool is_small = std::max(workgroups * script->threads, largest_operand(fusion)) < least_shared_work;
  const std::int64_t each = is_small ? workgroups : ceil_divide(workgroups, tasks_per_thread * threads);
  kernel::Kernel kernel = emit(*script, fusion.form, target);
  launch.sizes = {each, workgroups};
  launch.tasks = ceil_divide(workgroups, each);
  launch.scratch_bytes = kernel::thread_loops_scratch_bytes(kernel);
  launch.emit = [kernel = std::move(kernel), first_size = static_cast<int>(fusion.sizes.size())](
                    const Form&) { return kernel::with_threads_as_loops(kernel, first_size); };
  return {{std::move(launch)}};
}

}  // namespace frit::lower::custom
