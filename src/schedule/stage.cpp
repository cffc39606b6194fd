#include <algorithm>
#include <array>
#include <unordered_map>

#include "schedule/axis_order.hpp"
#include "schedule/group.hpp"

namespace frit::schedule {
namespace {

using lower::Step;
using lower::Term;
using Kind = Term::Kind;

// The terms of one value: a complex one has two.
using Parts = std::array<int, 2>;

int part_count(DType dtype) { return dtype.is_complex() ? 2 : 1; }

class StageBuilder {
 public:
  StageBuilder(const Tape& tape, const Grouping& grouping, const Group& group)
      : tape_(tape), uses_(grouping.uses), group_(group), form_(stage_.fusion.form) {}

  Stage run() {
    std::vector<int> order = group_.uses;
    std::ranges::stable_sort(order, {}, [&](int use) { return uses_[use].entry; });
    for (const int use : order) {
      if (uses_[use].source != Use::Source::same) parts_[use] = add_terms(uses_[use]);
    }
    for (const Write& write : group_.writes) add_stores(write);
    add_sizes();
    if (form_.heavy) add_heavy_operands(tape_[uses_[group_.heavy].entry]);
    form_.buffer_count = static_cast<int>(stage_.buffers.size());
    return std::move(stage_);
  }

 private:
  static int place_in(std::vector<int>& list, int item) {
    const auto found = std::ranges::find(list, item);
    if (found != list.end()) return static_cast<int>(found - list.begin());
    list.push_back(item);
    return static_cast<int>(list.size()) - 1;
  }

  Parts parts(int use) const {
    while (uses_[use].source == Use::Source::same) use = uses_[use].operands[0];
    return parts_.at(use);
  }

  int add(Term term) {
    form_.terms.push_back(std::move(term));
    return static_cast<int>(form_.terms.size()) - 1;
  }

  // Its steps and sizes follow once the axes are ordered.
  int add_access(int buffer, DType dtype, const Affine& index, std::int64_t extra = 0, bool written = false) {
    form_.accesses.push_back({buffer, dtype});
    indices_.push_back({group_.space.current(index), written});
    extras_.push_back(extra);
    return static_cast<int>(form_.accesses.size()) - 1;
  }

  // An access to one part of each element of an entry.
  int add_part_access(int entry, int part, const Affine& index, std::int64_t extra, bool written) {
    const DType dtype = tape_[entry].dtype();
    const int scale = part_count(dtype);
    return add_access(place_in(stage_.buffers, entry), dtype.real(),
                      group_.space.combine(index, scale, {part}), extra * scale, written);
  }

  Parts add_loads(int entry, const Affine& index, int shift = -1, std::int64_t shift_stride = 0) {
    const DType dtype = tape_[entry].dtype();
    Parts result = {-1, -1};
    for (int part = 0; part < part_count(dtype); ++part) {
      Term term{Kind::load, {}, dtype.real(), {}, add_part_access(entry, part, index, shift_stride, false)};
      if (shift >= 0) term.operands = {shift};
      result[part] = add(term);
    }
    return result;
  }

  Parts add_terms(const Use& use) {
    if (use.source == Use::Source::memory) return add_loads(use.entry, use.index);
    const Entry& entry = tape_[use.entry];
    const graph::Attributes& attributes = entry.operation.attributes;
    detail::SmallVector<int, 3> operands;
    for (const int operand : use.operands) operands.push_back(parts(operand)[0]);
    switch (entry.primitive()) {
      case Primitive::scalar:
        return {add({Kind::scalar, {}, entry.dtype(), {}, -1, place_in(stage_.scalars, entry.binding)})};
      case Primitive::literal: return {add({Kind::literal, {}, entry.dtype(), {}, -1, attributes[0]})};
      case Primitive::iota: return {add({Kind::index, {}, int64, {}, add_access(-1, int64, use.index)})};
      case Primitive::reduce: return {add({Kind::reduce, entry.operation.op, entry.dtype(), operands})};
      case Primitive::elementwise: return add_elementwise(use, operands);
      case Primitive::check_index: {
        const int reports = place_in(stage_.buffers, Stage::reports);
        const int access = add_access(reports, int64, {std::int64_t{2} * entry.binding}, attributes[0]);
        return {add({Kind::check, {}, int64, operands, access, attributes[1]})};
      }
      case Primitive::gather: {
        const Alias source = tape_.alias(entry.inputs[0]);
        return add_loads(source.base, use.address, operands[0], source.layout.strides[attributes[0]]);
      }
      default:
        form_.heavy = lower::Heavy{entry.primitive(), entry.dtype(), attributes};
        for (const int term : operands) form_.heavy->terms.push_back(term);
        return {add({Kind::heavy, {}, entry.dtype()})};
    }
  }

