#include <nanobind/ndarray.h>

#include <algorithm>
#include <cstdint>
#include <memory>

#include "arrays.hpp"
#include "frit/detail/message.hpp"
#include "frit/device_view.hpp"
#include "frit/eval.hpp"
#include "frit/ops.hpp"
#include "module.hpp"

namespace frit::python {
namespace {

namespace dl = nb::dlpack;

constexpr int host_device = nb::device::cpu::value;
constexpr int cuda_device = nb::device::cuda::value;
constexpr std::uint64_t read_only_flag = 1, copied_flag = 2;

/// `DLManagedTensor`, of DLPack before 1.0.
struct Legacy {
  static constexpr const char *name = "dltensor", *used_name = "used_dltensor";
  dl::dltensor tensor;
  void* context = nullptr;
  void (*deleter)(Legacy*) = nullptr;
};

/// `DLManagedTensorVersioned`.
struct Versioned {
  static constexpr const char *name = "dltensor_versioned", *used_name = "used_dltensor_versioned";
  std::uint32_t major = dl::major_version, minor = dl::minor_version;
  void* context = nullptr;
  void (*deleter)(Versioned*) = nullptr;
  std::uint64_t flags = 0;
  dl::dltensor tensor;
};

template <class... Parts>
[[noreturn]] void refuse(const Parts&... parts) {
  PyErr_SetString(PyExc_BufferError, detail::text(parts...).c_str());
  throw nb::python_error();
}

dl::dtype to_dlpack(DType dtype) {
  using enum dl::dtype_code;
  dl::dtype_code code = dtype.is_bool() ? Bool : dtype.is_complex() ? Complex : Float;
  if (dtype.is_int()) code = dtype.is_signed_int() ? Int : UInt;
  if (dtype == bfloat16) code = Bfloat;
  if (dtype == float8_e4m3fn) code = Float8_E4M3FN;
  if (dtype == float8_e5m2) code = Float8_E5M2;
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(dtype.size_in_bits()), 1};
}

DType from_dlpack(const char* function, dl::dtype type) {
  for (const DType dtype : DType::all()) {
    if (dtype != DType::flex32 && to_dlpack(dtype) == type) return dtype;
  }
  refuse(function, ": no dtype has DLPack's type code ", type.code, " with ", type.bits, " bits");
}

/// Whether it is a GPU's pinned or managed memory, which the host reads as its own.
bool is_mapped(dl::device device) {
  using namespace nb::device;
  return device.device_type == cuda_host::value || device.device_type == rocm_host::value ||
         device.device_type == cuda_managed::value;
}

template <class Managed>
void delete_managed(void* pointer) noexcept {
  auto* managed = static_cast<Managed*>(pointer);
  if (managed->deleter != nullptr) managed->deleter(managed);
}

template <class Managed>
HostView consume(const char* function, nb::handle capsule, int device_type) {
  auto* managed = static_cast<Managed*>(PyCapsule_GetPointer(capsule.ptr(), Managed::name));
  if (managed == nullptr) throw nb::python_error();
  if constexpr (std::is_same_v<Managed, Versioned>) {
    if (managed->major != dl::major_version)
      refuse(function, ": cannot read DLPack version ", managed->major);
  }
  const dl::dltensor& tensor = managed->tensor;
  if (tensor.device.device_type != device_type && !(device_type == host_device && is_mapped(tensor.device))) {
    refuse(function, ": cannot read the memory of DLPack device type ", tensor.device.device_type);
  }
  const auto rank = static_cast<std::size_t>(tensor.ndim);
  HostView view{static_cast<const std::byte*>(tensor.data) + tensor.byte_offset,
                from_dlpack(function, tensor.dtype),
                std::span<const std::int64_t>(tensor.shape, rank),
                std::span<const std::int64_t>(tensor.strides, tensor.strides != nullptr ? rank : 0),
                {}};
  // The new name tells the producer that calling the deleter is now up to us.
  PyCapsule_SetName(capsule.ptr(), Managed::used_name);
  view.owner = share(nb::capsule(managed, delete_managed<Managed>));
  return view;
}

template <class Managed>
nb::object produce(HostView view, dl::device device, Managed header) {
  struct Export {
    Managed managed;
    HostView view;
  };
  auto owned = std::make_unique<Export>(header, std::move(view));
  HostView& kept = owned->view;
  owned->managed.tensor = {const_cast<void*>(kept.data),
                           device,
                           static_cast<std::int32_t>(kept.shape.size()),
                           to_dlpack(kept.dtype),
                           kept.shape.data(),
                           kept.strides.data(),
                           0};
  owned->managed.context = owned.get();
  owned->managed.deleter = [](Managed* managed) { delete static_cast<Export*>(managed->context); };
  const auto delete_if_unused = [](PyObject* capsule) {
    if (PyCapsule_IsValid(capsule, Managed::name) != 0) {
      delete_managed<Managed>(PyCapsule_GetPointer(capsule, Managed::name));
    }
  };
  nb::object capsule = checked(PyCapsule_New(&owned->managed, Managed::name, delete_if_unused));
  std::ignore = owned.release();
  return capsule;
}

/// Where the elements of a tensor are exported: a CUDA GPU's lie there, and all others pass through the host.
Shape place_of(Device device) {
  const std::string& name = device.name();
  if (!name.starts_with("cuda")) return {host_device, 0};
  return {cuda_device, name == "cuda" ? 0 : std::stoi(name.substr(name.find(':') + 1))};
}

/// The standard's numbers for CUDA: none is the legacy default stream, whose handle is 1, and -1 asks for no
/// ordering.
std::optional<NativeStream> reader_of(const Argument& stream) {
  std::int64_t number = 1;
  if (!stream.object.is_none() && !nb::try_cast(stream.object, number)) {
    detail::fail(ErrorKind::type, "__dlpack__: the stream must be an integer or None");
  }
  if (number == 0 || number < -1)
    detail::fail(ErrorKind::value, "__dlpack__: ", number, " names no CUDA stream");
  return number == -1 ? std::nullopt : std::optional(static_cast<NativeStream>(number));
}

/// Whether a consumer can be handed `view`. PyTorch takes no negative strides, and JAX none with gaps or
/// repeats.
bool can_share(const HostView& view, bool must_share) {
  if (reinterpret_cast<std::uintptr_t>(view.data) % view.dtype.real().size_in_bytes() != 0) return false;
  if (must_share) return std::ranges::none_of(view.strides, [](std::int64_t stride) { return stride < 0; });
  const Strides dense = row_major_strides(view.shape);
  for (std::size_t axis = 0; axis < view.strides.size(); ++axis) {
    if (view.shape[axis] > 1 && view.strides[axis] != dense[axis]) return false;
  }
  return true;
}

HostView copy_to_host(const Tensor& x) {
  const auto buffer = std::make_shared<HostBuffer>(without_gil(&Tensor::to_host, x));
  return {buffer->bytes().data(), buffer->dtype(), buffer->shape(), {}, buffer};
}

Tensor copy_on_gpu(const Tensor& x) {
  // Nothing else would make a dense tensor's elements move.
  return x.size() == 0 ? x : reshape(take(reshape(x, {1, -1}), zeros({1}, int32, x.device()), 0), x.shape());
}

nb::object export_dlpack(const Tensor& self, const Argument& stream, const std::optional<Shape>& max_version,
                         const std::optional<Shape>& device, std::optional<bool> copy) {
  const Shape own_place = place_of(self.device());
  const Shape place = device.value_or(own_place);
  const bool on_host = place == Shape{host_device, 0};
  if (!on_host && place != own_place) refuse("__dlpack__: cannot export to the device ", place);
  const bool downloads = on_host && !shares_host_memory(self.device());
  if (downloads && copy == false) refuse("__dlpack__: the host needs a copy, and copy=False");
  if (on_host && !stream.object.is_none())
    detail::fail(ErrorKind::value, "__dlpack__: host memory takes no stream");
  const std::optional<NativeStream> reader = on_host ? std::nullopt : reader_of(stream);
  const auto view_of = [&](const Tensor& x) {
    return on_host ? without_gil(&Tensor::host_view, x) : without_gil(device_view, x, reader).elements;
  };
  HostView view;
  if (copy != true && !downloads) view = view_of(self);
  const bool copied = copy == true || downloads || !can_share(view, copy == false);
  if (copied) {
    if (copy == false) refuse("__dlpack__: a reversed or unaligned tensor needs a copy, and copy=False");
    view = on_host ? copy_to_host(self) : view_of(copy_on_gpu(self));
  }
  if (view.strides.empty() || copy != false) view.strides = row_major_strides(view.shape);
  const dl::device where{static_cast<std::int32_t>(place[0]), static_cast<std::int32_t>(place[1])};
  if (!max_version || max_version->empty() || (*max_version)[0] < 1)
    return produce(std::move(view), where, Legacy{});
  return produce(std::move(view), where, Versioned{.flags = copied ? copied_flag : read_only_flag});
}

/// With a `stream` the elements are on a GPU, and are ready for later work in it.
HostView request(const Argument& argument, std::optional<NativeStream> stream) {
  if (!nb::hasattr(argument.object, "__dlpack__")) {
    PyErr_Format(PyExc_AttributeError, "%s: %U has no __dlpack__", argument.function,
                 nb::inst_name(argument.object).ptr());
    throw nb::python_error();
  }
  const nb::object method = argument.object.attr("__dlpack__");
  const nb::dict options;
  if (stream) options["stream"] = *stream;
  nb::object capsule;
  try {
    capsule =
        method(nb::arg("max_version") = nb::make_tuple(dl::major_version, dl::minor_version), **options);
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_TypeError)) throw;
    capsule = method(**options);  // A producer from before DLPack 1.0.
  }
  const int device_type = stream ? cuda_device : host_device;
  return PyCapsule_IsValid(capsule.ptr(), Versioned::name) != 0
             ? consume<Versioned>(argument.function, capsule, device_type)
             : consume<Legacy>(argument.function, capsule, device_type);
}

