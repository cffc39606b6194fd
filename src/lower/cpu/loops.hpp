#pragma once

#include <functional>
#include <vector>

#include "device/target.hpp"
#include "dtype/sizes.hpp"
#include "lower/indexing.hpp"

namespace frit::lower::cpu {

using device::Target;
using kernel::Builder;
using kernel::Operand;
using kernel::Variable;

/// Into how many tasks to divide work of this many scalar instructions. Small work stays on the calling
/// thread.
std::int64_t task_count(std::int64_t work, int threads);

/// How a loop takes its elements.
struct Vectors {
  int lanes;   ///< In one register.
  int unroll;  ///< Registers in a step of the main loop, for independent work; 0 if there is no main loop.

  int wide() const { return lanes * unroll; }
};

/// What suits the body of `form`.
Vectors choose_vectors(const Form& form, const Target& target);

/// Covers [`begin`, `end`) with `body(index, lanes, count)`: wide steps with no count, then masked ones.
void for_vectors(Builder& builder, const Operand& begin, const Operand& end, Vectors vectors,
                 const std::function<void(Value, int, Value)>& body);

/// Runs `body(position, indices)` for the row-major positions [`first`, `last`), and divides only at the
/// start.
void for_positions(Builder& builder, const std::vector<Value>& extents, const Operand& first,
                   const Operand& last, const std::function<void(Value, const std::vector<Value>&)>& body);

/// For each term, whether it changes along `axis`.
std::vector<bool> varies_along(const Form& form, int axis);

/// Prefetches `lanes` consecutive elements.
void prefetch_lanes(Value first, int lanes);

/// Prefetches what will be written at `point`, and read one step further along `axis`.
void fetch_ahead(const Form& form, const Body& body, const Point& point, int axis);

/// Runs `visit(point, index)` on each element of `row` from `begin` to `end` along `axis`. Meanwhile it
/// fetches the next row of whatever is gathered from or scattered to, where the processor sees no order.
void for_elements(const Form& form, const Body& body, const Point& row, int axis, Value begin, Value end,
                  const std::function<void(const Point&, Value)>& visit);

/// Hands out a task's scratch memory. `Size` is an integer when planning and a `Value` when emitting, so that
/// one function lays it out for both.
template <class Size>
struct ScratchLayout {
  Size end;

  /// The byte offset of room for `count` elements, and for a vector's overrun.
  Size take(Size count, DType dtype) {
    constexpr int overrun = 512;
    return std::exchange(end, end + ((count * dtype.size_in_bytes() + overrun + 63) & -64));
  }
};

}  // namespace frit::lower::cpu
