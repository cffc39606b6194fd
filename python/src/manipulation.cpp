#include "frit/ops/manipulation.hpp"

#include <utility>

#include "frit/detail/message.hpp"
#include "module.hpp"

namespace frit::python {
namespace {

PadMode parse_pad_mode(std::string_view name) {
  using enum PadMode;
  constexpr std::pair<std::string_view, PadMode> modes[] = {
      {"constant", constant}, {"edge", edge}, {"reflect", reflect}, {"wrap", wrap}};
  for (const auto& [known, mode] : modes) {
    if (name == known) return mode;
  }
  detail::fail(ErrorKind::value, "pad: mode is constant, edge, reflect or wrap, not '", name, "'");
}

std::pair<std::int64_t, std::int64_t> read_border(const Argument& argument) {
  const Shape sides = read(argument, As<Shape>{});
  if (sides.empty() || sides.size() > 2)
    detail::fail(ErrorKind::value, "pad: a width is one or two sizes, not ", sides);
  return {sides[0], sides.back()};
}

/// NumPy's forms: one width, one pair, or a pair for each axis.
std::vector<std::pair<std::int64_t, std::int64_t>> read_widths(const Argument& argument) {
  if (!is_list(argument.object) || (nb::len(argument.object) > 0 && !is_list(argument.object[0]))) {
    return {read_border(argument)};
  }
  std::vector<std::pair<std::int64_t, std::int64_t>> widths;
  for (const nb::handle item : argument.object) widths.push_back(read_border(argument.with(item)));
  return widths;
}

Tensor repeat_of(const Tensor& x, const Operand& repeats, std::optional<int> axis) {
  if (!repeats.is_tensor()) return repeat(x, repeats, axis);
  return without_gil(repeat, x, repeats.tensor(), axis);
}

}  // namespace

void bind_manipulation(nb::module_& module) {
  // Tensors are values, so whether a reshape copies cannot be seen.
  define(module, "reshape(x, /, shape, *, copy=None)",
         "The same elements in another shape. One size may be -1.",
         [](const Tensor& x, const Shape& shape, std::optional<bool>) { return reshape(x, shape); });
  define(module, "permute_dims(x, /, axes)", "Axis i of the result is axis `axes[i]` of `x`.", permute_dims);
  define(module, "swapaxes(x, first, second, /)", "Two axes exchanged.", swapaxes);
  define(module, "matrix_transpose(x, /)", "The last two axes exchanged.", matrix_transpose);
  define(module, "moveaxis(x, source, destination, /)", "Axes moved to other places.", moveaxis);
  define(module, "expand_dims(x, /, axis=0)", "A new axis of size 1.", expand_dims);
  define(module, "squeeze(x, /, axis)", "`x` without the given axes, which have size 1.", squeeze);
  define(module, "flip(x, /, *, axis=None)", "The order of elements reversed along axes.", flip);
  define(module, "broadcast_to(x, /, shape)", "`x` repeated along new axes and axes of size 1.",
         broadcast_to);
  define(module, "broadcast_arrays(*arrays)", "Each tensor broadcast to their common shape.",
         broadcast_arrays);
  define(module, "broadcast_shapes(*shapes)", "The shape that these broadcast to.",
         [](const std::vector<Shape>& shapes) {
           Shape result;
           for (const Shape& shape : shapes) result = broadcast_shapes(result, shape);
           return result;
         });
  define(module, "concat(arrays, /, *, axis=0)", "Tensors end to end along an axis.", concat);
  define(module, "stack(arrays, /, *, axis=0)", "Tensors of one shape along a new axis.", stack);
  define(module, "unstack(x, /, *, axis=0)", "Each position along an axis, without that axis.",
         [](const Tensor& x, int axis) -> nb::object { return nb::tuple(to_python(unstack(x, axis))); });
  define(module, "split(x, /, parts, axis=0)", "`x` cut into equal pieces.", split);
  define(module, "roll(x, /, shift, *, axis=None)", "Elements moved along axes, wrapping round.",
         [](const Tensor& x, const Shape& shift, const Axes& axis) { return roll(x, shift, axis); });
  define(module, "repeat(x, repeats, /, *, axis=None)", "Each element several times.", repeat_of);
  define(module, "tile(x, repetitions, /)", "The whole of `x` repeated along each axis.", tile);
  define(module, "pad(x, /, widths, mode='constant', value=0)",
         "`x` with a border. `mode` is constant, edge, reflect or wrap.",
         [](const Tensor& x, const Argument& widths, std::string_view mode, const Scalar& value) {
           return pad(x, read_widths(widths), parse_pad_mode(mode), value);
         });
  define(module, "contiguous(x, /)", "`x` stored in row-major order. This evaluates it.",
         [](const Tensor& x) { return without_gil(contiguous, x); });
}

}  // namespace frit::python
