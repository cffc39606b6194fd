// The transforms that trace a function of trees.

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "frit/compile.hpp"
#include "frit/detail/message.hpp"
#include "frit/grad.hpp"
#include "frit/vmap.hpp"
#include "module.hpp"
#include "trees.hpp"

namespace frit::python {
namespace {

using detail::FlatOutputs;
using detail::Tensors;
using detail::TraceCache;
using detail::TracedFunction;
using Objects = std::vector<nb::object>;

/// A tree taken apart.
struct Flat {
  explicit Flat(nb::handle tree) { flatten(tree, leaves, &outline); }

  /// Appends its tensors to `tensors`, and leaves null in their places.
  void take_tensors(Tensors& tensors) {
    for (nb::object& leaf : leaves) {
      if (const Tensor* tensor = leaf ? find_tensor(leaf) : nullptr) {
        tensors.push_back(*tensor);
        leaf.reset();
      }
    }
  }
  /// Its leaves, with the tensors from `next` on in the null places.
  Objects filled(const Tensor*& next) const {
    Objects all = leaves;
    for (nb::object& leaf : all) {
      if (!leaf) leaf = to_python(*next++);
    }
    return all;
  }

  Objects outline;
  Objects leaves;
};

/// What a traced call gave and did. Its tensors are the outputs, in the order of these fields.
struct Effects {
  Flat result;
  std::vector<std::size_t> rebound;  ///< Leaves of the arguments whose own handles changed.
  std::optional<Flat> arguments;     ///< As they were left, if an entry or attribute was assigned to.
  std::vector<std::pair<std::size_t, std::size_t>>
      kept;  ///< Leaves of those that are leaves of the given ones.
};

bool same_objects(const Objects& a, const Objects& b, bool or_equal) {
  return std::ranges::equal(
      a, b, [&](const nb::object& x, const nb::object& y) { return x.is(y) || (or_equal && x.equal(y)); });
}

/// Calls `function` on `given` with `traced` for its inputs.
FlatOutputs trace_call(nb::handle function, const Flat& given, std::span<const Tensor> traced) {
  const nb::gil_scoped_acquire acquired;
  const Tensor* next = traced.data();
  const Objects leaves = given.filled(next);
  const nb::object tree = rebuild(given.outline, leaves);
  FlatOutputs outputs;
  auto effects = std::make_unique<Effects>(Effects{Flat(function(*tree[0], **tree[1]))});
  effects->result.take_tensors(outputs.tensors);
  std::unordered_map<PyObject*, std::size_t> places;
  next = traced.data();
  for (std::size_t i = 0; i < leaves.size(); ++i) {
    if (given.leaves[i]) continue;
    places[leaves[i].ptr()] = i;
    if (detail::node_of(*find_tensor(leaves[i])).get() == detail::node_of(*next++).get()) continue;
    effects->rebound.push_back(i);
    outputs.tensors.push_back(*find_tensor(leaves[i]));
  }
  if (Flat after(tree);
      !same_objects(after.outline, given.outline, true) || !same_objects(after.leaves, leaves, false)) {
    for (std::size_t i = 0; i < after.leaves.size(); ++i) {
      const auto found = places.find(after.leaves[i].ptr());
      if (found == places.end()) continue;
      effects->kept.emplace_back(i, found->second);
      after.leaves[i] = nb::none();
    }
    after.take_tensors(outputs.tensors);
    effects->arguments = std::move(after);
  }
  // Python owns the effects, so that they die under the interpreter's lock.
  const nb::capsule owner(effects.get(), [](void* dying) noexcept { delete static_cast<Effects*>(dying); });
  outputs.structure = std::shared_ptr<const void>(share(owner), effects.release());
  return outputs;
}

/// One call of a function through a transform. `arguments` is the pair of positional and keyword arguments.
class Call {
 public:
  /// With `takes_floats`, floating-point numbers outside modules are inputs too.
  Call(nb::handle arguments, bool takes_floats)
      : arguments_(arguments), given_(arguments), originals_(given_.leaves) {
    const auto first =
        std::ranges::find_if(originals_, [](const nb::object& leaf) { return find_tensor(leaf) != nullptr; });
    std::vector<bool> in_module;
    for (std::size_t i = 0; i < originals_.size() && takes_floats; ++i) {
      if (!PyFloat_Check(originals_[i].ptr())) continue;
      if (in_module.empty()) in_module = leaves_in_modules(given_.outline);
      if (in_module[i]) continue;
      const Device device = first == originals_.end() ? Device() : find_tensor(*first)->device();
      given_.leaves[i] = to_python(detail::runtime_number(PyFloat_AsDouble(originals_[i].ptr()), device));
    }
    given_.take_tensors(inputs_);
  }

