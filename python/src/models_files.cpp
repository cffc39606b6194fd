#include "frit/io.hpp"
#include "models.hpp"

namespace frit::python {
namespace {

constexpr int max_tree_depth = 500;

nb::handle tensor_info_record, file_info_record;

/// Appends the tensors of `tree` under their dotted paths. Anything that would be lost is an error.
void name_leaves(nb::handle tree, const std::string& path, int depth, detail::NamedTensors& tensors) {
  if (depth == max_tree_depth)
    detail::fail(ErrorKind::value, "save: the tree contains itself, or is too deep");
  const auto descend = [&](const auto& step, nb::handle part) {
    name_leaves(part, detail::text(path, path.empty() ? "" : ".", step), depth + 1, tensors);
  };
  if (const Tensor* tensor = find_tensor(tree)) {
    tensors.emplace_back(path, *tensor);
  } else if (PyDict_Check(tree.ptr())) {
    for (const auto [key, part] : nb::borrow<nb::dict>(tree)) {
      descend(get<std::string_view>({nb::str(key), "save", "a key"}), part);
    }
  } else if (is_list(tree)) {
    for (std::size_t index = 0; index < nb::len(tree); ++index) descend(index, tree[index]);
  } else if (nb::isinstance(tree, nb::module_::import_("frit.nn").attr("Module"))) {
    // All else in a module is a setting, which its constructor restores.
    name_leaves(nb::module_::import_("frit").attr("named_leaves")(tree), path, depth + 1, tensors);
  } else if (!tree.is_none()) {
    Argument{tree, "save", path.empty() ? "tree" : path.c_str()}.reject(
        "a tensor, or a dict, list or tuple of them");
  }
}

void save_tree(const Argument& path, const Argument& tree, const Argument& metadata,
               const std::optional<std::int64_t>& max_shard_bytes) {
  detail::NamedTensors tensors = read_named_tensors(tree.object);
  SaveOptions options{.max_shard_bytes = max_shard_bytes};
  if (PyDict_Check(metadata.object.ptr())) {
    for (const auto [key, value] : nb::borrow<nb::dict>(metadata.object)) {
      options.metadata.emplace(get<std::string_view>(metadata.with(key)),
                               get<std::string_view>(metadata.with(value)));
    }
  } else if (!metadata.object.is_none()) {
    metadata.reject("a dict of strings");
  }
  without_gil(detail::save_leaves, read_path(path), std::move(tensors), std::move(options));
}

nb::object load_file(const Argument& path, MaybeDevice device) {
  const std::string file = read_path(path);
  std::map<std::string, Tensor> loaded = without_gil(load, file, device);
  if (loaded.size() == 1 && without_gil(inspect, file).format == "npy")
    return to_python(loaded.begin()->second);
  nb::dict tensors;
  for (auto& [name, tensor] : loaded) tensors[to_python(name)] = to_python(std::move(tensor));
  return tensors;
}

nb::object inspect_file(const Argument& path) {
  const FileInfo info = without_gil(inspect, read_path(path));
  nb::list tensors;
  for (const TensorInfo& tensor : info.tensors)
    tensors.append(tensor_info_record(to_python(tensor.name),
                                      tensor.dtype ? to_python(*tensor.dtype) : nb::none(),
                                      to_python(tensor.shape), tensor.bytes, to_python(tensor.dtype_name)));
  nb::dict metadata;
  for (const auto& [key, value] : info.metadata) metadata[to_python(key)] = to_python(value);
  return file_info_record(to_python(info.format), tensors, metadata);
}

}  // namespace

detail::NamedTensors read_named_tensors(nb::handle tree) {
  detail::NamedTensors tensors;
  name_leaves(tree, "", 0, tensors);
  return tensors;
}

void bind_files(nb::module_& module) {
  tensor_info_record =
      define_record(module, "TensorInfo",
                    "name: str, dtype: DType | None, shape: tuple[int, ...], bytes: int, dtype_name: str",
                    "A tensor in a file. Its dtype is None if frit has no such one.");
  file_info_record =
      define_record(module, "FileInfo", "format: str, tensors: list[TensorInfo], metadata: dict[str, str]",
                    "What `inspect` gives.");
  define(module, "load(path, device=None)",
         "The tensors of a safetensors, GGUF, .npz or PyTorch file or of an index of shards, by name; or the "
         "tensor of a .npy file. The file is mapped.",
         load_file);
  define(module, "load_tensor(path, device=None)", "The only tensor of a file.",
         [](const Argument& path, MaybeDevice device) {
           return without_gil(load_tensor, read_path(path), device);
         });
  define(module, "inspect(path)",
         "The format, the tensors and the metadata of a file, without reading its data.", inspect_file);
  define(
      module, "save(path, tree, *, metadata=None, max_shard_bytes=None)",
      "Writes the tensors of a tree, under their dotted paths, as a .safetensors, .gguf or .npz file, or as "
      "shards with a .safetensors.index.json; or one tensor as a .npy file.",
      save_tree);
}

}  // namespace frit::python
