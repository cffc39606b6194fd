#include "frit/detail/message.hpp"
#include "frit/settings.hpp"
#include "module.hpp"

namespace frit::python {
namespace {

nb::handle dtype_support, device_defaults;

void bind_class(nb::module_& module) {
  nb::class_<Device> type(module, "Device", nb::is_final(), "A place where tensors live and are computed.");
  type.attr("__module__") = "frit";
  type.def(
      "__init__",
      [](Device* self, nb::handle name) {
        new (self) Device(name.is_none() ? Device() : read({name, "Device", "name"}, As<Device>{}));
      },
      nb::arg("name") = nb::none(), "The device with this name, or the default device.");
  type.def_prop_ro(
      "name", [](Device device) { return to_python(device.name()); }, "The name by which `Device` finds it.");
  type.def_prop_ro(
      "description", [](Device device) { return to_python(device.description()); },
      "What it is, for people to read.");
  type.def("__eq__", [](Device a, Device b) { return a == b; }, nb::is_operator());
  define(type, "__hash__(self, /)", "",
         [](Device device) { return std::hash<std::string>{}(device.name()); });
  define(type, "__str__(self, /)", "", [](Device device) { return device.name(); });
  define(type, "__repr__(self, /)", "", [](Device device) { return detail::text("Device('", device, "')"); });
  define(type, "__reduce__(self, /)", "", [](Device device) -> nb::object {
    return nb::make_tuple(nb::type<Device>(), nb::make_tuple(to_python(device.name())));
  });
  define(type, "supports(self, /, dtype)", "Whether it can compute on a dtype.",
         [](Device device, DType dtype) { return device.supports(dtype); });
  define(type, "support(self, /, dtype)", "All that it can do with a dtype.", [](Device device, DType dtype) {
    const DTypeSupport support = device.support(dtype);
    return dtype_support(support.store, support.compute, support.matmul_hardware);
  });
  define(type, "defaults(self, /)", "The dtypes that it uses when none is given.", [](Device device) {
    const DeviceDefaults types = device.defaults();
    return device_defaults(to_python(types.floating), to_python(types.integer), to_python(types.bool_storage),
                           to_python(types.quantized));
  });
}

void bind_settings(nb::module_& module) {
  define(module, "set_default_device(device)", "Sets the default device of the process.", set_default_device);
  define(module, "thread_count()", "How many threads a CPU kernel may use.", thread_count);
  define(module, "set_thread_count(count)", "Sets how many threads a CPU kernel may use.",
         [](int count) { without_gil(set_thread_count, count); });
  define(module, "fusion_enabled()", "Whether operations are fused.", fusion_enabled);
  define(module, "set_fusion_enabled(enabled)", "Turns fusion on or off.", set_fusion_enabled);
  define(module, "winograd_enabled()", "Whether a 3x3 convolution may use Winograd's method.",
         winograd_enabled);
  define(module, "set_winograd_enabled(enabled)", "Allows or forbids Winograd's method.",
         set_winograd_enabled);
  define(module, "memory_limit()", "The most bytes that tensors in the host's memory may take together.",
         memory_limit);
  define(
      module, "set_memory_limit(bytes)",
      "Sets the most bytes that tensors in the host's memory may take. Past it, work raises `MemoryError`.",
      set_memory_limit);
  define(module, "cache_dir()", "Where machine code is cached.", cache_dir);
  define(module, "set_cache_dir(path)",
         "Sets where machine code is cached. An empty path turns the cache off.",
         [](const Argument& path) { set_cache_dir(read_path(path)); });
}

}  // namespace

void bind_devices(nb::module_& module) {
  bind_class(module);
  dtype_support = define_record(module, "DTypeSupport", "store: bool, compute: bool, matmul_hardware: bool",
                                "What a device can do with a dtype.");
  device_defaults = define_record(module, "DeviceDefaults",
                                  "floating: DType, integer: DType, bool_storage: DType, quantized: DType",
                                  "The dtypes that a device uses when none is given.");
  define(module, "devices()", "Every device that works on this machine.", devices);
  define(module, "missing_backends()", "For each back end that offers no device here, why.",
         []() -> nb::object {
           nb::dict reasons;
           for (const MissingBackend& backend : missing_backends()) {
             reasons[to_python(backend.name)] = to_python(backend.reason);
           }
           return reasons;
         });
  bind_settings(module);
}

}  // namespace frit::python
