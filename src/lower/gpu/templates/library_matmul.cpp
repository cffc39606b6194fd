// A matmul with no epilogue, as a call to the vendor's library. Only tuning chooses it.

#include <algorithm>

#include "device/library_product.hpp"
#include "lower/choices.hpp"
#include "lower/gpu/templates/matmul.hpp"

namespace frit::lower::gpu::templates {
namespace {

namespace library_product = device::library_product;

// Whether the fusion only stores the product, in row-major order and in aligned rows.
bool is_plain(const Matmul& matmul) {
  const Fusion& fusion = matmul.fusion;
  const Form& form = fusion.form;
  if (form.terms.size() != 1 || form.stores.size() != 1) return false;
  const Access& access = form.accesses[form.stores[0].access];
  for (int axis = 0; axis < form.rank(); ++axis) {
    if (fusion.sizes[axis] > 1 && fusion.sizes[access.stride(axis)] != fusion.points(axis + 1, form.rank()))
      return false;
  }
  const int unit = library_product::alignment / access.dtype.size_in_bytes();
  return fusion.alignments[access.buffer] >= library_product::alignment &&
         fusion.sizes[access.offset()] % unit == 0 && matmul.columns() % unit == 0;
}

// An operand as the library takes it: lines that do not overlap, and one stride between batches.
struct Lines {
  std::int64_t stride, batch_stride;
  bool along_depth;
};

std::optional<Lines> lines_of(const Strided& operand) {
  const bool along_depth = operand.runs_along_last();
  const int along = along_depth ? -1 : -2;
  const int across = along_depth ? -2 : -1;
  Lines lines{operand.stride(across), 0, along_depth};
  if (!operand.has_aligned_lines(along, library_product::alignment) || operand.extent(across) == 1 ||
      lines.stride < operand.extent(along))
    return std::nullopt;
  std::int64_t batches = 1;
  for (int axis = operand.rank() - 3; axis >= 0; batches *= operand.extents[axis--]) {
    if (operand.extents[axis] == 1) continue;
    if (batches == 1) lines.batch_stride = operand.strides[axis];
    if (lines.batch_stride < 0 || operand.strides[axis] != batches * lines.batch_stride) return std::nullopt;
  }
  return lines;
}

}  // namespace

bool plan_library_matmul(Matmul& matmul) {
  const Fusion& fusion = matmul.fusion;
  const DType dtype = fusion.form.heavy->dtype;
  constexpr std::int64_t most_batches = 65535;  // The library's kernels give them one axis of a grid.
  if (matmul.target.has_matmul_library == nullptr || !dtype.is_float() || dtype.size_in_bytes() < 2 ||
      matmul.a.dtype != dtype || matmul.b.dtype != dtype || !is_plain(matmul) ||
      fusion.parallel_points() >= 1 << 30 || matmul.batches() > most_batches)
    return false;
  const std::optional<Lines> a = lines_of(matmul.a);
  const std::optional<Lines> b = lines_of(matmul.b);
  // The library is large, so it is looked for only once it is wanted.
  if (!a || !b || choose(fusion, "library", 0, {1}) == 0 || !matmul.target.has_matmul_library()) return false;

  kernel::Kernel call{.name = library_product::kernel_name(dtype), .workgroup_size = 1, .blocks = {{}}};
  KernelLaunch launch{detail::text("library ", matmul.a.buffer, ' ', matmul.b.buffer)};
  const auto add = [&](int buffer, std::initializer_list<std::int64_t> numbers) {
    call.parameters.push_back({kernel::ParameterKind::buffer, buffer, {kernel::memory_type(dtype), 1, true}});
    for (const std::int64_t number : numbers) {
      call.parameters.push_back({kernel::ParameterKind::size,
                                 static_cast<int>(fusion.sizes.size() + launch.sizes.size()),
                                 {int64}});
      launch.sizes.push_back(number);
    }
  };
  const Access& result = fusion.form.accesses[fusion.form.stores[0].access];
  add(matmul.a.buffer, {matmul.a.offset, a->stride, a->batch_stride, a->along_depth ? 0 : 1});
  add(matmul.b.buffer, {matmul.b.offset, b->stride, b->batch_stride, b->along_depth ? 1 : 0});
  add(result.buffer, {fusion.sizes[result.offset()]});
  add(add_temporary(fusion, matmul.lowering, uint8, library_product::workspace_bytes),
      {matmul.rows(), matmul.columns(), matmul.depth(), matmul.batches()});
  launch.emit = [call](const Form&) { return call; };
  matmul.lowering.launches.push_back(std::move(launch));
  return true;
}

}  // namespace frit::lower::gpu::templates
