#include "lower/gpu/addressing.hpp"

#include <algorithm>
#include <cstdlib>

namespace frit::lower::gpu {
namespace {

// It leaves room for a counter to pass its end by the threads of a whole launch.
constexpr std::int64_t narrow_limit = std::int64_t{3} << 29;

bool is_heavy_operand(const Form& form, int access) {
  return form.heavy && std::ranges::find(form.heavy->operands, access) != form.heavy->operands.end();
}

std::int64_t extent(const Fusion& fusion, int access, int axis) {
  const bool has_own_axes = is_heavy_operand(fusion.form, access);
  return fusion.sizes[has_own_axes ? fusion.form.accesses[access].extent(axis) : axis];
}

bool is_narrow(const Fusion& fusion, int number) {
  const Access& access = fusion.form.accesses[number];
  std::int64_t reach = std::abs(fusion.sizes[access.offset()]);
  for (int axis = 0; axis < access.rank() && reach < narrow_limit; ++axis) {
    reach += (extent(fusion, number, axis) - 1) * std::abs(fusion.sizes[access.stride(axis)]);
  }
  return reach < narrow_limit;
}

}  // namespace

bool is_aligned(const Fusion& fusion, int number, int axis, int lanes) {
  const Access& access = fusion.form.accesses[number];
  if (access.buffer < 0 || fusion.sizes[access.stride(axis)] != 1) return false;
  const int element_bytes = access.dtype.size_in_bytes();
  const int bytes = std::min(lanes * element_bytes, kernel::widest_access);
  const auto fits = [&](int place) { return fusion.sizes[place] * element_bytes % bytes == 0; };
  for (int other = 0; other < access.rank(); ++other) {
    if (other != axis && extent(fusion, number, other) > 1 && !fits(access.stride(other))) return false;
  }
  return fusion.alignments[access.buffer] >= bytes && fits(access.offset()) && fits(access.extra());
}

Addressing find_addressing(const Fusion& fusion, int axis, int lanes) {
  const Form& form = fusion.form;
  Addressing result{fusion.points(0, form.rank()) < narrow_limit ? int32 : int64, {}};
  for (int access = 0; access < std::ssize(form.accesses); ++access) {
    if (!is_narrow(fusion, access)) result.index = int64;
    result.aligned.push_back(lanes > 1 && !is_heavy_operand(form, access) &&
                             is_aligned(fusion, access, axis, lanes));
  }
  return result;
}

std::string to_string(const Addressing& addressing) {
  std::string result = addressing.index == int32 ? " narrow " : " wide ";
  for (const bool aligned : addressing.aligned) result += aligned ? 'a' : '-';
  return result;
}

}  // namespace frit::lower::gpu
