#include "trees.hpp"

#include "frit/detail/message.hpp"

namespace frit::python {
namespace {

/// Deeper than any real tree, and shallow enough for the stack.
constexpr int max_depth = 500;

nb::handle module_type;

bool is_module(nb::handle type) {
  return module_type && PyType_IsSubtype(reinterpret_cast<PyTypeObject*>(type.ptr()),
                                         reinterpret_cast<PyTypeObject*>(module_type.ptr())) != 0;
}

// An outline lists the nodes, parents first. A leaf is None, or True within a module. A container is its
// type, and then its length or, for a dict or a module, the tuple of its keys.
void walk(nb::handle node, std::vector<nb::object>& leaves, std::vector<nb::object>* outline, int depth,
          bool in_module) {
  const bool has_fields = is_module(node.type());
  const bool has_keys = has_fields || PyDict_Check(node.ptr());
  if (!has_keys && !is_list(node)) {
    leaves.push_back(nb::borrow(node));
    if (outline != nullptr) outline->push_back(in_module ? nb::object(nb::bool_(true)) : nb::none());
    return;
  }
  if (depth == max_depth) {
    detail::fail(ErrorKind::value, "a tree contains itself, or is nested more than ", max_depth, " deep");
  }
  const nb::object contents = has_fields ? node.attr("__dict__") : nb::borrow(node);
  const nb::tuple items(contents);  // A dict's keys.
  if (outline != nullptr) {
    outline->push_back(nb::borrow(node.type()));
    outline->push_back(has_keys ? nb::object(items) : nb::int_(items.size()));
  }
  for (const nb::handle item : items) {
    walk(has_keys ? nb::object(contents[item]) : item, leaves, outline, depth + 1, in_module || has_fields);
  }
}

nb::object build(const nb::object*& outline, const nb::object*& leaf) {
  const nb::object& type = *outline++;
  if (!PyType_Check(type.ptr())) return *leaf++;
  const nb::object& contents = *outline++;
  if (nb::isinstance<nb::tuple>(contents)) {
    nb::object node = is_module(type) ? type.attr("__new__")(type) : type();
    const nb::object entries = is_module(type) ? node.attr("__dict__") : node;
    for (const nb::handle key : nb::borrow<nb::tuple>(contents)) entries[key] = build(outline, leaf);
    return node;
  }
  nb::list items;
  for (auto count = nb::cast<std::size_t>(contents); count > 0; --count) items.append(build(outline, leaf));
  const bool is_named = !type.is(reinterpret_cast<PyObject*>(&PyTuple_Type)) && nb::hasattr(type, "_make");
  return is_named ? type.attr("_make")(items) : type(items);
}

}  // namespace

void set_module_type(nb::handle type) { module_type = type.inc_ref(); }

void flatten(nb::handle tree, std::vector<nb::object>& leaves, std::vector<nb::object>* outline) {
  walk(tree, leaves, outline, 0, false);
}

std::vector<bool> leaves_in_modules(std::span<const nb::object> outline) {
  std::vector<bool> flags;
  for (std::size_t i = 0; i < outline.size(); ++i) {
    PyType_Check(outline[i].ptr()) ? void(++i) : flags.push_back(!outline[i].is_none());
  }
  return flags;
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
