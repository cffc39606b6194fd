#include <nanobind/ndarray.h>

#include <algorithm>
#include <cstdint>
#include <memory>

#include "arrays.hpp"
#include "frit/detail/message.hpp"
#include "frit/ops/creation.hpp"
#include "module.hpp"

namespace frit::python {
namespace {

namespace dl = nb::dlpack;

constexpr int host_device = nb::device::cpu::value;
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

template <class Managed>
void delete_managed(void* pointer) noexcept {
  auto* managed = static_cast<Managed*>(pointer);
  if (managed->deleter != nullptr) managed->deleter(managed);
}

template <class Managed>
HostView consume(const char* function, nb::handle capsule) {
  auto* managed = static_cast<Managed*>(PyCapsule_GetPointer(capsule.ptr(), Managed::name));
  if (managed == nullptr) throw nb::python_error();
  if constexpr (std::is_same_v<Managed, Versioned>) {
    if (managed->major != dl::major_version)
      refuse(function, ": cannot read DLPack version ", managed->major);
  }
  const dl::dltensor& tensor = managed->tensor;
  if (tensor.device.device_type != host_device) {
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
nb::object produce(HostView view, Managed header) {
  struct Export {
    Managed managed;
    HostView view;
  };
  auto owned = std::make_unique<Export>(header, std::move(view));
  HostView& kept = owned->view;
  owned->managed.tensor = {const_cast<void*>(kept.data),
                           {host_device, 0},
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

nb::object export_dlpack(const Tensor& self, const Argument& stream, const std::optional<Shape>& max_version,
                         const std::optional<Shape>& device, std::optional<bool> copy) {
  if (!stream.object.is_none()) detail::fail(ErrorKind::value, "__dlpack__: host memory takes no stream");
  if (device && *device != Shape{host_device, 0}) refuse("__dlpack__: cannot export to the device ", *device);
  HostView view;
  if (copy != true) view = without_gil(&Tensor::host_view, self);
  const bool copied = copy == true || !can_share(view, copy == false);
  if (copied) {
    if (copy == false) refuse("__dlpack__: a reversed or unaligned tensor needs a copy, and copy=False");
    const auto buffer = std::make_shared<HostBuffer>(without_gil(&Tensor::to_host, self));
    view = {buffer->bytes().data(), buffer->dtype(), buffer->shape(), {}, buffer};
  }
  if (view.strides.empty() || copy != false) view.strides = row_major_strides(view.shape);
  if (!max_version || max_version->empty() || (*max_version)[0] < 1)
    return produce(std::move(view), Legacy{});
  return produce(std::move(view), Versioned{.flags = copied ? copied_flag : read_only_flag});
}

}  // namespace

HostView view_dlpack(const Argument& argument) {
  if (!nb::hasattr(argument.object, "__dlpack__")) {
    PyErr_Format(PyExc_AttributeError, "%s: %U has no __dlpack__", argument.function,
                 nb::inst_name(argument.object).ptr());
    throw nb::python_error();
  }
  const nb::object method = argument.object.attr("__dlpack__");
  nb::object capsule;
  try {
    capsule = method(nb::arg("max_version") = nb::make_tuple(dl::major_version, dl::minor_version));
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_TypeError)) throw;
    capsule = method();  // A producer from before DLPack 1.0.
  }
  return PyCapsule_IsValid(capsule.ptr(), Versioned::name) != 0
             ? consume<Versioned>(argument.function, capsule)
             : consume<Legacy>(argument.function, capsule);
}

void bind_dlpack(nb::module_& module, nb::handle tensor_class) {
  define(tensor_class, "__dlpack__(self, /, *, stream=None, max_version=None, dl_device=None, copy=None)",
         "A DLPack capsule of the elements, in host memory.", export_dlpack);
  define(tensor_class, "__dlpack_device__(self, /)", "The host, where exported elements lie.",
         [](const Tensor&) { return Shape{host_device, 0}; });
  define(module, "from_dlpack(x, /, *, device=None, copy=None)",
         "A tensor that borrows the memory of `x`, which must not change while anything computed from the "
         "tensor "
         "is pending. With `copy=True` it takes a copy.",
         [](const Argument& x, MaybeDevice device, std::optional<bool> copy) {
           if (find_tensor(x.object) != nullptr) return to_tensor(x, {}, device, copy);
           const HostView view = view_dlpack(x);
           return copy == true ? asarray(view, device) : borrow(view, device);
         });
}

}  // namespace frit::python
