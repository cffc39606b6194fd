#include <unordered_map>

#include "graph/collective.hpp"
#include "schedule/custom.hpp"
#include "schedule/tape.hpp"

namespace frit::schedule {
namespace {

std::size_t hash(const Entry& entry) {
  auto result =
      static_cast<std::size_t>(entry.primitive()) * 64 + static_cast<std::size_t>(entry.operation.op);
  const auto mix = [&](std::int64_t word) {
    result = (result ^ static_cast<std::size_t>(word)) * 0x9E3779B97F4A7C15;
  };
  for (const int input : entry.inputs) mix(input);
  for (const std::int64_t attribute : entry.operation.attributes) mix(attribute);
  mix(entry.binding);
  mix(entry.layout.offset);
  return result;
}

class Simplifier {
 public:
  Tape run(const graph::Program& program) {
    std::vector<int> positions;
    positions.reserve(program.instructions.size());
    for (const graph::Instruction& instruction : program.instructions) {
      Entry entry{instruction.operation, instruction.inputs, instruction.binding};
      for (int& input : entry.inputs) input = positions[input];
      if (graph::has_report(entry.operation)) entry.binding = tape_.report_count++;
      if (graph::collective_of(instruction) != nullptr) entry.collective = static_cast<int>(positions.size());
      if (entry.primitive() == Primitive::input) {
        const int flat = add(entry);
        positions.push_back(view(entry.shape(), {flat, {program.inputs[entry.binding].strides}}));
      } else {
        positions.push_back(rewrite(std::move(entry)));
      }
    }
    tape_.outputs = program.outputs;
    for (graph::ProgramOutput& output : tape_.outputs) output.instruction = positions[output.instruction];
    return std::move(tape_);
  }

 private:
  int add(Entry entry) {
    const std::size_t key = hash(entry);
    for (auto [known, end] = shared_.equal_range(key); known != end; ++known) {
      const Entry& other = tape_[known->second];
      if (other.operation == entry.operation && other.inputs == entry.inputs &&
          other.binding == entry.binding && other.collective == entry.collective &&
          other.layout.strides == entry.layout.strides && other.layout.offset == entry.layout.offset) {
        return known->second;
      }
    }
    shared_.emplace(key, tape_.size());
    tape_.entries.push_back(std::move(entry));
    return tape_.size() - 1;
  }

