#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <string_view>

#include "frit/scalar.hpp"
#include "frit/shape.hpp"

/// The untyped calls beneath frit/kernel.hpp. Each adds to the kernel that its thread is recording.
namespace frit::kernels::recorder {

/// One action of one recording: a value, a variable or an array.
struct Handle {
  std::uint64_t recording = 0;
  int action = -1;
  bool is_variable = false;
};

/// The handle that a value, a position or an array keeps to itself.
template <class Holder>
Handle handle_of(const Holder& holder) {
  return holder.handle_;
}

Handle constant(DType dtype, const Scalar& number);
/// An elementwise operation by its name.
Handle apply(std::string_view operation, DType result, std::initializer_list<Handle> operands);
Handle splat(Handle value, int lanes);
Handle make_vector(std::span<const Handle> lanes);
Handle extract(Handle vector, int lane);

Handle variable(Handle initial);
Handle read(Handle variable);
void write(Handle variable, Handle value);

Handle allocate(DType dtype, const Shape& shape, bool is_shared);
int rank(Handle array);
Handle extent(Handle array, int axis);
Handle load(Handle array, std::span<const Handle> indices, int lanes);
Handle load_flat(Handle array, Handle position);
/// These change the elements that the load `place` reads.
void store(Handle place, Handle value);
Handle atomic(std::string_view operation, Handle place, Handle value);

Handle subgroup_xor(Handle value, int mask);
Handle subgroup_read(Handle value, Handle place);
Handle subgroup_reduce(std::string_view operation, Handle value);
Handle workgroup_reduce(std::string_view operation, Handle value);

}  // namespace frit::kernels::recorder
