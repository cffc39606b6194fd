#include "frit/hub.hpp"
#include "models.hpp"

namespace frit::python {
namespace {

nb::handle progress_record;

nb::object path_to_python(const std::string& path) {
  return checked(PyUnicode_DecodeFSDefaultAndSize(path.data(), static_cast<Py_ssize_t>(path.size())));
}

}  // namespace

hub::Options read_hub_options(const nb::kwargs& keywords, const char* function) {
  hub::Options options;
  nb::handle on_progress;
  for (const auto [key, object] : keywords) {
    const Argument value{object, function, nb::borrow<nb::str>(key).c_str()};
    const std::string_view name = value.name;
    const auto set = [&](std::string_view option, auto& field, const auto& reader) {
      if (name == option && !object.is_none()) field = reader(value);
      return name == option;
    };
    const bool known = set("revision", options.revision, get<std::string_view>) ||
                       set("refresh", options.refresh, get<bool>) ||
                       set("offline", options.offline, get<bool>) || set("home", options.home, read_path) ||
                       set("cache_dir", options.cache_dir, read_path) ||
                       set("endpoint", options.endpoint, get<std::string_view>) ||
                       set("token", options.token, get<std::string_view>) ||
                       set("certificates", options.certificates, read_path) ||
                       set("timeout_seconds", options.timeout_seconds, get<int>) ||
                       set("on_progress", on_progress, read_callback);
    if (!known) detail::fail(ErrorKind::type, function, ": takes no keyword argument '", name, "'");
  }
  options.on_progress = [on_progress](const hub::Progress& progress) {
    const nb::gil_scoped_acquire gil;
    check_signals();
    if (!on_progress) return;
    on_progress(progress_record(text_to_python(progress.file), progress.bytes_done, progress.bytes_total));
  };
  return options;
}

void bind_hub(nb::module_ module) {
  progress_record = define_record(module, "Progress", "file: str, bytes_done: int, bytes_total: int",
                                  "How far a download has come.");
  module.def(
      "download",
      [](const nb::str& repository, const nb::str& file, const nb::kwargs& options) {
        return path_to_python(without_gil(hub::download, repository.c_str(), file.c_str(),
                                          read_hub_options(options, "download")));
      },
      nb::arg("repository"), nb::arg("file"), nb::arg("options"),
      "The path of a model's file, which is fetched unless it is cached. The options are revision, refresh, "
      "offline, home, cache_dir, endpoint, token, certificates, timeout_seconds and on_progress.");
  module.def(
      "find_cached",
      [](const nb::str& repository, const nb::str& file, const nb::kwargs& options) {
        const auto path =
            hub::find_cached(repository.c_str(), file.c_str(), read_hub_options(options, "find_cached"));
        return path ? path_to_python(*path) : nb::none();
      },
      nb::arg("repository"), nb::arg("file"), nb::arg("options"),
      "The path of a model's file if it is cached, else None. It takes the options of `download`.");
}

}  // namespace frit::python
