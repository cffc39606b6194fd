#include "io/pytorch_objects.hpp"

#include <algorithm>
#include <array>

#include "frit/detail/message.hpp"

namespace frit::io {
namespace {

using Kind = PickleValue::Kind;

constexpr int max_depth = 64;
// A pickle can refer to one value many times, so the bytes that its tree unfolds to are counted.
constexpr std::size_t max_unfolded_size = 1 << 28;
constexpr std::size_t unfolded_value_size = 256;

/// What a global stands for. Only a `type` is never called.
enum class Role : std::uint8_t {
  tensor,
  typed_tensor,
  parameter,
  with_attributes,
  dict,
  list,
  device,
  bytes,
  type
};

struct Global {
  std::string_view name;
  Role role;
  std::optional<DType> dtype = {};  ///< That of a storage.
};

// clang-format off
constexpr auto globals = std::to_array<Global>({
    {"torch._utils._rebuild_tensor", Role::tensor},
    {"torch._utils._rebuild_tensor_v2", Role::tensor},
    {"torch._utils._rebuild_tensor_v3", Role::typed_tensor},
    {"torch._utils._rebuild_parameter", Role::parameter},
    {"torch._utils._rebuild_parameter_with_state", Role::parameter},
    {"torch._tensor._rebuild_from_type_v2", Role::with_attributes},
    {"torch.Tensor", Role::type}, {"torch.nn.parameter.Parameter", Role::type},
    {"collections.OrderedDict", Role::dict}, {"collections.Counter", Role::dict},
    {"collections.defaultdict", Role::dict},  // It names the type of its default, such as these.
    {"builtins.list", Role::type}, {"builtins.dict", Role::type}, {"builtins.float", Role::type},
    {"builtins.int", Role::type},  {"builtins.long", Role::type},
    {"builtins.set", Role::list}, {"builtins.frozenset", Role::list}, {"torch.Size", Role::list},
    {"builtins.bytes", Role::bytes}, {"builtins.bytearray", Role::bytes}, {"_codecs.encode", Role::bytes},
    {"torch.device", Role::device},
    {"torch.storage.UntypedStorage", Role::type, uint8}, {"torch.BoolStorage", Role::type, bool_},
    {"torch.ByteStorage", Role::type, uint8},            {"torch.CharStorage", Role::type, int8},
    {"torch.ShortStorage", Role::type, int16},           {"torch.IntStorage", Role::type, int32},
    {"torch.LongStorage", Role::type, int64},            {"torch.HalfStorage", Role::type, float16},
    {"torch.BFloat16Storage", Role::type, bfloat16},     {"torch.FloatStorage", Role::type, float32},
    {"torch.DoubleStorage", Role::type, float64},        {"torch.ComplexFloatStorage", Role::type, complex64},
    {"torch.ComplexDoubleStorage", Role::type, complex128},
});
// clang-format on

/// PyTorch's dtypes, such as `torch.float16`, have frit's long names.
std::optional<Global> find_global(std::string_view name) {
  if (const auto found = std::ranges::find(globals, name, &Global::name); found != globals.end())
    return *found;
  for (const DType dtype : DType::all()) {
    if (name == detail::text("torch.", dtype.facts().long_name)) return Global{{}, Role::type, dtype};
  }
  return std::nullopt;
}

/// Checked access to the items of a pickled list.
class Fields {
 public:
  Fields(const PickleValue& list, const std::string& path) : items_(list.items), path_(path) {}

  std::size_t size() const noexcept { return items_.size(); }
  bool has(std::size_t index, Kind kind) const { return index < size() && items_[index]->kind == kind; }

  const PickleValue& at(std::size_t index, Kind kind) const {
    if (!has(index, kind)) reject();
    return *items_[index];
  }

  std::int64_t count(std::size_t index) const {
    const std::int64_t value = at(index, Kind::integer).integer;
    if (value < 0) reject();
    return value;
  }

  Fields list(std::size_t index) const { return {at(index, Kind::list), path_}; }

  Shape counts(std::size_t index) const {
    const Fields all = list(index);
    if (all.size() > max_rank)
      detail::fail(ErrorKind::io, path_, ": a tensor has more than ", max_rank, " axes");
    Shape result;
    for (std::size_t axis = 0; axis < all.size(); ++axis) result.push_back(all.count(axis));
    return result;
  }

  DType dtype(std::size_t index) const {
    const std::optional<DType> found = find_global(at(index, Kind::global).text).value().dtype;
    if (!found) reject();
    return *found;
  }

  [[noreturn]] void reject() const {
    detail::fail(ErrorKind::io, path_, ": the pickle is damaged: it is not laid out as torch.save does it");
  }