  Parts add_elementwise(const Use& use, detail::SmallVector<int, 3> operands) {
    const graph::Operation& operation = tape_[use.entry].operation;
    if (operation.op == ScalarOp::real) return {operands[0]};
    if (operation.op == ScalarOp::imag) return {parts(use.operands[0])[1]};
    if (operation.op == ScalarOp::complex) return {operands[0], operands[1]};
    Parts result = {add({Kind::apply, operation.op, operation.dtype.real(), operands}), -1};
    if (operation.dtype.is_complex()) {  // Only `where` can be.
      for (const int place : {1, 2}) operands[place] = parts(use.operands[place])[1];
      result[1] = add({Kind::apply, operation.op, operation.dtype.real(), operands});
    }
    return result;
  }

  void add_stores(const Write& write) {
    const Entry& entry = tape_[write.entry];
    const ScalarOp op = write.mode == lower::Store::Mode::set ? ScalarOp{} : entry.operation.op;
    for (int part = 0; part < part_count(entry.dtype()); ++part) {
      form_.stores.push_back({parts(write.use)[part],
                              add_part_access(write.entry, part, write.index, write.shift_stride, true),
                              write.shift < 0 ? -1 : parts(write.shift)[0], write.mode, op});
    }
  }

  void add_sizes() {
    const Affine heavy = group_.heavy < 0 ? Affine{} : group_.space.current(uses_[group_.heavy].index);
    const AxisOrder order = order_axes(group_, indices_, group_.heavy < 0 ? nullptr : &heavy);
    const auto rank = static_cast<int>(order.extents.size());
    form_.parallel_rank = order.parallel_rank;
    form_.reduced_rank = rank - order.parallel_rank;
    form_.along_reduced = order.along_reduced;
    form_.ordered = group_.ordered;
    const int innermost = order.along_reduced ? rank - 1 : order.parallel_rank - 1;
    std::vector<std::int64_t>& sizes = stage_.fusion.sizes;
    sizes.assign(order.extents.begin(), order.extents.end());
    for (std::size_t i = 0; i < form_.accesses.size(); ++i) {
      lower::Access& access = form_.accesses[i];
      const Affine& index = indices_[i].index;
      access.first_size = static_cast<int>(sizes.size());
      sizes.push_back(index.offset);
      for (int axis = 0; axis < rank; ++axis) {
        const std::int64_t stride = order.sources[axis] < 0 ? 0 : index.coefficients[order.sources[axis]];
        access.steps.push_back(stride == 0                        ? Step::zero
                               : stride == 1 && axis == innermost ? Step::one
                                                                  : Step::any);
        sizes.push_back(stride);
      }
      sizes.push_back(extras_[i]);
    }
  }

  void add_heavy_operands(const Entry& heavy) {
    std::vector<std::int64_t>& sizes = stage_.fusion.sizes;
    for (std::size_t place = 0; place < heavy.inputs.size(); ++place) {
      const Shape& shape = tape_[heavy.inputs[place]].shape();
      form_.heavy->operands.push_back(shape.empty() ? -1 : static_cast<int>(form_.accesses.size()));
      if (shape.empty()) continue;
      const Alias alias = heavy_operand(tape_, heavy, place);
      lower::Access access{place_in(stage_.buffers, alias.base), tape_[alias.base].dtype()};
      access.steps.resize(shape.size(), Step::any);
      access.first_size = static_cast<int>(sizes.size());
      form_.accesses.push_back(access);
      sizes.push_back(alias.layout.offset);
      sizes.insert(sizes.end(), alias.layout.strides.begin(), alias.layout.strides.end());
      sizes.push_back(0);
      sizes.insert(sizes.end(), shape.begin(), shape.end());
    }
  }

  const Tape& tape_;
  const std::vector<Use>& uses_;
  const Group& group_;
  Stage stage_;
  lower::Form& form_;
  std::unordered_map<int, Parts> parts_;
  std::vector<IndexUse> indices_;  // For each access.
  std::vector<std::int64_t> extras_;
};

}  // namespace

Stage make_stage(const Tape& tape, const Grouping& grouping, const Group& group) {
  return StageBuilder(tape, grouping, group).run();
}

}  // namespace frit::schedule
