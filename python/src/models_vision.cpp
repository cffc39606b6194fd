#include "frit/image.hpp"
#include "frit/models/image_classifier.hpp"
#include "frit/models/resnet.hpp"
#include "frit/models/vit.hpp"
#include "models.hpp"
#include "models_fields.hpp"

namespace frit::python {
namespace {

using models::ImageClassifier;
using models::ImageProcessor;
using models::ImageSize;

nb::handle prediction_record;

// The class of `frit.nn` that stands for a struct.
template <class Tree>
constexpr const char* class_name = std::same_as<Tree, nn::Conv2d>      ? "Conv2d"
                                   : std::same_as<Tree, nn::BatchNorm> ? "BatchNorm"
                                   : std::same_as<Tree, nn::LayerNorm> ? "LayerNorm"
                                   : std::same_as<Tree, nn::Linear>    ? "Linear"
                                   : std::same_as<Tree, nn::Dropout>   ? "Dropout"
                                                                       : "Module";

template <class Tree>
nb::object to_tree(const Tree& tree);

// A module keeps a convolution's options among its own attributes, and its mode is set for the whole tree.
template <Struct T>
void set_fields(nb::handle module, const T& fields) {
  for_each_field(fields, [&]<class Field>(const std::string& name, const Field& field) {
    if constexpr (std::same_as<Field, nn::ConvolutionOptions>) {
      set_fields(module, field);
    } else if constexpr (!std::same_as<Field, nn::Mode>) {
      if (name != "same") module.attr(name.c_str()) = to_tree(field);
    }
  });
}

template <Struct T>
nb::object to_module(nb::handle type, const T& fields) {
  nb::object module = type.attr("__new__")(type);
  set_fields(module, fields);
  return module;
}

template <class Tree>
nb::object to_tree(const Tree& tree) {
  if constexpr (std::derived_from<Tree, Tensor>) {
    return tree.defined() ? to_python(Tensor(tree)) : nb::none();
  } else if constexpr (std::same_as<Tree, nn::PerAxis>) {
    return tree.numbers.size() == 1 ? to_python(tree.numbers[0]) : to_python(tree.numbers);
  } else if constexpr (Struct<Tree>) {
    return to_module(nb::module_::import_("frit.nn").attr(class_name<Tree>), tree);
  } else if constexpr (detail::is_optional<Tree>) {
    return tree ? to_tree(*tree) : nb::none();
  } else if constexpr (std::is_arithmetic_v<Tree> || std::same_as<Tree, std::string>) {
    return to_python(tree);
  } else {
    nb::list list;
    if constexpr (requires { tree.second; }) {
      list.append(to_tree(tree.first));
      list.append(to_tree(tree.second));
    } else {
      for (const auto& part : tree) list.append(to_tree(part));
    }
    return list;
  }
}

template <class Network>
nb::object load_network(nb::handle type, nb::handle model, nb::handle dtype, nb::handle device,
                        const nb::kwargs& hub_options) {
  return to_module(type, load_model<Network>(model, dtype, device, hub_options));
}

void bind_image_files(nb::module_& module) {
  define(module, "load_image(path, device=None)",
         "The pixels of a JPEG or PNG file: uint8 of [height, width, 3], upright, without transparency.",
         [](const Argument& path, MaybeDevice device) {
           return without_gil(load_image, read_path(path), device);
         });
  define(module, "decode_image(bytes, device=None)", "What `load_image` gives for a file with this content.",
         [](const Argument& content, MaybeDevice device) {
           if (!nb::isinstance<nb::bytes>(content.object)) content.reject("bytes");
           const auto bytes = nb::borrow<nb::bytes>(content.object);
           return without_gil(decode_image, std::string_view(bytes.c_str(), bytes.size()), device);
         });
  define(
      module, "save_image(path, pixels)",
      "Writes uint8 of [height, width], or with 1, 3 or 4 channels last, as `.png`, `.jpg` or `.jpeg`.",
      [](const Argument& path, const Tensor& pixels) { without_gil(save_image, read_path(path), pixels); });
}

std::optional<ImageSize> read_size(const Argument& size) {
  if (size.object.is_none()) return std::nullopt;
  const auto sides = get<std::vector<std::int64_t>>(size);
  if (sides.size() != 2) size.reject("a height and a width");
  return ImageSize{sides[0], sides[1]};
}

std::array<double, 3> read_channels(const Argument& numbers) {
  const auto each = get<std::vector<double>>(numbers);
  if (each.size() != 3) numbers.reject("three numbers");
  return {each[0], each[1], each[2]};
}

nb::object size_to_python(const std::optional<ImageSize>& size) {
  return size ? to_python(Shape{size->height, size->width}) : nb::none();
}

nb::tuple channels_to_python(const std::array<double, 3>& each) {
  return nb::make_tuple(each[0], each[1], each[2]);
}

void bind_processor(nb::handle module) {
  nb::class_<ImageProcessor> type(module, "ImageProcessor", nb::is_final(),
                                  "What turns an image into a network's input.");
  type.attr("__module__") = "frit.models";
  const ImageProcessor usual;
  type.def(
      "__init__",
      [](ImageProcessor* self, nb::handle size, nb::handle shortest_edge, nb::handle resample,
         nb::handle crop_size, double rescale_factor, nb::handle image_mean, nb::handle image_std) {
        constexpr const char* name = "ImageProcessor";
        new (self) ImageProcessor{read_size({size, name, "size"}),
                                  get<std::optional<std::int64_t>>({shortest_edge, name, "shortest_edge"}),
                                  std::string(get<std::string_view>({resample, name, "resample"})),
                                  read_size({crop_size, name, "crop_size"}),
                                  rescale_factor,
                                  read_channels({image_mean, name, "image_mean"}),
                                  read_channels({image_std, name, "image_std"})};
      },
      nb::kw_only(), nb::arg("size") = nb::none(), nb::arg("shortest_edge") = nb::none(),
      nb::arg("resample") = to_python(usual.resample), nb::arg("crop_size") = nb::none(),
      nb::arg("rescale_factor") = usual.rescale_factor,
      nb::arg("image_mean") = channels_to_python(usual.image_mean),
      nb::arg("image_std") = channels_to_python(usual.image_std));
  type.def_static(
      "load",
      [](nb::handle model, const nb::kwargs& hub_options) {
        return without_gil(ImageProcessor::load, read_path({model, "load", "model"}),
                           read_hub_options(hub_options, "load"));
      },
      nb::arg("model"), nb::arg("hub_options"),
      "Reads the preprocessor_config.json of a folder or a Hugging Face name.");
  type.def_prop_ro(
      "size", [](const ImageProcessor& self) { return size_to_python(self.size); },
      "The height and width to resize to, or None.");
  type.def_prop_ro(
      "shortest_edge", [](const ImageProcessor& self) { return to_tree(self.shortest_edge); },
      "The length to resize the shorter side to, or None.");
  type.def_prop_ro(
      "resample", [](const ImageProcessor& self) { return to_python(self.resample); },
      "The filter for resizing.");
  type.def_prop_ro(
      "crop_size", [](const ImageProcessor& self) { return size_to_python(self.crop_size); },
      "The height and width of the middle part to keep, or None.");
  type.def_ro("rescale_factor", &ImageProcessor::rescale_factor, "What each pixel is multiplied by.");
  type.def_prop_ro(
      "image_mean", [](const ImageProcessor& self) { return channels_to_python(self.image_mean); },
      "What is then subtracted from each channel.");
  type.def_prop_ro(
      "image_std", [](const ImageProcessor& self) { return channels_to_python(self.image_std); },
      "What each channel is then divided by.");
  define(type, "__call__(self, /, image)", "float32 of [3, height, width] for uint8 of [height, width, 3].",
         [](const Argument& self, const Tensor& image) {
           const ImageProcessor& processor = instance<ImageProcessor>(self);
           return without_gil([&] { return processor(image); });
         });
}

nb::object classify(const Argument& self, const Argument& images, std::int64_t top) {
  const ImageClassifier& classifier = instance<ImageClassifier>(self);
  const bool is_one = !is_list(images.object);
  const auto batch = is_one ? std::vector{get<Tensor>(images)} : get<std::vector<Tensor>>(images);
  nb::list results;
  for (const auto& predictions : without_gil([&] { return classifier.classify(batch, top); })) {
    nb::list records;
    for (const auto& [label, score, index] : predictions)
      records.append(prediction_record(to_python(label), score, index));
    results.append(records);
  }
  return is_one ? nb::object(results[0]) : results;
}

// The function may be called, and dropped, without the GIL.
ImageClassifier::Network to_network(nb::handle function) {
  const std::shared_ptr<PyObject> held(function.inc_ref().ptr(), [](PyObject* object) {
    const nb::gil_scoped_acquire gil;
    Py_DECREF(object);
  });
  return [held](const Tensor& pixels) {
    const nb::gil_scoped_acquire gil;
    return get<Tensor>(
        {nb::handle(held.get())(to_python(pixels)), "ImageClassifier", "the network's result"});
  };
}

void bind_classifier(nb::handle module) {
  prediction_record = define_record(module, "Prediction", "label: str, score: float, index: int",
                                    "A class of an image, with its probability.");
  nb::class_<ImageClassifier> type(module, "ImageClassifier", nb::is_final(),
                                   "A network with its preprocessing and its labels.");
  type.attr("__module__") = "frit.models";
  type.def(
      "__init__",
      [](ImageClassifier* self, const nb::callable& network, const ImageProcessor& processor,
         nb::handle labels, bool multi_label, nb::handle device) {
        const auto names = get<std::vector<std::string_view>>({labels, "ImageClassifier", "labels"});
        new (self) ImageClassifier(
            to_network(network), processor, {names.begin(), names.end()},
            {multi_label, get<MaybeDevice>({device, "ImageClassifier", "device"}).value_or(Device())});
      },
      nb::arg("network"), nb::arg("processor"), nb::arg("labels"), nb::kw_only(),
      nb::arg("multi_label") = false, nb::arg("device") = nb::none());
  define_load(type);
  type.def_prop_ro("processor", &ImageClassifier::processor, "What prepares its images.");
  type.def_prop_ro(
      "labels", [](const ImageClassifier& self) { return to_python(self.labels()); },
      "The name of each class.");
  type.def_prop_ro(
      "device", [](const ImageClassifier& self) { return to_python(self.device()); },
      "Where its network runs.");
  define(type, "logits(self, /, pixels)", "The logits of a batch of what `processor` gives.",
         [](const Argument& self, const Tensor& pixels) {
           return instance<ImageClassifier>(self).logits(pixels);
         });
  define(type, "classify(self, /, images, top=5)",
         "The likeliest classes of an image, from the likeliest down, or such a list for each of a list.",
         classify);
}

}  // namespace

void bind_vision(nb::module_& module, nb::module_ submodule) {
  bind_image_files(module);
  bind_processor(submodule);
  bind_classifier(submodule);
  // frit.models.ResNet and Vit are modules of Python's own layers, which these fill.
  const auto define_loader = [&](const char* name, auto loader) {
    submodule.def(name, loader, nb::arg("type"), nb::arg("model"), nb::arg("dtype").none(),
                  nb::arg("device").none(), nb::arg("hub_options"));
  };
  define_loader("_load_resnet", load_network<models::ResNet>);
  define_loader("_load_vit", load_network<models::Vit>);
}

}  // namespace frit::python
