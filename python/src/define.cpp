#include "define.hpp"

#include <algorithm>
#include <array>
#include <forward_list>
#include <optional>
#include <string>
#include <vector>

#include "frit/detail/message.hpp"

namespace frit::python {
namespace {

using detail::fail;

constexpr std::size_t max_parameters = 12;

struct Parameter {
  std::string name;
  nb::handle fallback;  ///< The default value, if there is one.
  bool takes_keyword = true;
};

struct Function {
  std::string name;
  std::string doc;
  std::vector<Parameter> parameters;
  std::size_t positional = 0;  ///< How many of the parameters take one positional argument each.
  bool variadic = false;       ///< Whether the parameter after those takes the rest.
  Callee callee;
  PyMethodDef method;
};

nb::handle evaluate_literal(std::string_view text) {
  if (text == "None") return Py_None;
  const nb::dict names;
  return checked(PyRun_String(std::string(text).c_str(), Py_eval_input, names.ptr(), names.ptr())).release();
}

void parse_signature(std::string_view signature, Function& function) {
  const std::size_t open = signature.find('(');
  function.name = signature.substr(0, open);
  std::optional<std::size_t> star;
  for (std::string_view rest = signature.substr(open + 1, signature.size() - open - 2); !rest.empty();) {
    std::string_view word = rest.substr(0, rest.find(", "));
    rest.remove_prefix(std::min(rest.size(), word.size() + 2));
    if (word == "/") {
      for (Parameter& parameter : function.parameters) parameter.takes_keyword = false;
    } else if (word.starts_with('*')) {
      star = function.parameters.size();
      function.variadic = word != "*";
      if (function.variadic) function.parameters.push_back({std::string(word.substr(1)), {}, false});
    } else {
      const std::size_t equals = word.find('=');
      const nb::handle fallback =
          equals == word.npos ? nb::handle() : evaluate_literal(word.substr(equals + 1));
      function.parameters.push_back({std::string(word.substr(0, equals)), fallback});
    }
  }
  function.positional = star.value_or(function.parameters.size());
}

/// Throws an error that ends with the signature, which shows how to call it.
template <class... Parts>
[[noreturn]] void reject_call(const Function& function, const Parts&... parts) {
  fail(ErrorKind::type, function.name, ": ", parts..., "; it is ",
       function.doc.substr(0, function.doc.find('\n')));
}

void place_keyword(const Function& function, nb::handle keyword, nb::handle value, Argument* arguments) {
  const std::string_view name = read({keyword, function.name.c_str(), "a keyword"}, As<std::string_view>{});
  for (std::size_t i = 0; i < function.parameters.size(); ++i) {
    const Parameter& parameter = function.parameters[i];
    if (!parameter.takes_keyword || parameter.name != name) continue;
    if (arguments[i].object.is_valid()) reject_call(function, "got two values for ", name);
    arguments[i].object = value;
    return;
  }
  reject_call(function, "takes no keyword argument '", name, "'");
}

nb::object call(const Function& function, PyObject* const* values, std::size_t count, nb::handle keywords) {
  std::array<Argument, max_parameters> arguments;
  std::size_t next = 0;
  for (; next < std::min(count, function.positional); ++next) arguments[next].object = values[next];
  nb::object rest;
  if (function.variadic) {
    rest = checked(PyTuple_New(static_cast<Py_ssize_t>(count - next)));
    for (Py_ssize_t i = 0; next < count; ++i) PyTuple_SET_ITEM(rest.ptr(), i, Py_NewRef(values[next++]));
    arguments[function.positional].object = rest;
  } else if (next < count) {
    reject_call(function, "got ", count, " positional arguments, but takes ", next);
  }
  if (keywords.is_valid()) {
    for (const nb::handle keyword : nb::borrow<nb::tuple>(keywords)) {
      place_keyword(function, keyword, values[next++], arguments.data());
    }
  }
  for (std::size_t i = 0; i < function.parameters.size(); ++i) {
    const Parameter& parameter = function.parameters[i];
    const nb::handle value = arguments[i].object.is_valid() ? arguments[i].object : parameter.fallback;
    if (!value.is_valid()) reject_call(function, "the argument ", parameter.name, " is missing");
    arguments[i] = {value, function.name.c_str(), parameter.name.c_str()};
  }
  return function.callee.call(function.callee.function, arguments.data());
}

// Each function is bound to a module of its own, whose state points to its `Function`. Bound to anything but
// a module, it would print and pickle as a method.
PyModuleDef holder = {PyModuleDef_HEAD_INIT, "frit", nullptr, sizeof(void*)};

const Function*& held_by(PyObject* module) {
  return *static_cast<const Function**>(PyModule_GetState(module));
}

PyObject* dispatch(PyObject* self, PyObject* const* values, Py_ssize_t count, PyObject* keywords) {
  return guarded([&] { return call(*held_by(self), values, static_cast<std::size_t>(count), keywords); });
}

/// The name under which users import a module of the extension: `frit.nn` for `frit._frit._nn`.
nb::object public_name(nb::handle module) {
  // The public functions of `_training` are the optimizers'.
  const nb::object name = module.attr("__name__").attr("replace")("._training", ".optim");
  return name.attr("replace")("._frit", "").attr("replace")("._", ".");
}

}  // namespace

void define_callee(nb::handle scope, std::string_view signature, std::string_view doc, const Callee& callee) {
  // Never freed, as Python may call a function while the process exits.
  static auto& functions = *new std::forward_list<Function>;
  Function& function = functions.emplace_front();
  parse_signature(signature, function);
  if (function.parameters.size() != callee.parameter_count || callee.parameter_count > max_parameters) {
    fail(ErrorKind::internal, signature, " is bound to a function with ", callee.parameter_count,
         " parameters");
  }
  function.callee = callee;
  function.doc = detail::text(signature, "\n--\n\n", doc);
  const auto entry = reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(dispatch));
  function.method = {function.name.c_str(), entry, METH_FASTCALL | METH_KEYWORDS, function.doc.c_str()};

