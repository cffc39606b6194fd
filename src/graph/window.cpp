#include "graph/window.hpp"

namespace frit::graph {
namespace {

constexpr std::array fields = {&WindowAxis::size, &WindowAxis::stride, &WindowAxis::dilation,
                               &WindowAxis::before, &WindowAxis::after};

}  // namespace

Window Window::of(const Attributes& attributes) {
  Window window{};
  const std::int64_t* next = attributes.data();
  for (WindowAxis& axis : window) {
    for (const auto field : fields) axis.*field = *next++;
  }
  window.transposed = *next != 0;
  return window;
}

Attributes Window::attributes() const {
  Attributes result;
  for (const WindowAxis& axis : *this) {
    for (const auto field : fields) result.push_back(axis.*field);
  }
  result.push_back(transposed ? 1 : 0);
  return result;
}

Shape Window::positions(const Shape& images) const {
  Shape result;
  for (std::size_t axis = 0; axis < size(); ++axis)
    result.push_back(at(axis).positions(images[images.size() - size() + axis]));
  return result;
}

}  // namespace frit::graph
