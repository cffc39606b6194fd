#pragma once

#include <limits>
#include <span>

#include "lower/custom/script.hpp"
#include "lower/lower.hpp"

// A user's kernel is a fusion with nothing in it but a heavy node. Its axes are the grid's, and its
// attributes are the script's identity and the number of batch axes. Each argument is an operand or a scalar
// term; an empty one has no buffer. An operand's steps are all `one` after its batch axes if those elements
// are in row-major order, else the last is `one` if its stride is. The last access of a checked kernel is its
// index report.
namespace frit::lower::custom {

/// In one launch.
inline constexpr std::int64_t most_workgroups = std::numeric_limits<std::int32_t>::max();

inline bool is_custom(const Form& form) { return form.heavy && form.heavy->primitive == Primitive::custom; }

inline std::shared_ptr<const Script> script_of(const Form& form) {
  return find_script(form.heavy->attributes[0]);
}

/// What `explain`, the profiler and generated code call it. The prefix keeps it clear of any language's
/// words.
inline std::string kernel_name(const Script& script) { return "custom_" + script.name; }

Lowering lower(const Fusion& fusion, const device::Target& target, int threads);

/// Throws if `target` cannot run `script`, or if its threads could part ways at a barrier.
void check(const Script& script, const device::Target& target, std::string_view device);

/// `script` in kernel IR, with a task for each workgroup.
kernel::Kernel emit(const Script& script, const Form& form, const device::Target& target);

/// The message for a report that failed. `shapes` are those of the arguments, without their batch axes.
std::string describe_failure(const Script& script, std::span<const Shape> shapes, std::int64_t failed,
                             std::int64_t index);

}  // namespace frit::lower::custom
