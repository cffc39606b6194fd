#include "frit/profile.hpp"
#include "module.hpp"

namespace frit::python {
namespace {

nb::handle key_type, throughput_type, kernel_type, compiled_type, compilation_type, event_type, peak_type;

template <class T, class Convert>
nb::object list_of(const std::vector<T>& items, const Convert& convert) {
  nb::list list;
  for (const T& item : items) list.append(convert(item));
  return list;
}

// A `ThroughputKey`, or any tuple that starts like one.
ThroughputKey read_key(const Argument& argument) {
  constexpr const char* expected = "a list of ThroughputKey(kind, dtype, bytes)";
  if (!is_list(argument.object)) argument.reject(expected);
  const auto parts = read(argument, As<std::vector<std::optional<Argument>>>{});
  if (parts.empty() || parts.size() > 3 || !parts[0]) argument.reject(expected);
  ThroughputKey key{throughput_kind(read(*parts[0], As<std::string_view>{}))};
  if (parts.size() > 1 && parts[1]) key.dtype = read(*parts[1], As<DType>{});
  if (parts.size() > 2 && parts[2]) key.bytes = read(*parts[2], As<std::int64_t>{});
  return key;
}

nb::object key_record(const ThroughputKey& key) {
  return key_type(to_python(to_string(key.kind)), key.has_dtype() ? to_python(key.dtype) : nb::none(),
                  key.has_bytes() ? to_python(key.bytes) : nb::none());
}

nb::object throughput_record(const Throughput& peak) {
  return throughput_type(key_record(peak.key), peak.count, peak.seconds, peak.per_second());
}

nb::object kernel_record(const KernelProfile& kernel) {
  return kernel_type(to_python(kernel.name), to_python(kernel.device), to_python(kernel.shapes),
                     to_python(kernel.operations), to_python(kernel.dtype), kernel.calls, kernel.seconds,
                     kernel.flops, kernel.bytes, kernel.at_most, kernel.arithmetic_seconds,
                     kernel.memory_seconds, kernel.roofline_share());
}

nb::object compilation_record(const Compilation& compilation) {
  const nb::object kernels = list_of(compilation.kernels, [](const CompiledKernel& kernel) {
    return compiled_type(to_python(kernel.name), to_python(kernel.reason));
  });
  return compilation_type(to_python(compilation.device), compilation.start, compilation.seconds,
                          compilation.compiled, kernels);
}

void bind_throughput(nb::module_& module) {
  key_type = define_record(module, "ThroughputKey", "kind: str, dtype: DType | None, bytes: int | None",
                           "Which peak of a device to measure.");
  key_type.attr("__new__").attr("__defaults__") = nb::make_tuple(nb::none(), nb::none());
  throughput_type =
      define_record(module, "Throughput", "key: ThroughputKey, count: int, seconds: float, per_second: float",
                    "A measured peak.");
  define(
      module, "throughput_keys(device=None)", "The keys that `frit throughput` measures.",
      [](MaybeDevice device) { return list_of(throughput_keys(device ? *device : Device()), key_record); });
  define(module, "matmul_key(device, dtype)", "The key whose peak bounds a matmul on a dtype.",
         [](Device device, DType dtype) { return key_record(matmul_key(device, dtype)); });
  define(module, "device_throughput(device=None, keys=None)",
         "Measures the peak of each `ThroughputKey`, or of all `throughput_keys`.",
         [](MaybeDevice given, const std::optional<std::vector<Argument>>& items) {
           const Device device = given ? *given : Device();
           std::vector<ThroughputKey> keys;
           if (!items) keys = throughput_keys(device);
           for (const Argument& item : items.value_or(std::vector<Argument>()))
             keys.push_back(read_key(item));
           return list_of(without_gil(device_throughput, device, keys), throughput_record);
         });
}

void bind_profile(nb::module_& module) {
  kernel_type = define_record(module, "KernelProfile",
                              "name: str, device: str, shapes: str, operations: list[str], dtype: DType, "
                              "calls: int, seconds: float, flops: float, bytes: float, at_most: bool, "
                              "arithmetic_seconds: float, memory_seconds: float, roofline_share: float",
                              "All launches of one kernel on one set of shapes.");
  compiled_type =
      define_record(module, "CompiledKernel", "name: str, reason: str", "A kernel that was new, and why.");
  compilation_type =
      define_record(module, "Compilation",
                    "device: str, start: float, seconds: float, compiled: int, kernels: list[CompiledKernel]",
                    "Kernels that a device prepared together.");
  event_type = define_record(
      module, "ProfileEvent", "kernel: int, thread: int, start: float, seconds: float",
      "One launch of a kernel, by its place in `Profile.kernels`, or with -1 the making of a plan.");
  peak_type = define_record(module, "DevicePeak", "device: str, throughput: Throughput",
                            "A peak with which kernels are compared.");

  nb::class_<Profile> type(module, "Profile", nb::is_final(), "What a `Profiler` saw.");
  type.attr("__module__") = "frit";
  type.def_ro("seconds", &Profile::seconds, "How long the recording lasted.");
  type.def_ro("planning_seconds", &Profile::planning_seconds, "The time spent turning graphs into kernels.");
  type.def_prop_ro(
      "kernels", [](const Profile& self) { return list_of(self.kernels, kernel_record); },
      "The kernels that ran.");
  type.def_prop_ro(
      "compilations", [](const Profile& self) { return list_of(self.compilations, compilation_record); },
      "Each time that new kernels were prepared.");
  type.def_prop_ro(
      "events",
      [](const Profile& self) {
        return list_of(self.events, [](const ProfileEvent& event) {
          return event_type(event.kernel, event.thread, event.start, event.seconds);
        });
      },
      "The launches, up to `max_events`.");
  type.def_prop_ro(
      "peaks",
      [](const Profile& self) {
        return list_of(self.peaks, [](const DevicePeak& peak) {
          return peak_type(to_python(peak.device), throughput_record(peak.throughput));
        });
      },
      "The peaks that the roofline uses.");
  type.def(
      "table", [](const Profile& self, int rows) { return to_python(self.table(rows)); },
      nb::arg("rows") = Profile::default_rows, "The first kernels, and the reasons for compiling, as text.");
  type.def("__str__", [](const Profile& self) { return to_python(self.table()); });
  type.def("trace", [](const Profile& self) { return to_python(self.trace()); }, "JSON that Perfetto opens.");
  type.def(
      "roofline_svg", [](const Profile& self) { return to_python(self.roofline_svg()); },
      "The roofline plot, as the text of an SVG image.");
}

void bind_profiler(nb::module_& module) {
  nb::class_<Profiler> type(
      module, "Profiler", nb::is_final(),
      "Records kernels from when it is made, until `stop` or the end of its `with` block.");
  type.attr("__module__") = "frit";
  type.def(
      "__init__",
      [](Profiler* self, bool roofline, std::int64_t max_events) {
        new (self) Profiler({roofline, max_events});
      },
      nb::kw_only(), nb::arg("roofline") = ProfileOptions().roofline,
      nb::arg("max_events") = ProfileOptions().max_events);
  // It keeps the interpreter's lock, so that other Python threads do not disturb the peaks.
  type.def("stop", &Profiler::stop, "Ends the recording, and gives the `Profile`; the same at each call.");
  type.def("__enter__", [](nb::handle self) { return nb::borrow(self); });
  type.def("__exit__", [](Profiler& self, const nb::args&) { self.stop(); });
}

}  // namespace

void bind_performance(nb::module_& module) {
  bind_throughput(module);
  bind_profile(module);
  bind_profiler(module);
}

}  // namespace frit::python
