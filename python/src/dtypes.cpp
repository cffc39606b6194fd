#include <vector>

#include "frit/bnns.hpp"
#include "frit/detail/message.hpp"
#include "frit/ops/elementwise.hpp"
#include "module.hpp"

namespace frit::python {
namespace {

/// One object for each dtype, so that `is` compares them too.
std::vector<nb::handle> dtype_objects;  // By hash.
nb::handle float_info, int_info;

std::string long_name(DType dtype) {
  return std::string(dtype.is_quantized() ? dtype.name() : dtype.facts().long_name);
}

DType dtype_of_either(const Argument& argument) {
  const Tensor* tensor = find_tensor(argument.object);
  return tensor != nullptr ? tensor->dtype() : read(argument, As<DType>{});
}

bool is_of_kind(DType dtype, const Argument& kind) {
  if (nb::isinstance<nb::str>(kind.object)) return isdtype(dtype, read(kind, As<std::string_view>{}));
  if (!is_list(kind.object)) return dtype == read(kind, As<DType>{});
  bool found = false;
  for (const nb::handle item : kind.object) found |= is_of_kind(dtype, kind.with(item));
  return found;
}

DType result_type_of(const std::vector<Argument>& operands) {
  MaybeDType result;
  for (const Argument& operand : operands) {
    if (find_number(operand, float64)) continue;
    const DType dtype = dtype_of_either(operand);
    result = promote(result.value_or(dtype), dtype);
  }
  if (!result) detail::fail(ErrorKind::value, "result_type: needs at least one tensor or dtype");
  for (const Argument& operand : operands) {
    if (const std::optional<Scalar> number = find_number(operand, result))
      result = result_type(*result, *number);
  }
  return *result;
}

void bind_class(nb::module_& module) {
  nb::class_<DType> type(module, "DType", nb::is_final(), "An element type.");
  type.attr("__module__") = "frit";
  type.def_prop_ro(
      "name", [](DType dtype) { return to_python(to_string(dtype)); }, "The short name, such as `f32`.");
  type.def_prop_ro("size_in_bytes", &DType::size_in_bytes, "The size of one element.");
  type.def_prop_ro("is_bool", &DType::is_bool, "Whether it is `bool`.");
  type.def_prop_ro("is_int", &DType::is_int, "Whether it is a signed or unsigned integer.");
  type.def_prop_ro("is_float", &DType::is_float, "Whether it is a real floating-point type.");
  type.def_prop_ro("is_complex", &DType::is_complex, "Whether it is a complex type.");
  type.def_prop_ro("is_quantized", &DType::is_quantized,
                   "Whether it holds blocks of small integers with scales.");
  type.def("__eq__", [](DType a, DType b) { return a == b; }, nb::is_operator());
  type.def("__lt__", [](DType a, DType b) { return a < b; }, nb::is_operator());
  type.def("__le__", [](DType a, DType b) { return a <= b; }, nb::is_operator());
  define(type, "__hash__(self, /)", "", [](DType dtype) { return std::hash<DType>{}(dtype); });
  define(type, "__str__(self, /)", "", [](DType dtype) { return to_string(dtype); });
  define(type, "__repr__(self, /)", "", [](DType dtype) { return detail::text("frit.", long_name(dtype)); });
  // A name tells pickle and copy that the object is a constant of its module.
  define(type, "__reduce__(self, /)", "", [](DType dtype) { return long_name(dtype); });

  for (const std::span<const DType> dtypes : {DType::all(), DType::all_quantized()}) {
    for (const DType dtype : dtypes) {
      dtype_objects.push_back(nb::cast(dtype, nb::rv_policy::copy).release());
      nb::setattr(module, to_python(long_name(dtype)), dtype_objects.back());
    }
  }
}

}  // namespace

nb::object to_python(DType dtype) { return nb::borrow(dtype_objects[std::hash<DType>{}(dtype)]); }

void bind_dtypes(nb::module_& module) {
  bind_class(module);
  float_info =
      define_record(module, "FloatInfo",
                    "bits: int, eps: float, max: float, min: float, smallest_normal: float, dtype: DType",
                    "The limits of a floating-point type.");
  int_info = define_record(module, "IntInfo", "bits: int, max: int, min: int, dtype: DType",
                           "The limits of an integer type.");

  define(module, "dtype(name, /)", "The element type with this short or long name.",
         [](DType dtype) { return dtype; });
  define(module, "finfo(type, /)", "The limits of a floating-point type.", [](const Argument& type) {
    const FloatInfo info = finfo(dtype_of_either(type));
    return float_info(info.bits, info.eps, info.max, info.min, info.smallest_normal, to_python(info.dtype));
  });
  define(module, "iinfo(type, /)", "The limits of an integer type.", [](const Argument& type) {
    const IntInfo info = iinfo(dtype_of_either(type));
    return int_info(info.bits, info.max, info.min, to_python(info.dtype));
  });
  define(module, "can_cast(from_, to, /)", "Whether promotion may turn one dtype into another.",
         [](const Argument& from, DType to) { return can_cast(dtype_of_either(from), to); });
  define(module, "bnns_data_type(dtype, /)", "The value of Apple's BNNSDataType for a dtype.",
         bnns_data_type);
  define(module, "isdtype(dtype, kind)", "Whether a dtype is of a kind, or of any in a tuple.", is_of_kind);
  define(module, "result_type(*arrays_and_dtypes)", "The dtype of arithmetic between these.", result_type_of);
}

}  // namespace frit::python
