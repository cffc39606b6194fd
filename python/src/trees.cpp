#include "trees.hpp"

#include "frit/detail/message.hpp"

namespace frit::python {
namespace {

/// Deeper than any real tree, and shallow enough for the stack.
constexpr int max_depth = 500;

// An outline lists the nodes, parents first. A leaf is None. A container is its type, and then its length or,
// for a dict, the tuple of its keys.
void walk(nb::handle node, std::vector<nb::object>& leaves, std::vector<nb::object>* outline, int depth) {
  const bool is_dict = PyDict_Check(node.ptr());
  if (!is_dict && !is_list(node)) {
    leaves.push_back(nb::borrow(node));
    if (outline != nullptr) outline->push_back(nb::none());
    return;
  }
  if (depth == max_depth) {
    detail::fail(ErrorKind::value, "a tree contains itself, or is nested more than ", max_depth, " deep");
  }
  const nb::tuple items(node);  // A dict's keys.
  if (outline != nullptr) {
    outline->push_back(nb::borrow(node.type()));
    outline->push_back(is_dict ? nb::object(items) : nb::int_(items.size()));
  }
  for (const nb::handle item : items)
    walk(is_dict ? nb::object(node[item]) : item, leaves, outline, depth + 1);
}

nb::object build(const nb::object*& outline, const nb::object*& leaf) {
  const nb::object& type = *outline++;
  if (type.is_none()) return *leaf++;
  const nb::object& contents = *outline++;
  if (nb::isinstance<nb::tuple>(contents)) {
    nb::object dict = type();
    for (const nb::handle key : nb::borrow<nb::tuple>(contents)) dict[key] = build(outline, leaf);
    return dict;
  }
  nb::list items;
  for (auto count = nb::cast<std::size_t>(contents); count > 0; --count) items.append(build(outline, leaf));
  const bool is_named = !type.is(reinterpret_cast<PyObject*>(&PyTuple_Type)) && nb::hasattr(type, "_make");
  return is_named ? type.attr("_make")(items) : type(items);
}

}  // namespace

void flatten(nb::handle tree, std::vector<nb::object>& leaves, std::vector<nb::object>* outline) {
  walk(tree, leaves, outline, 0);
}

nb::object rebuild(std::span<const nb::object> outline, std::span<const nb::object> leaves) {
  const nb::object *node = outline.data(), *leaf = leaves.data();
  return build(node, leaf);
}

std::vector<Tensor> tensors_in(nb::handle tree) {
  std::vector<nb::object> leaves;
  flatten(tree, leaves);
  std::vector<Tensor> tensors;
  for (const nb::object& leaf : leaves) {
    if (const Tensor* tensor = find_tensor(leaf)) tensors.push_back(*tensor);
  }
  return tensors;
}

}  // namespace frit::python