  const nb::object self = checked(PyModule_Create(&holder));
  held_by(self.ptr()) = &function;
  const bool is_method = scope.is_type();
  const nb::object module_name = is_method ? nb::none() : public_name(scope);
  const nb::object object = checked(PyCFunction_NewEx(&function.method, self.ptr(), module_name.ptr()));
  nb::setattr(scope, nb::str(function.name.c_str()),
              is_method ? checked(PyInstanceMethod_New(object.ptr())) : object);
}

nb::handle define_record(nb::handle module, const char* name, const char* fields, const char* doc) {
  const nb::dict types;
  // A comma inside a type, as in `dict[str, int]`, is not followed by a name and a colon.
  for (std::string_view rest = fields; !rest.empty();) {
    const std::size_t colon = rest.find(": ");
    const std::size_t next = rest.find(": ", colon + 1);
    const std::size_t end = next == rest.npos ? rest.size() : rest.rfind(", ", next);
    const std::string_view field = rest.substr(0, colon), type = rest.substr(colon + 2, end - colon - 2);
    types[nb::str(field.data(), field.size())] = nb::str(type.data(), type.size());
    rest.remove_prefix(std::min(rest.size(), end + 2));
  }
  nb::object type = nb::module_::import_("collections").attr("namedtuple")(name, types);
  type.attr("__annotations__") = types;
  type.attr("__doc__") = doc;
  type.attr("__module__") = public_name(module);
  nb::setattr(module, nb::str(name), type);
  return type.release();
}

std::vector<std::string> annotations_of(const Argument& function) {
  const nb::object self = nb::getattr(function.object, "__self__", nb::none());
  if (!PyModule_Check(self.ptr()) || PyModule_GetDef(self.ptr()) != &holder)
    function.reject("a function of the extension");
  return held_by(self.ptr())->callee.annotations();
}

}  // namespace frit::python
