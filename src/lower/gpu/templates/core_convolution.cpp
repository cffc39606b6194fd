// Convolution on matrix units. Both operands are first laid out along their inner index, so that each of the
// pipeline's asynchronous copies takes 16 bytes of one pixel, or zeros for padding.

#include "lower/gpu/templates/convolution.hpp"
#include "lower/gpu/templates/core_matmul.hpp"

namespace frit::lower::gpu::templates {
namespace {

using kernel::copy_bytes;

struct Variant {
  CoreVariant core;
  PatchVariant patches;
};

class CoreConvolution : public CoreTemplate {
 public:
  CoreConvolution(const Form& form, const Target& target, const Variant& variant)
      : CoreTemplate(form, target, variant.core),
        patches_(form, variant.patches, view(variant.patches.weights), view(variant.patches.images), batch_),
        element_bytes_(variant.core.element.size_in_bytes()) {
    for (int further = 0; further < block_.width; further += lines_at_once()) {
      columns_.push_back(
          patches_.column(patches_.number(block_.first_column) + patches_.number(line() + further)));
    }
    patches_.place_block(block_, first_row_);
  }

 private:
  static constexpr int chunks = kernel::panel_line_bytes / copy_bytes;

  // A thread copies the same chunk of several lines, so it has one step and one inner index.
  int lines_at_once() const { return threads_ / chunks; }
  Value line() const { return thread_ / chunks; }

  void fill_tiles(const SharedTile& a, const SharedTile& b, Value start) override {
    const int lanes = copy_bytes / element_bytes_;
    const Value chunk = thread_ % chunks;
    const std::vector<Value> place =
        unflatten(patches_.number(start_) + patches_.number(start + chunk * lanes),
                  {Value(), (patches_.inner() + (lanes - 1)) & -lanes});
    const Patches::Step step = patches_.step(min(place[0], patches_.steps() - 1));
    const Value inner = place[1];
    const Value bytes =
        select(place[0] < patches_.steps(), clamp_count(patches_.inner() - inner, lanes) * element_bytes_, 0);
    const auto copy = [&](const SharedTile& tile, int further, Value source, Value inside) {
      copy_async(advance(advance(tile.start, tile.offset(line(), chunk)), further * kernel::panel_line_bytes),
                 bitcast(source, uint8), select(inside, bytes, 0));
    };
    for (int further = 0; further < a.lines; further += lines_at_once()) {
      const auto element =
          patches_.weight(patches_.number(first_row_) + patches_.number(line() + further), step);
      copy(a, further, patches_.weight_address(element, inner), element.inside);
    }
    for (int further = 0; further < b.lines; further += lines_at_once()) {
      const auto element = patches_.pixel(columns_[further / lines_at_once()], step);
      copy(b, further, patches_.pixel_address(element, inner), element.inside);
    }
  }

  Patches patches_;
  int element_bytes_;
  std::vector<Patches::Shift> columns_;
};

bool needs_repacking(const Strided& array, DType element) {
  return array.dtype != element || element == DType::flex32 || !array.has_aligned_lines(-1, copy_bytes);
}

// A copy takes squares of its last two axes, so it is quicker if the spatial axes are one.
Strided repack_images(Convolution& convolution, DType element) {
  const Strided& images = convolution.images;
  Strided flat = images;
  int outermost = 4;
  for (; outermost > 2; --outermost) {
    const int axis = outermost - 1;
    if (flat.extents[axis] > 1 && flat.strides[axis] != flat.extents[4] * flat.strides[4]) break;
    flat.extents[4] *= std::exchange(flat.extents[axis], 1);
  }
  Strided copy = repack(convolution, flat, element, true, copy_bytes);
  copy.extents = images.extents;
  for (int axis = 3; axis >= outermost; --axis)
    copy.strides[axis] = copy.strides[axis + 1] * copy.extents[axis + 1];
  return copy;
}

}  // namespace

std::optional<DType> core_element(const Convolution& convolution) {
  // With fewer, most of each copy would be padding.
  constexpr int least_inner = 3;
  if (matrix_units(convolution.target) == MatrixUnits::none || convolution.wide() != float32 ||
      convolution.inner() < least_inner) {
    return std::nullopt;
  }
  const DType left = convolution.weights.dtype;
  const DType right = convolution.images.dtype;
  // The result is f32, and so is the cotangent that meets a flex32 operand.
  if (left == DType::flex32 || right == DType::flex32) return DType::flex32;
  const auto element_of = [](DType dtype) { return dtype.size_in_bytes() == 1 ? float16 : dtype; };
  if (element_of(left) != element_of(right) || element_of(left).size_in_bytes() != 2) return std::nullopt;
  return element_of(left);
}

void plan_core_convolution(Convolution& convolution, DType element) {
  if (needs_repacking(convolution.weights, element))
    convolution.weights = repack(convolution, convolution.weights, element, true, copy_bytes);
  if (needs_repacking(convolution.images, element)) convolution.images = repack_images(convolution, element);
  convolution.set_depth(convolution.step_count() *
                        round_up(convolution.inner(), copy_bytes / element.size_in_bytes()));
  LaunchPlan plan(convolution.fusion, "convolution by cores");
  const auto [kind, cut] = choose_core_kind(convolution, plan, element);
  const PatchVariant patches = convolution.describe(plan);
  add_launches(convolution, plan, cut, convolution.most_lanes(),
               [&, kind = kind](const BlockVariant& blocks, std::int64_t tasks) {
                 plan.add_to<CoreConvolution>(convolution.lowering, convolution.target,
                                              Variant{{blocks, kind, element, false, false}, patches}, tasks);
               });
}

}  // namespace frit::lower::gpu::templates
