#pragma once

#include <memory>

#include "frit/detail/message.hpp"
#include "frit/io.hpp"
#include "frit/models/chat_template.hpp"
#include "frit/models/generation.hpp"
#include "frit/models/load_options.hpp"
#include "module.hpp"

/// What the bindings of files and models share.
namespace frit::python {

template <class T>
T get(const Argument& argument) {
  return read(argument, As<T>{});
}

template <class T>
T& instance(const Argument& argument) {
  if (!nb::isinstance<T>(argument.object))
    argument.reject(detail::text("a ", nb::type_name(nb::type<T>()).c_str()));
  return nb::cast<T&>(argument.object);
}

/// What a request changes. That runs without the GIL and calls back into Python, so other calls are kept out.
template <class T>
struct Guarded {
  T value;
  bool is_busy = false;

  T& idle() {
    if (is_busy) {
      detail::fail(ErrorKind::value, nb::str(nb::type<Guarded>().attr("__name__")).c_str(),
                   ": it is busy with a request");
    }
    return value;
  }

  /// Keeps it busy for as long as the result lives.
  auto claim() {
    idle();
    is_busy = true;
    return std::shared_ptr<T>(&value, [this](T* /*value*/) { is_busy = false; });
  }
};

/// Unlike `to_python`, it throws unless `text` is UTF-8.
inline nb::object text_to_python(std::string_view text) { return nb::str(text.data(), text.size()); }

/// A function, or the empty handle for None.
inline nb::handle read_callback(const Argument& argument) {
  if (argument.object.is_none()) return {};
  if (PyCallable_Check(argument.object.ptr()) == 0) argument.reject("a function or None");
  return argument.object;
}

/// Long calls run without the GIL, so their callbacks are where Ctrl-C is noticed.
inline void check_signals() {
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

/// The options of `frit.hub.download`. Errors name `function`.
hub::Options read_hub_options(const nb::kwargs& keywords, const char* function);

/// Calls `Model::load` without the GIL, with the arguments of Python's `load`.
template <class Model>
Model load_model(nb::handle model, nb::handle dtype, nb::handle device, const nb::kwargs& hub_options) {
  const models::LoadOptions options{.dtype = get<MaybeDType>({dtype, "load", "dtype"}),
                                    .device = get<MaybeDevice>({device, "load", "device"}),
                                    .hub = read_hub_options(hub_options, "load")};
  return without_gil(Model::load, read_path({model, "load", "model"}), options);
}

/// Gives a class its static method `load`.
template <class Model>
void define_load(nb::class_<Model>& type) {
  type.def_static("load", load_model<Model>, nb::arg("model"), nb::kw_only(), nb::arg("dtype") = nb::none(),
                  nb::arg("device") = nb::none(), nb::arg("hub_options"),
                  "Loads a folder or a Hugging Face name. It also takes the options of `frit.hub.download`.");
}

using Request = std::function<std::vector<models::Generation>(const models::GenerateOptions&)>;

/// Runs `request` without the GIL, with `options` and Python's seed, callback and event. For a batch the
/// callback is `on_batch_token`, and the result is a list.
nb::object run_request(models::GenerateOptions options, const std::optional<Scalar>& seed,
                       const Argument& on_token, const Argument& stop, bool is_batch, const Request& request);

/// The tensors of a tree under their dotted paths.
detail::NamedTensors read_named_tensors(nb::handle tree);

void bind_files(nb::module_& module);
void bind_tokenizer(nb::module_& module);
void bind_hub(nb::module_ module);
void bind_gguf(nb::module_& module);
void bind_onnx(nb::module_ module);
/// A `ChatTemplate`, or nothing for None.
std::optional<models::ChatTemplate> read_chat_template(const Argument& argument);
void bind_chat(nb::handle module);

}  // namespace frit::python
