#pragma once

#include <array>

#include "graph/window.hpp"
#include "lower/gpu/templates/matmul.hpp"

/// A convolution, its transpose and its filters' gradient are each a product of weights and of patches that
/// are never stored. A column of the patches is a *place* in one *item*, and their depth is a *step* of the
/// window at one *inner* index.
///
/// | | weights | rows | items | places | steps | inner |
/// |---|---|---|---|---|---|---|
/// | forward | filters | filters | the batch | positions | taps | channels |
/// | transposed | filters | channels | the batch | one phase of an image | that phase's taps | filters |
/// | filters' gradient | cotangent | filters | channels | taps | positions | the batch |
///
/// A phase is the places that leave one remainder by the stride. There is a product for each group and phase.
namespace frit::lower::gpu::templates {

/// What the form alone says of a convolution.
struct Sliding {
  explicit Sliding(const Form& form);

  /// The number of phases along an axis. With a dilation there is one, and the taps that miss count as 0.
  std::int64_t period(int axis) const {
    return window.transposed && window[axis].dilation == 1 ? window[axis].stride : 1;
  }
  std::int64_t phases() const { return period(0) * period(1) * period(2); }

  graph::Window window;
  bool is_filter_gradient;
};

/// What kernels know of the operands.
struct PatchVariant {
  Access weights, images;
  std::array<int, 3> places, steps;  // Numbers of sizes, or -1 along an axis that nothing slides on.
  DType index;
};

/// A convolution that is being planned. The matmul's operands have extents but no memory.
struct Convolution : Matmul {
  Convolution(const Fusion& planned, const Target& device);

  std::int64_t inner() const { return images.extent(-1); }
  std::int64_t step_count() const { return element_count(steps); }
  void set_depth(std::int64_t depth) { a.extents.back() = b.extents.back() = depth; }
  /// The most consecutive columns that are neighbours in the result.
  int most_lanes() const { return sliding.phases() == 1 ? 8 : 1; }
  PatchVariant describe(LaunchPlan& plan) const;

  Sliding sliding;
  Strided weights;  ///< [groups, rows, steps of all phases, inner]
  Strided images;   ///< [items, groups, D, H, W, inner]
  Shape places;     ///< Of all phases.
  Shape steps;      ///< Of one.
};

/// Finds the elements of one product's operands. Numbers are of `PatchVariant::index`.
class Patches {
 public:
  /// What a column, or a step, adds to an element's index and to its coordinates in the image.
  struct Shift {
    Value index;
    std::array<Value, 3> coordinates;
  };
  struct Step {
    Shift in_image;
    Value in_weights;
    Value exists;  ///< Whether this phase has it.
  };
  /// An element at inner index 0. If it is not `inside` it counts as 0, and `index` is merely safe to read.
  struct Element {
    Value index, inside;
  };

  Patches(const Form& form, const PatchVariant& variant, const OperandView& weights,
          const OperandView& images, Value product);

  Value number(Value value) const { return convert(value, index_); }
  Value rows() const { return number(weights_.extent(1)); }
  Value columns() const { return columns_; }
  Value steps() const { return step_count_; }
  Value inner() const { return number(images_.extent(-1)); }

  /// A column past the last stands for the last. With `further`, it is that many on along the last axis.
  Shift column(Value column, int further = 0) const;
  Step step(Value step) const;
  /// Likewise for a row.
  Element weight(Value row, const Step& step) const;
  Element pixel(const Shift& column, const Step& step) const;
  /// Pointers to an element at an inner index.
  Value weight_address(const Element& element, Value inner) const;
  Value pixel_address(const Element& element, Value inner) const;

  /// The row and column of the node's result.
  std::pair<Value, Value> locate(Value row, Value column) const;
  /// Makes a block of the product find its place in the result. `first_row` is within this product.
  void place_block(ResultBlock& block, Value first_row) const;

 private:
  struct Axis {
    int number;
    Value places, steps, phase;
  };

  // The item, and then the place along each of `axes_`.
  std::vector<Value> split_column(Value column) const;
  bool divides(int axis) const;
  Shift shift(Value index, const std::array<Value, 3>& coordinates) const;

  Builder& builder_;
  Sliding sliding_;
  const PatchVariant& variant_;
  DType index_;
  OperandView weights_, images_;
  std::vector<Axis> axes_;
  Value group_, columns_, step_count_;
};

/// The type in which matrix units would multiply, if they suit this convolution.
std::optional<DType> core_element(const Convolution& convolution);

void plan_core_convolution(Convolution& convolution, DType element);
void plan_thread_convolution(Convolution& convolution);
/// Whether a thread's loops could cover the depth without shared memory.
bool allows_direct_convolution(const Convolution& convolution);
void plan_direct_convolution(Convolution& convolution);

}  // namespace frit::lower::gpu::templates
