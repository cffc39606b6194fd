// Copies an operand into the form that matrix units take, so that their kernels know only that one. A
// workgroup moves a square through shared memory, reading and writing each side along its lines.

#include "kernel/math/support.hpp"
#include "kernel/matrix.hpp"
#include "lower/gpu/templates/matmul.hpp"

namespace frit::lower::gpu::templates {
namespace {

constexpr int side = 64;
constexpr int threads = 256;

// The last axis of both arrays is the one that the copy's lines run along.
struct Variant {
  Access source, copy;
  bool transposes;
};

// The nearest number with 11 significant bits. Matrix units would drop the rest, which is biased.
Value round_to_tf32(Value x) {
  const Value rounded = bitcast((bitcast(x, uint32) + 0x1000) & 0xFFFF'E000, float32);
  // A NaN keeps a bit that they read, and nothing finite becomes infinite.
  return select(abs(x) < 0x1.FFCp127, rounded,
                select(kernel::math::is_nan(x), kernel::math::not_a_number, x));
}

class Repack : Template {
 public:
  Repack(const Form& form, const Target& target, const Variant& variant)
      : Template(form, target, {1, {}}, threads), variant_(variant) {}

  kernel::Kernel emit() {
    const OperandView source = view(variant_.source);
    const OperandView copy = view(variant_.copy);
    std::vector<Value> extents = copy.outer_extents(2);
    for (const int axis : {-2, -1}) extents.push_back((copy.extent(axis) + (side - 1)) / side);
    for (Value& extent : extents) extent = convert(extent, int32);
    std::vector<Value> corner = unflatten(task(), extents);
    for (Value& index : corner) index = convert(index, int64);
    const Value first_line = corner.end()[-2] = corner.end()[-2] * side;
    const Value first_place = corner.back() = corner.back() * side;
    const Value lines = clamp_count(copy.extent(-2) - first_line, side);
    const Value places = clamp_count(copy.extent(-1) - first_place, side);

    const DType stored = kernel::memory_type(copy.dtype());
    const int lanes = kernel::copy_bytes / stored.size_in_bytes();
    const int stride = side + 4 / stored.size_in_bytes();
    const Value room = builder_.shared(stored, std::int64_t{side} * stride);
    std::vector<std::pair<Value, Value>> loaded;
    for (int first = 0; first < side; first += threads / side) {
      Value line = thread_ / side + first;
      Value place = thread_ % side;
      if (variant_.transposes) std::swap(line, place);
      const Value index = convert(min(line, lines - 1), int64) * source.stride(-2) +
                          convert(min(place, places - 1), int64) * source.stride(-1);
      loaded.emplace_back(line * stride + place, load(source.at(corner), index));
    }
    for (const auto& [index, element] : loaded) store(room, index, converted(element));
    builder_.barrier();

    // A line of the copy has room for whole vectors.
    const int across = side / lanes;
    const Value place = thread_ % across * lanes;
    builder_.loop(thread_ / across, select(place < places, lines, 0), threads / across, [&](Value line) {
      store_aligned(advance(copy.at(corner), place), convert(line, int64) * copy.stride(-2),
                    load(room, line * stride + place, lanes));
    });
    return builder_.finish();
  }

 private:
  Value converted(Value element) const {
    const DType from = variant_.source.dtype;
    const DType to = variant_.copy.dtype;
    if (to == DType::flex32) return round_to_tf32(decode(element, from, target_.features));
    return from == to ? element : encode(decode(element, from, target_.features), to, target_.features);
  }

  const Variant& variant_;
};

}  // namespace

Strided repack(Matmul& matmul, const Strided& source, DType element, bool along_last, int line_unit) {
  if (!along_last) return repack(matmul, source.transposed(), element, true, line_unit).transposed();

  // Batches that are one matrix are copied once.
  Strided copy{-1, element, 0, source.extents, source.strides, kernel::widest_access};
  const int last = copy.rank() - 1;
  copy.strides[last] = 1;
  std::int64_t count = round_up(copy.extents[last], line_unit / element.size_in_bytes());
  std::int64_t tasks = ceil_divide(copy.extent(-2), side) * ceil_divide(copy.extent(-1), side);
  copy.strides[last - 1] = std::exchange(count, count * copy.extents[last - 1]);
  for (int axis = last - 2; axis >= 0; --axis) {
    if (source.strides[axis] == 0) copy.extents[axis] = 1;
    if (source.strides[axis] != 0) copy.strides[axis] = std::exchange(count, count * copy.extents[axis]);
    tasks *= copy.extents[axis];
  }
  copy.buffer = add_temporary(matmul.fusion, matmul.lowering, element, count);

  LaunchPlan plan(matmul.fusion, "repack");
  const Variant variant{plan.array(source), plan.array(copy), !source.runs_along_last()};
  plan.note(variant.transposes);
  plan.add_to<Repack>(matmul.lowering, matmul.target, variant, tasks);
  copy.extents = source.extents;
  return copy;
}

}  // namespace frit::lower::gpu::templates