 private:
  const std::vector<const PickleValue*>& items_;
  const std::string& path_;
};

/// From the persistent id `('storage', type, key, device, length)`. In the legacy form there follows None, or
/// `(key, offset, length)` for a part of the storage.
struct StorageId {
  DType dtype;
  const std::string& key;
  std::int64_t offset;

  static StorageId of(const PickleValue& stored, const std::string& path) {
    const Fields id(*stored.arguments, path);
    if (id.at(0, Kind::string).text != "storage") id.reject();
    return {id.dtype(1), id.at(2, Kind::string).text, id.has(5, Kind::list) ? id.list(5).count(1) : 0};
  }
};

/// The text of a value that holds no others.
std::optional<std::string> plain_text(const PickleValue& value) {
  switch (value.kind) {
    case Kind::none: return "None";
    case Kind::boolean: return value.integer != 0 ? "True" : "False";
    case Kind::integer: return std::to_string(value.integer);
    case Kind::number:
    case Kind::string:
    case Kind::global: return value.text;
    default: return std::nullopt;
  }
}

/// Turns a pickled tree into tensors and metadata under dotted names.
class Unfolder {
 public:
  Unfolder(const Storages& storages, bool is_big_endian, const std::string& path)
      : storages_(storages), is_big_endian_(is_big_endian), path_(path) {}

  FileContent unfold(const PickleValue& root) && {
    visit(root, "", 0);
    return std::move(content_);
  }

 private:
  void charge(std::size_t bytes) {
    unfolded_size_ += bytes;
    if (unfolded_size_ > max_unfolded_size)
      detail::fail(ErrorKind::io, path_, ": the pickle unfolds to more than ", max_unfolded_size, " bytes");
  }

  void note(const std::string& name, std::string text) {
    charge(text.size());
    content_.metadata[name] = std::move(text);
  }

  void visit(const PickleValue& value, const std::string& name, int depth) {
    if (depth > max_depth)
      detail::fail(ErrorKind::io, path_, ": the pickle contains itself, or is nested more than ", max_depth,
                   " deep");
    charge(unfolded_value_size + name.size() + value.items.size());
    switch (value.kind) {
      case Kind::list: return visit_list(value, name, depth);
      case Kind::dict: return visit_members(value, name, depth);
      case Kind::call: return visit_call(value, name, depth);
      case Kind::stored:
        detail::fail(ErrorKind::type, path_, ": '", name, "' is a storage, and not a tensor");
      case Kind::none:
      case Kind::bytes: return;
      default: return note(name, plain_text(value).value());
    }
  }

  void descend(const PickleValue& value, const std::string& name, std::string_view step, int depth) {
    visit(value, detail::text(name, name.empty() ? "" : ".", step), depth + 1);
  }

  void visit_list(const PickleValue& list, const std::string& name, int depth) {
    const auto is_simple = [](const PickleValue* item) { return item->kind <= Kind::string; };
    if (std::ranges::all_of(list.items, is_simple)) {
      return note(name, list_text(list.items.size(),
                                  [&](std::size_t index) { return plain_text(*list.items[index]).value(); }));
    }
    for (std::size_t index = 0; index < list.items.size(); ++index)
      descend(*list.items[index], name, std::to_string(index), depth);
  }

  void visit_members(const PickleValue& dict, const std::string& name, int depth) {
    for (std::size_t index = 0; index + 1 < dict.items.size(); index += 2) {
      const std::optional<std::string> key = plain_text(*dict.items[index]);
      if (!key)
        detail::fail(ErrorKind::type, path_, ": a key in '", name, "' is neither a string nor a number");
      descend(*dict.items[index + 1], name, *key, depth);
    }
  }

  void visit_call(const PickleValue& call, const std::string& name, int depth) {
    const Fields arguments(*call.arguments, path_);
    switch (const Role role = find_global(call.callee->text).value().role) {
      case Role::tensor:
      case Role::typed_tensor: return add_tensor(arguments, role, name);
      case Role::parameter: return visit(arguments.at(0, Kind::call), name, depth + 1);
      case Role::with_attributes:
        // Its arguments are a function, a type, the function's own, and attributes.
        return visit({.kind = Kind::call,
                      .callee = &arguments.at(0, Kind::global),
                      .arguments = &arguments.at(2, Kind::list)},
                     name, depth + 1);
      case Role::dict:
        if (arguments.has(0, Kind::dict)) visit(arguments.at(0, Kind::dict), name, depth + 1);
        if (arguments.has(0, Kind::list)) {  // Python 2 gives pairs.
          for (const PickleValue* pair : arguments.at(0, Kind::list).items) {
            if (pair->items.size() != 2) arguments.reject();
            visit_members(*pair, name, depth);
          }
        }
        return visit_members(call, name, depth);
      case Role::list: return visit(arguments.at(0, Kind::list), name, depth + 1);
      case Role::device:
        return note(name, arguments.at(0, Kind::string).text +
                              (arguments.size() > 1 ? detail::text(':', arguments.count(1)) : ""));
      case Role::bytes: return;
      case Role::type: arguments.reject();
    }
  }

