#pragma once

#include <cstdint>
#include <vector>

#include "kernel/ir.hpp"

/// What GLSL and WGSL share. They have no pointers: a kernel indexes arrays that are bound to it, each of
/// limited length, and reads all else from one block of arguments.
namespace frit::shader {

/// How one buffer parameter reaches its memory.
struct BufferUse {
  /// The position among the kernel's parameters of the first that has the same bindings: its own, if none
  /// does.
  int owner = 0;
  /// How many bindings its buffer takes.
  int windows = 1;

  friend auto operator<=>(const BufferUse&, const BufferUse&) = default;
};

/// What is known only at a launch, and needs other code. The default serves nearly every launch.
struct Variant {
  /// One for each parameter, of any kind. Empty if every buffer has one binding to itself.
  std::vector<BufferUse> uses;
  /// The length of each window but a buffer's last: a power of two up to 2^31. 0 if `uses` is empty.
  std::int64_t window_bytes = 0;
  /// Whether the grid has several rows, and so may have more workgroups than there are tasks.
  bool is_folded = false;

  friend auto operator<=>(const Variant&, const Variant&) = default;
};

/// The bytes in a kernel's block of arguments, a multiple of 16. The block is 64-bit numbers, low word first:
/// the count of tasks, and then for each parameter a size, a scalar's bits, or the bytes from the start of a
/// buffer's first binding to where it points.
std::size_t argument_bytes(const kernel::Kernel& kernel);

/// `kernel` without pointers. Passes that emulate types run after this one. In the result:
/// - A buffer parameter's index is the number of its binding. They count from 0 in the order of the owners,
///   and then of each one's windows.
/// - Every other parameter is a u32 scalar, whose index is that of a 32-bit word in the block of arguments.
/// - The only pointers are those of `parameter`, `shared`, `array` and `table`, and only `load`, `store` and
///   `atomic` take them. So each array has one element type: where it had several, the narrowest.
/// - Each index is a constant or a `convert` from i32, and is not negative.
/// - `task_index` is below 2^31. A dialect spells it as the workgroup's y times the grid's width, plus its x.
kernel::Kernel bind_arrays(const kernel::Kernel& kernel, const Variant& variant = {});

/// The instruction that makes the array into which `pointer` points.
kernel::Id array_of(const kernel::Kernel& kernel, kernel::Id pointer);

/// What a kernel does with one array.
struct ArrayUse {
  bool is_read = false;
  bool is_written = false;  ///< By a store or an atomic.
};

/// For each instruction that makes an array, its use.
std::vector<ArrayUse> find_array_uses(const kernel::Kernel& kernel);

}  // namespace frit::shader
