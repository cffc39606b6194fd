#include "device/binder.hpp"

#include <algorithm>
#include <bit>
#include <limits>

#include "dtype/sizes.hpp"
#include "frit/detail/message.hpp"

namespace frit::device {
namespace {

using kernel::ParameterKind;

// Every device has this many workgroups along y.
constexpr std::int64_t most_rows = 65535;

}  // namespace

// An index within a window is an i32, even of bytes.
std::int64_t window_bytes_within(std::uint64_t range) {
  return static_cast<std::int64_t>(std::bit_floor(std::min(range, std::uint64_t{1} << 31)));
}

Binder::Binder(const kernel::Kernel& kernel, const BindingRules& rules)
    : name_(kernel.name),
      rules_(rules),
      argument_count_(shader::argument_bytes(kernel) / sizeof(std::uint64_t)) {
  const std::vector<shader::ArrayUse> uses = shader::find_array_uses(kernel);
  for (std::size_t id = 0; id < uses.size(); ++id) {
    const kernel::Instruction& it = kernel.instructions[id];
    if (it.opcode != kernel::Opcode::parameter || !it.type.pointer) continue;
    buffers_.push_back(static_cast<int>(it.immediate));
    if (uses[id].is_written) written_.push_back(buffers_.back());
  }
  std::ranges::sort(buffers_);
}

void Binder::bind(const Launch& launch, const Bindings& bindings, BoundLaunch& bound) const {
  bound.arguments.assign(1, launch.tasks);
  for (const auto& [kind, value] : launch.arguments) {
    bound.arguments.push_back(kind == ParameterKind::buffer   ? bindings.buffers[value].byte_offset
                              : kind == ParameterKind::scalar ? bindings.scalars[value]
                                                              : value);
  }
  bound.arguments.resize(argument_count_);
  bind_buffers(launch, bindings, bound);
  fold_grid(launch.tasks, bound);
}

void Binder::bind_buffers(const Launch& launch, const Bindings& bindings, BoundLaunch& bound) const {
  const auto buffer_at = [&](int position) {
    return bindings.buffers[launch.arguments[position].value].buffer;
  };
  std::vector<shader::BufferUse>& uses = bound.variant.uses;
  uses.assign(launch.arguments.size(), {});
  bound.ranges.clear();
  bool is_plain = true;
  for (const int position : buffers_) {
    Buffer* const buffer = buffer_at(position);
    const std::int64_t bytes = std::max<std::int64_t>(round_up(std::ssize(*buffer), 16), 16);
    const auto windows = static_cast<int>(ceil_divide(bytes, rules_.window_bytes));
    // Parameters on one buffer share their bindings where they must, and where those are many.
    const auto is_same = [&](int other) {
      return other == position || ((rules_.forbids_aliases || windows > 1) && buffer_at(other) == buffer);
    };
    const bool is_written = std::ranges::any_of(written_, is_same);
    const int owner = is_written || windows > 1 ? *std::ranges::find_if(buffers_, is_same) : position;
    uses[position] = {owner, windows};
    is_plain &= uses[position] == shader::BufferUse{position, 1};
    for (std::int64_t offset = 0; owner == position && offset < bytes; offset += rules_.window_bytes) {
      bound.ranges.push_back({buffer, offset, std::min(rules_.window_bytes, bytes - offset), is_written});
    }
  }
  if (is_plain) uses.clear();
  bound.variant.window_bytes = is_plain ? 0 : rules_.window_bytes;
  if (std::ssize(bound.ranges) > rules_.max_bindings) {
    detail::fail(ErrorKind::device, "kernel ", name_, ": its buffers take ", bound.ranges.size(),
                 " bindings of up to ", rules_.window_bytes, " bytes, and the device has ",
                 rules_.max_bindings);
  }
}

void Binder::fold_grid(std::int64_t tasks, BoundLaunch& bound) const {
  const std::int64_t rows = std::max<std::int64_t>(ceil_divide(tasks, rules_.max_grid), 1);
  const std::int64_t columns = ceil_divide(tasks, rows);
  if (rows > most_rows || rows * columns > std::numeric_limits<std::int32_t>::max()) {
    detail::fail(ErrorKind::device, "kernel ", name_, ": cannot launch ", tasks,
                 " workgroups: the most is below 2^31");
  }
  bound.grid = {static_cast<std::uint32_t>(columns), static_cast<std::uint32_t>(rows)};
  bound.variant.is_folded = rows > 1;
}

}  // namespace frit::device
