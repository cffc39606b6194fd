// What the layers of `frit.nn` call. Their parameters live in Python, so that they are trees there.

#include "frit/nn.hpp"
#include "module.hpp"

namespace frit::python {
namespace {

nn::Mode mode_of(bool training) { return training ? nn::Mode::train : nn::Mode::eval; }

nb::object or_none(const Tensor& tensor) { return tensor.defined() ? to_python(tensor) : nb::none(); }

nb::object batch_norm(const Tensor& x, const MaybeTensor& running_mean, const MaybeTensor& running_var,
                      const MaybeTensor& weight, const MaybeTensor& bias, bool training, double momentum,
                      double eps) {
  const nn::BatchNormResult result =
      nn::batch_norm(x, or_empty(running_mean), or_empty(running_var), or_empty(weight), or_empty(bias),
                     mode_of(training), momentum, eps);
  return nb::make_tuple(to_python(result.output), or_none(result.running_mean), or_none(result.running_var));
}

Tensor multi_head_attention(const Tensor& q, const Tensor& k, const Tensor& v, std::int64_t heads,
                            const MaybeTensor& mask, bool causal, const Argument& cache, std::int64_t layer,
                            std::optional<double> rotary_base, bool interleaved) {
  if (layer < 0) detail::fail(ErrorKind::value, "multi_head_attention: layer is negative: ", layer);
  nn::AttentionContext context{
      .mask = or_empty(mask), .causal = causal, .layer = static_cast<std::size_t>(layer)};
  if (!nb::try_cast(cache.object, context.cache)) cache.reject("a KeyValueCache or None");
  std::optional<nn::RotaryOptions> rotation;
  if (rotary_base) rotation = {*rotary_base, interleaved};
  return nn::multi_head_attention(q, k, v, heads, context, rotation);
}

/// The parameters of a new recurrent layer, by name.
template <class Layer>
nb::object recurrent_parameters(std::int64_t input_size, std::int64_t hidden_size, std::int64_t num_layers,
                                bool bias, double dropout, bool bidirectional) {
  const Layer layer(
      input_size, hidden_size,
      {.num_layers = num_layers, .bias = bias, .dropout = dropout, .bidirectional = bidirectional});
  nb::dict parameters;
  for (const auto& [name, tensor] : layer.parameters) parameters[name.c_str()] = to_python(Tensor(tensor));
  return parameters;
}

/// The C++ layer with the attributes of a Python one.
template <class Layer>
Layer recurrent_layer(const Argument& module) {
  const auto attribute = [&]<class T>(const char* name, T& field) {
    field = read({nb::object(module.object.attr(name)), module.function, name}, As<T>{});
  };
  Layer layer;
  bool training = false;
  attribute("num_layers", layer.options.num_layers);
  attribute("bias", layer.options.bias);
  attribute("batch_first", layer.options.batch_first);
  attribute("dropout", layer.options.dropout);
  attribute("bidirectional", layer.options.bidirectional);
  attribute("training", training);
  layer.mode = mode_of(training);
  for (const auto [name, value] : nb::dict(module.object.attr("__dict__"))) {
    if (const Tensor* tensor = find_tensor(value)) layer.parameters[nb::str(name).c_str()] = *tensor;
  }
  return layer;
}

void bind_recurrent(nb::handle module) {
  const std::string sizes = "(input_size, hidden_size, num_layers, bias, dropout, bidirectional)";
  define(module, "_lstm_parameters" + sizes, "", recurrent_parameters<nn::LSTM>);
  define(module, "_gru_parameters" + sizes, "", recurrent_parameters<nn::GRU>);
  define(module, "_lstm(layer, x, hidden, cell)", "",
         [](const Argument& layer, const Tensor& x, const MaybeTensor& hidden, const MaybeTensor& cell) {
           const auto [output, last] =
               recurrent_layer<nn::LSTM>(layer)(x, {or_empty(hidden), or_empty(cell)});
           return std::vector{output, last.hidden, last.cell};
         });
  define(module, "_gru(layer, x, hidden)", "",
         [](const Argument& layer, const Tensor& x, const MaybeTensor& hidden) {
           const auto [output, last] = recurrent_layer<nn::GRU>(layer)(x, or_empty(hidden));
           return std::vector{output, last};
         });
}

template <auto Function, class... Numbers>
void define_initializer(nb::handle module, const std::string& start, std::string_view doc) {
  define(module, start + ", *, dtype=None, device=None, key=None)", doc,
         [](const Shape& shape, Numbers... numbers, MaybeDType dtype, MaybeDevice device,
            const MaybeTensor& key) { return Function(shape, numbers..., {dtype, device, or_empty(key)}); });
}

void bind_initializers(nb::handle module) {
  using namespace nn::init;
  define_initializer<fan_in_uniform, std::int64_t>(module, "fan_in_uniform(shape, fan_in",
                                                   "Uniform within `1 / sqrt(fan_in)` of 0.");
  constexpr const char* xavier = "Variance `gain ** 2 * 2 / (fan-in + fan-out)`.";
  define_initializer<xavier_uniform, double>(module, "xavier_uniform(shape, gain=1.0", xavier);
  define_initializer<xavier_normal, double>(module, "xavier_normal(shape, gain=1.0", xavier);
  constexpr const char* kaiming = "Variance `gain ** 2 / fan-in`. The default gain suits ReLU.";
  define_initializer<kaiming_uniform, double>(module, "kaiming_uniform(shape, gain=1.4142135623730951",
                                              kaiming);
  define_initializer<kaiming_normal, double>(module, "kaiming_normal(shape, gain=1.4142135623730951",
                                             kaiming);
  define_initializer<truncated_normal, double, double, double, double>(
      module, "truncated_normal(shape, mean=0.0, std=1.0, low=-2.0, high=2.0",
      "The normal distribution, restricted to values between `low` and `high`.");
  define_initializer<orthogonal, double>(module, "orthogonal(shape, gain=1.0",
                                         "`gain` times a random matrix with orthonormal rows or columns.");
}

void bind_cache(nb::handle module) {
  using nn::KeyValueCache;
  nb::class_<KeyValueCache> cache(module, "KeyValueCache", nb::is_final(),
                                  "What one request has seen so far.");
  cache.attr("__module__") = "frit.nn";
  cache.def(
      "__init__",
      [](KeyValueCache* self, std::int64_t capacity, nb::handle padding) {
        new (self)
            KeyValueCache(capacity, or_empty(read({padding, "KeyValueCache", "padding"}, As<MaybeTensor>{})));
      },
      nb::arg("capacity"), nb::arg("padding") = nb::none());
  cache.def_prop_ro("is_padded", &KeyValueCache::is_padded, "Whether some sequences start with padding.");
  cache.def_prop_ro("capacity", &KeyValueCache::capacity, "How many positions it has room for.");
  cache.def_prop_ro("length", &KeyValueCache::length, "How many positions it holds.");
  cache.def("advance", &KeyValueCache::advance, nb::arg("count"),
            "Counts new positions as held, once every layer has stored them.");
  cache.def("truncate", &KeyValueCache::truncate, nb::arg("length"), "Forgets all but its first positions.");
  cache.def("reserve", &KeyValueCache::reserve, nb::arg("capacity"), "Grows to a capacity, if it has less.");
  define(cache, "positions(self, /, count, device=None)",
         "The place in its sequence of each of the next positions.",
         [](const Argument& self, std::int64_t count, MaybeDevice device) {
           return nb::cast<KeyValueCache&>(self.object).positions(count, device.value_or(Device()));
         });
  define(cache, "attend(self, /, layer, queries, keys, values, scale=None, window=None)",
         "Stores a layer's next keys and values, and gives the causal attention of the queries over all that "
         "it holds.",
         [](const Argument& self, std::int64_t layer, const Tensor& queries, const Tensor& keys,
            const Tensor& values, std::optional<double> scale, std::optional<std::int64_t> window) {
           if (layer < 0)
             detail::fail(ErrorKind::value, "attend: layer must not be negative, but is ", layer);
           return nb::cast<KeyValueCache&>(self.object).attend(layer, queries, keys, values, scale, window);
         });
  cache.def("__copy__", [](const KeyValueCache& self) { return self; });
}

}  // namespace

void bind_layers(nb::module_ module) {
  define(module, "dropout(x, p=0.5, *, key=None)",
         "`x` with each element zeroed with probability `p`, and the others divided by `1 - p`.",
         [](const Tensor& x, double p, const MaybeTensor& key) { return nn::dropout(x, p, or_empty(key)); });
  define(module,
         "batch_norm(x, running_mean, running_var, weight=None, bias=None, training=False, momentum=0.1, "
         "eps=1e-05)",
         "Normalises each channel. It gives the result, and the running mean and variance after this batch.",
         batch_norm);
  define(module, "group_norm(x, groups, weight=None, bias=None, eps=1e-05)",
         "Normalises each example's groups of neighbouring channels.",
         [](const Tensor& x, std::int64_t groups, const MaybeTensor& weight, const MaybeTensor& bias,
            double eps) { return nn::group_norm(x, groups, or_empty(weight), or_empty(bias), eps); });
  define(module, "rotary(x, positions=None, *, base=10000.0, interleaved=False)",
         "`x`, which is [..., length, width], with pairs of features turned by their positions.",
         [](const Tensor& x, const MaybeTensor& positions, double base, bool interleaved) {
           return nn::rotary(x, or_empty(positions), {base, interleaved});
         });
  define(module,
         "multi_head_attention(q, k, v, heads, *, mask=None, causal=False, cache=None, layer=0, "
         "rotary_base=None, rotary_interleaved=False)",
         "`attention` on [batch, length, features], with the heads side by side in the features.",
         multi_head_attention);
  define(module, "activate(x, name)", "Applies relu, gelu, gelu_tanh or silu.", nn::activate);
  define(module, "path_matches(pattern, path)",
         "Whether `pattern` names `path` or one of its parents. `*` stands for any run of characters.",
         nn::path_matches);
  bind_cache(module);
  bind_recurrent(module);
  bind_initializers(
      module.def_submodule("init", "First values for weights, which are [out, in, kernel...]."));
}

}  // namespace frit::python