  /// A number that stands for all of the arguments but the inputs. `known` maps what has been seen to its
  /// number.
  std::int64_t number(nb::handle known) const {
    constexpr Py_ssize_t most_known = 1024;
    static std::int64_t numbers_given = 0;  // Guarded by the interpreter's lock.
    nb::list parts;
    for (const nb::object& node : given_.outline) parts.append(node);
    for (const nb::object& leaf : given_.leaves) {
      // With its type, because 1 and True are equal.
      parts.append(leaf ? nb::object(nb::make_tuple(leaf.type(), leaf)) : nb::none());
      if (leaf && PyObject_Hash(leaf.ptr()) == -1) {
        PyErr_Clear();
        detail::fail(ErrorKind::type, "compile: an argument must be a tensor, a float or hashable, got ",
                     nb::inst_name(leaf).c_str(), "; asarray makes a tensor");
      }
    }
    const nb::tuple key(parts);
    if (PyObject* found = PyDict_GetItem(known.ptr(), key.ptr())) return PyLong_AsLongLong(found);
    if (PyDict_Size(known.ptr()) >= most_known) PyDict_Clear(known.ptr());
    known[key] = ++numbers_given;
    return numbers_given;
  }

  /// Runs `transform(inputs, traced function)`, repeats on the arguments what the function did to its copies,
  /// and gives its result.
  nb::object run(nb::handle function,
                 const std::function<FlatOutputs(const Tensors&, const TracedFunction&)>& transform,
                 bool may_change = true) {
    const TracedFunction traced = [&](std::span<const Tensor> inputs) {
      return trace_call(function, given_, inputs);
    };
    const FlatOutputs outputs = without_gil([&] { return transform(inputs_, traced); });
    const auto& effects = *static_cast<const Effects*>(outputs.structure.get());
    const Tensor* next = outputs.tensors.data();
    nb::object result = rebuild(effects.result.outline, effects.result.filled(next));
    if (!may_change && (!effects.rebound.empty() || effects.arguments)) {
      detail::fail(ErrorKind::value,
                   "vmap: the function changes its arguments, so each must be mapped along axis 0");
    }
    std::unordered_set<PyObject*> handles;
    for (const std::size_t place : effects.rebound) {
      if (handles.insert(originals_[place].ptr()).second) continue;
      detail::fail(
          ErrorKind::value,
          "one tensor is changed in two places of the arguments; tie weights by using one attribute twice");
    }
    for (const std::size_t place : effects.rebound) {
      if (Tensor* handle = find_tensor(originals_[place])) *handle = *next;
      ++next;
    }
    if (effects.arguments) {
      Objects leaves = effects.arguments->filled(next);
      for (const auto& [place, original] : effects.kept) leaves[place] = originals_[original];
      nb::module_::import_("frit._trees")
          .attr("write_back")(arguments_, rebuild(effects.arguments->outline, leaves));
    }
    return result;
  }

 private:
  nb::handle arguments_;
  Flat given_;
  Objects originals_;
  Tensors inputs_;
};

nb::object call_compiled(const TraceCache& traces, nb::handle known, nb::handle function,
                         nb::handle arguments) {
  nb::object result = [&] {
    Call call(arguments, true);
    std::string key;
    detail::append_to_key(key, call.number(known));
    return call.run(function, [&](const Tensors& inputs, const TracedFunction& traced) {
      return traces.call(std::move(key), inputs, traced);
    });
  }();
  // Now nothing holds the arguments' old values, which can be overwritten.
  if (detail::has_collectives_to_run()) without_gil(detail::run_collectives);
  return result;
}

nb::object call_mapped(nb::handle function, nb::handle arguments, const nb::list& given_axes) {
  std::vector<std::optional<int>> axes;
  for (const nb::handle axis : given_axes)
    axes.push_back(axis.is_none() ? std::nullopt : std::optional(nb::cast<int>(axis)));
  return Call(arguments, false)
      .run(
          function,
          [&](const Tensors& inputs, const TracedFunction& traced) {
            return detail::vmap_leaves(inputs, axes, traced);
          },
          std::ranges::all_of(axes, [](std::optional<int> axis) { return axis == 0; }));
}

nb::list as_list(const Objects& objects) {
  nb::list list;
  for (const nb::object& object : objects) list.append(object);
  return list;
}

Objects objects_in(const nb::list& list) {
  Objects objects;
  for (const nb::handle item : list) objects.push_back(nb::borrow(item));
  return objects;
}

}  // namespace

void bind_tracing(nb::module_& module) {
  nb::class_<TraceCache>(module, "_Traces").def(nb::init<>()).def("call", call_compiled);
  module.def("_call_mapped", call_mapped);
  module.def("_call_recomputed", [](nb::handle function, nb::handle arguments) {
    return Call(arguments, false).run(function, detail::recompute_leaves);
  });
  module.def("_set_module_type", set_module_type);
  define(module, "_as_state(old, new)", "", [](const Tensor& old, const Tensor& value) -> Tensor {
    const State state(old);
    state.update(value);
    return static_cast<const Tensor&>(state);
  });
  module.def(
      "_flatten",
      [](nb::handle tree) {
        const Flat flat(tree);
        return nb::make_tuple(as_list(flat.leaves), as_list(flat.outline));
      },
      nb::arg().none());
  module.def("_rebuild", [](const nb::list& outline, const nb::list& leaves) {
    const Objects nodes = objects_in(outline);
    if (leaves_in_modules(nodes).size() != leaves.size())
      detail::fail(ErrorKind::value, "the trees differ in their leaves");
    return rebuild(nodes, objects_in(leaves));
  });
}

}  // namespace frit::python