  /// The arguments are a storage, an offset, sizes, strides, two for gradients, a dtype if the tensor is
  /// typed, and perhaps flags.
  void add_tensor(const Fields& arguments, Role role, const std::string& name) {
    const StorageId id = StorageId::of(arguments.at(0, Kind::stored), path_);
    StoredTensor tensor{{name.empty() ? std::string(unnamed_tensor) : name,
                         role == Role::typed_tensor ? arguments.dtype(6) : id.dtype, arguments.counts(2)}};
    tensor.strides = arguments.counts(3);
    if (tensor.strides.size() != tensor.shape.size()) arguments.reject();
    if (!tensor.byte_count())
      detail::fail(ErrorKind::io, path_, ": the shape of ", tensor.name, " is too large");
    if (const std::size_t index = role == Role::typed_tensor ? 7 : 6; arguments.has(index, Kind::dict)) {
      const Fields flags(arguments.at(index, Kind::dict), path_);
      if (flags.size() > 4) flags.reject();
      for (std::size_t place = 0; place < flags.size(); place += 2) {
        const std::string& flag = flags.at(place, Kind::string).text;
        if (flag != "conj" && flag != "neg") flags.reject();
        (flag == "conj" ? tensor.is_conjugated : tensor.is_negated) =
            flags.at(place + 1, Kind::boolean).integer != 0;
      }
    }

    charge(id.key.size());
    const auto storage = storages_.find(id.key);
    if (storage == storages_.end())
      detail::fail(ErrorKind::io, path_, ": the data of ", tensor.name, " is not in the file");
    tensor.is_big_endian = is_big_endian_;
    if (element_count(tensor.shape) == 0) {
      tensor.strides = {};
    } else {
      place(tensor, storage->second, id.offset, arguments.count(1));
    }
    content_.tensors.push_back(std::move(tensor));
  }

  /// The tensor starts at the sum of two offsets, in elements.
  void place(StoredTensor& tensor, const ZipEntry& storage, std::int64_t part_offset,
             std::int64_t offset) const {
    const auto width = static_cast<std::uint64_t>(tensor.dtype.size_in_bytes());
    const std::uint64_t first = static_cast<std::uint64_t>(part_offset) + static_cast<std::uint64_t>(offset);
    std::uint64_t last = first;
    bool overflows = false;
    for (std::size_t axis = 0; axis < tensor.shape.size(); ++axis) {
      if (tensor.shape[axis] == 1) tensor.strides[axis] = 0;  // Any stride is valid there.
      std::uint64_t reach = 0;
      overflows = overflows || __builtin_mul_overflow(tensor.strides[axis], tensor.shape[axis] - 1, &reach) ||
                  __builtin_add_overflow(last, reach, &last);
    }
    if (overflows || last >= storage.size() / width) {
      detail::fail(ErrorKind::io, path_, ": ", tensor.name, ", which is ", tensor.dtype, ' ', tensor.shape,
                   ", reaches outside its storage of ", storage.size(), " bytes");
    }
    tensor.bytes = storage.bytes;
    tensor.inflated = storage.inflated;
    tensor.offset = first * width;
    // The usual layout is told by having no strides.
    Strides usual = row_major_strides(tensor.shape);
    for (std::size_t axis = 0; axis < usual.size(); ++axis)
      usual[axis] = tensor.shape[axis] == 1 ? 0 : usual[axis];
    if (tensor.strides == usual) tensor.strides = {};
  }

  const Storages& storages_;
  bool is_big_endian_;
  const std::string& path_;
  std::size_t unfolded_size_ = 0;
  FileContent content_;
};

}  // namespace

Pickle read_pytorch_pickle(ByteReader& reader) {
  return {reader, [&](const std::string& name) {
            if (find_global(name)) return;
            detail::fail(ErrorKind::value, reader.source(), ": its pickle needs ", name,
                         ", but frit runs no code, and reads only dense tensors and plain containers; save a "
                         "state_dict() alone");
          }};
}

std::map<std::string_view, std::uint64_t> storage_widths(const Pickle& pickle, const std::string& path) {
  std::map<std::string_view, std::uint64_t> widths;
  for (const PickleValue& value : pickle.values()) {
    if (value.kind != Kind::stored) continue;
    const StorageId id = StorageId::of(value, path);
    widths.emplace(id.key, id.dtype.size_in_bytes());
  }
  return widths;
}

FileContent unfold_pytorch_pickle(const Pickle& pickle, const Storages& storages, bool is_big_endian,
                                  const std::string& path) {
  return Unfolder(storages, is_big_endian, path).unfold(pickle.root());
}

}  // namespace frit::io
