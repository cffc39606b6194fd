#include "graph/quantized.hpp"

#include <algorithm>
#include <array>

#include "frit/detail/message.hpp"
#include "graph/build.hpp"

namespace frit::graph {
namespace {

using detail::fail;

// `list` with its entry for the quantized axis at `place` replaced by `last`, at the end.
Shape for_bytes(Shape list, int place, std::int64_t last) {
  list.erase(list.begin() + place);
  list.push_back(last);
  return list;
}

// Where an axis of `length` elements, with `before` in the axes before it, is in `shape`; else -1.
int find_axis(const Shape& shape, std::int64_t before, std::int64_t length) {
  int found = -1;
  std::int64_t count = 1;
  for (int axis = 0; axis < std::ssize(shape); count *= shape[axis++]) {
    if (count == before && shape[axis] == length) found = axis;
  }
  return found;
}

Attributes attributes_of(const Blocks& blocks) {
  return {detail::scheme_number(blocks.scheme), blocks.length, blocks.along_depth};
}

}  // namespace

Quantized Quantized::of(const Value& quantized) {
  const auto axis = static_cast<int>(quantized->operation.attributes[0]);
  return {quantized->dtype(), quantized->shape()[quantized->shape().size() + axis], axis};
}

Value Quantized::wrap(const Value& bytes) const {
  Shape shape = bytes->shape();
  shape.resize(shape.size() - 1);
  shape.insert(shape.end() + axis + 1, length);
  return rebuild(bytes->device, {Primitive::quantized, {}, dtype, shape, {axis}}, {&bytes, 1});
}

int Quantized::byte_axis(std::string_view action, int other, int rank) const {
  if (other == rank + axis) {
    fail(ErrorKind::value, "cannot ", action, " along axis ", other, " of a ", dtype,
         " tensor: its blocks run along that axis, so dequantize it first");
  }
  return other < rank + axis ? other : other - 1;
}

Value unwrapped(const Value& value) {
  return value->dtype().is_quantized() ? share(value->inputs[0]) : value;
}

std::vector<Value> unwrapped(std::span<const Value> values) {
  std::vector<Value> result;
  result.reserve(values.size());
  for (const Value& value : values) result.push_back(unwrapped(value));
  return result;
}

Value quantized_view(const Operation& view, const Value& quantized) {
  Quantized blocks = Quantized::of(quantized);
  const Value bytes = unwrapped(quantized);
  const Shape& from = quantized->shape();
  const std::int64_t row_bytes = bytes->shape().back();
  const auto rank = static_cast<int>(view.shape.size());
  const int old_place = static_cast<int>(from.size()) + blocks.axis;
  int place = rank + blocks.axis;
  if (view.primitive == Primitive::reshape) {
    place = find_axis(view.shape, element_count(std::span(from.data(), old_place)), blocks.length);
    // Rows without elements may still have a header, so their number must not change.
    if (place >= 0 && element_count(for_bytes(view.shape, place, row_bytes)) != element_count(bytes->shape()))
      place = -1;
  } else if (view.primitive == Primitive::permute) {
    place = static_cast<int>(std::ranges::find(view.attributes, old_place) - view.attributes.begin());
  }
  if (place < 0 || view.shape[place] != blocks.length ||
      (view.primitive == Primitive::slice && view.attributes[rank + place] != 1)) {
    fail(ErrorKind::value, name(view.primitive), ": cannot make ", view.shape, " of ", blocks.dtype, ' ',
         from, ": its blocks run along axis ", old_place, ", which must stay whole; dequantize it first");
  }
  blocks.axis = place - rank;
  const Shape shape = for_bytes(view.shape, place, row_bytes);
  switch (view.primitive) {
    case Primitive::reshape: return blocks.wrap(reshape(bytes, shape));
    case Primitive::broadcast: return blocks.wrap(broadcast(bytes, shape));
    case Primitive::slice: {
      const std::span both(view.attributes.data(), view.attributes.size());
      return blocks.wrap(
          slice(bytes, for_bytes(both.first(rank), place, 0), for_bytes(both.last(rank), place, 1), shape));
    }
    default: {
      Shape order = for_bytes(view.attributes, place, rank);
      for (std::int64_t& axis : order) axis -= axis > old_place ? 1 : 0;
      return blocks.wrap(permute(bytes, order));
    }
  }
}

void refuse_quantized(std::string_view operation, DType dtype) {
  fail(ErrorKind::type, operation, ": cannot compute on ", dtype,
       ", which is quantized; dequantize it first");
}

void refuse_quantized(const Operation& operation, DType dtype) {
  refuse_quantized(operation.primitive == Primitive::elementwise ? kernel::facts(operation.op).name
                                                                 : name(operation.primitive),
                   dtype);
}

Blocks Blocks::of(const Attributes& attributes) {
  return {detail::scheme_dtype(static_cast<int>(attributes[0])), attributes[1], attributes[2] != 0};
}

Value dequantize(const Value& bytes, const Blocks& blocks) {
  return rebuild(
      bytes->device,
      {Primitive::dequantize, {}, float32, {bytes->shape()[0], blocks.length}, attributes_of(blocks)},
      {&bytes, 1});
}

Value quantized_matmul(const Value& a, const Value& bytes, const Blocks& blocks) {
  const Shape shape = {a->shape()[0], blocks.along_depth ? bytes->shape()[0] : blocks.length};
  return rebuild(a->device, {Primitive::quantized_matmul, {}, a->dtype(), shape, attributes_of(blocks)},
                 std::array{a, bytes});
}

}  // namespace frit::graph