/// The CUDA GPU that another library's array lies on.
std::optional<Device> gpu_of(nb::handle array) {
  if (!nb::hasattr(array, "__dlpack_device__")) return std::nullopt;
  const nb::object place = array.attr("__dlpack_device__")();
  if (nb::cast<int>(nb::int_(place[0])) != cuda_device) return std::nullopt;
  return Device(detail::text("cuda:", nb::cast<int>(place[1])));
}

Tensor import_dlpack(const Argument& x, MaybeDevice device, std::optional<bool> copy) {
  if (find_tensor(x.object) != nullptr) return to_tensor(x, {}, device, copy);
  const std::optional<Device> gpu = gpu_of(x.object);
  if (!gpu) {
    if (const Device place = device ? *device : Device(); copy == false && !shares_host_memory(place)) {
      refuse("from_dlpack: ", place, " needs a copy, and copy=False");
    }
    const HostView view = view_dlpack(x);
    return copy == true ? asarray(view, device) : borrow(view, device);
  }
  const Device target = device ? *device : *gpu;
  if (target != *gpu && copy == false) refuse("from_dlpack: ", target, " needs a copy, and copy=False");
  Tensor borrowed = borrow(DeviceView{*gpu, request(x, native_stream(*gpu))});
  if (target != *gpu) return without_gil(&Tensor::to, borrowed, target);
  if (copy != true) return borrowed;
  Tensor own = copy_on_gpu(borrowed);
  without_gil([&] { eval(own); });
  return own;
}

}  // namespace

std::optional<Tensor> import_from_gpu(const Argument& argument, bool copy) {
  if (!gpu_of(argument.object)) return std::nullopt;
  return import_dlpack(argument, {}, copy);
}

HostView view_dlpack(const Argument& argument) { return request(argument, std::nullopt); }

void bind_dlpack(nb::module_& module, nb::handle tensor_class) {
  define(tensor_class, "__dlpack__(self, /, *, stream=None, max_version=None, dl_device=None, copy=None)",
         "A DLPack capsule of the elements. On `cuda`, later work in `stream` waits for them.",
         export_dlpack);
  define(tensor_class, "__dlpack_device__(self, /)",
         "Where exported elements lie: a CUDA GPU, or else the host.",
         [](const Tensor& self) { return place_of(self.device()); });
  define(module, "from_dlpack(x, /, *, device=None, copy=None)",
         "A tensor that borrows the memory of `x`, which must not change while anything computed from the "
         "tensor "
         "is pending. With `copy=True` it takes a copy.",
         import_dlpack);
}

}  // namespace frit::python