  int view(const Shape& shape, Alias alias) {
    const Entry& base = tape_[alias.base];
    if (shape == base.shape() && alias.layout.offset == 0 &&
        graph::is_row_major(shape, alias.layout.strides)) {
      return alias.base;
    }
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] == 1) alias.layout.strides[axis] = 0;
    }
    return add({{Primitive::slice, {}, base.dtype(), shape}, {alias.base}, -1, alias.layout});
  }

  int view(const graph::Operation& operation, int input) {
    Alias alias = tape_.alias(input);
    if (!graph::apply_view(operation, tape_[input].shape(), alias.layout)) {
      alias = {input, graph::view_layout(operation, tape_[input].shape())};
    }
    return view(operation.shape, alias);
  }

  int reshape(int input, const Shape& shape) { return view({Primitive::reshape, {}, {}, shape}, input); }

  int rewrite(Entry entry) {
    if (entry.is_view()) return view(entry.operation, entry.inputs[0]);
    if (entry.primitive() == Primitive::custom) return custom(std::move(entry));
    if (entry.primitive() == Primitive::result)
      return entry.inputs[0] + 1 + static_cast<int>(entry.operation.attributes[0]);
    if (entry.count() == 0) return add(std::move(entry));
    switch (entry.primitive()) {
      case Primitive::reduce:
        if (tape_[entry.inputs[0]].count() == entry.count()) return reshape(entry.inputs[0], entry.shape());
        break;
      case Primitive::scan:
        if (entry.shape()[entry.operation.attributes[0]] == 1) return entry.inputs[0];
        break;
      case Primitive::matmul: return matmul(entry);
      case Primitive::dequantize:
      case Primitive::quantized_matmul: entry.inputs.back() = with_dense_rows(entry.inputs.back()); break;
      default: break;
    }
    return add(std::move(entry));
  }

  int copy(int entry) {
    return add({{Primitive::concat, {}, tape_[entry].dtype(), tape_[entry].shape(), {0}}, {entry}});
  }

  int dense(int entry) {
    const Entry& value = tape_[entry];
    const bool is_dense =
        value.count() <= 1 || graph::is_row_major(value.shape(), tape_.alias(entry).layout.strides);
    return is_dense ? entry : copy(entry);
  }

  // Templates read a row's blocks as consecutive bytes.
  int with_dense_rows(int bytes) {
    return tape_.alias(bytes).layout.strides.back() == 1 ? bytes : copy(bytes);
  }

  // The kernel needs a buffer for each output, whether or not anything reads it.
  int custom(Entry entry) {
    const graph::Custom shape = graph::Custom::of(entry.operation);
    if (entry.collective >= 0 && shape.roles[0] == graph::Role::read)
      entry.inputs[0] = dense(entry.inputs[0]);
    const int launch = add(entry);
    for (std::int64_t place = 0; place < std::ssize(entry.inputs); ++place) {
      const Entry& start = tape_[entry.inputs[place]];
      if (graph::makes_output(shape.roles[place]))
        add({{Primitive::result, {}, start.dtype(), start.shape(), {place}}, {launch}});
    }
    return launch;
  }

  // One side of a matmul: its batch axes, and then the axes that it keeps and sums over.
  struct Factor {
    Shape shape;
    Alias alias;

    Strides& strides() { return alias.layout.strides; }
    void erase(std::size_t axis) {
      shape.erase(shape.begin() + axis);
      strides().erase(strides().begin() + axis);
    }
    bool joins_next(std::size_t axis) {
      return shape[axis + 1] == 1 || strides()[axis] == strides()[axis + 1] * shape[axis + 1];
    }
    void join_next(std::size_t axis) {
      if (shape[axis + 1] == 1) strides()[axis + 1] = strides()[axis];
      shape[axis + 1] *= shape[axis];
      erase(axis);
    }
    void transpose() {
      std::swap(shape[shape.size() - 2], shape.back());
      std::swap(strides()[shape.size() - 2], strides().back());
    }
  };

  // Joins batch axes to each other and to the rows, and makes a single column a single row. None of it moves
  // an element of the result.
  int matmul(const Entry& entry) {
    Factor a{tape_[entry.inputs[0]].shape(), tape_.alias(entry.inputs[0])};
    Factor b{tape_[entry.inputs[1]].shape(), tape_.alias(entry.inputs[1])};
    for (std::size_t axis = a.shape.size() - 2; axis-- > 0;) {
      const bool next_is_rows = axis + 3 == a.shape.size();
      if (a.shape[axis] == 1) {
        a.erase(axis);
        b.erase(axis);
      } else if (next_is_rows && b.strides()[axis] == 0 && a.joins_next(axis)) {
        a.join_next(axis);
        b.erase(axis);
      } else if (!next_is_rows && a.joins_next(axis) && b.joins_next(axis)) {
        a.join_next(axis);
        b.join_next(axis);
      }
    }
    if (b.shape.back() == 1) {
      std::swap(a, b);
      a.transpose();
      b.transpose();
    }
    Shape shape = a.shape;
    shape.back() = b.shape.back();
    const int product = add({{Primitive::matmul, {}, entry.dtype(), shape, {}, entry.operation.repetition},
                             {view(a.shape, a.alias), view(b.shape, b.alias)}});
    return reshape(product, entry.shape());
  }

  Tape tape_;
  std::unordered_multimap<std::size_t, int> shared_;
};

}  // namespace

Alias Tape::alias(int entry) const {
  const Entry& value = entries[entry];
  return value.is_view() ? Alias{value.inputs[0], value.layout}
                         : Alias{entry, {row_major_strides(value.shape())}};
}

Tape simplify(const graph::Program& program) { return Simplifier().run(program); }

}  // namespace frit::schedule
