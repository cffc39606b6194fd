// The stage of a user's kernel, in the form that lower/custom/custom.hpp describes.

#include "schedule/custom.hpp"

#include <algorithm>

namespace frit::schedule {
namespace {

using lower::Step;
using lower::Term;

class CustomStageBuilder {
 public:
  CustomStageBuilder(const Tape& tape, int entry)
      : tape_(tape),
        entry_(entry),
        custom_(graph::Custom::of(tape[entry].operation)),
        form_(stage_.fusion.form) {}

  Stage run() {
    form_.parallel_rank = static_cast<int>(custom_.grid.size());
    form_.heavy = lower::Heavy{Primitive::custom, {}, {custom_.identity, custom_.batch_rank}};
    stage_.fusion.sizes.assign(custom_.grid.begin(), custom_.grid.end());
    std::vector<int> written;
    int next_result = entry_ + 1;
    for (std::size_t place = 0; place < custom_.roles.size(); ++place) {
      const graph::Role role = custom_.roles[place];
      const int operand = graph::makes_output(role) ? next_result++ : tape_[entry_].inputs[place];
      if (is_scalar_parameter(tape_, operand, role)) {
        add_scalar(tape_[tape_.alias(operand).base]);
        continue;
      }
      form_.heavy->operands.push_back(add_operand(operand));
      if (!graph::makes_output(role)) continue;
      form_.heavy->dtype = tape_[operand].dtype();
      if (tape_[operand].count() > 0) written.push_back(form_.heavy->operands.back());
    }
    for (const int access : written) form_.stores.push_back({static_cast<int>(form_.terms.size()), access});
    form_.terms.push_back({Term::Kind::heavy, {}, form_.heavy->dtype});
    if (custom_.reports)
      add_access(buffer(Stage::reports), int64, {}, {{}, std::int64_t{2} * tape_[entry_].binding});
    form_.buffer_count = static_cast<int>(stage_.buffers.size());
    stage_.collective = tape_[entry_].collective;
    return std::move(stage_);
  }

 private:
  int buffer(int entry) {
    const auto place = static_cast<int>(std::ranges::find(stage_.buffers, entry) - stage_.buffers.begin());
    if (place == std::ssize(stage_.buffers)) stage_.buffers.push_back(entry);
    return place;
  }

  void add_scalar(const Entry& scalar) {
    form_.heavy->operands.push_back(-1);
    form_.heavy->terms.push_back(static_cast<int>(form_.terms.size()));
    form_.terms.push_back({Term::Kind::scalar, {}, scalar.dtype(), {}, -1, std::ssize(stage_.scalars)});
    stage_.scalars.push_back(scalar.binding);
  }

  int add_operand(int entry) {
    const Entry& value = tape_[entry];
    const Alias alias = tape_.alias(entry);
    return add_access(value.count() == 0 ? -1 : buffer(alias.base), value.dtype(), value.shape(),
                      alias.layout);
  }

  int add_access(int buffer, DType dtype, const Shape& shape, const Layout& layout) {
    std::vector<std::int64_t>& sizes = stage_.fusion.sizes;
    lower::Access access{buffer, dtype, {}, static_cast<int>(sizes.size())};
    access.steps.resize(shape.size(), Step::any);
    const Strides packed = row_major_strides(shape);
    const auto is_packed = [&](int axis) { return shape[axis] <= 1 || layout.strides[axis] == packed[axis]; };
    int first = access.rank();
    while (first > custom_.batch_rank && is_packed(first - 1)) --first;
    if (first > custom_.batch_rank) first = std::max(first, access.rank() - 1);
    std::fill(access.steps.begin() + first, access.steps.end(), Step::one);
    sizes.push_back(layout.offset);
    sizes.insert(sizes.end(), layout.strides.begin(), layout.strides.end());
    sizes.push_back(0);
    sizes.insert(sizes.end(), shape.begin(), shape.end());
    form_.accesses.push_back(access);
    return static_cast<int>(form_.accesses.size()) - 1;
  }

  const Tape& tape_;
  int entry_;
  graph::Custom custom_;
  Stage stage_;
  lower::Form& form_;
};

}  // namespace

bool is_scalar_parameter(const Tape& tape, int input, graph::Role role) {
  return role == graph::Role::number && tape[tape.alias(input).base].primitive() == Primitive::scalar;
}

Stage make_custom_stage(const Tape& tape, int entry) { return CustomStageBuilder(tape, entry).run(); }

}  // namespace frit::schedule
