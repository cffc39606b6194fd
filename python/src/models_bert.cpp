#include "frit/models/sentence_encoder.hpp"
#include "models.hpp"
#include "models_fields.hpp"

namespace frit::python {
namespace {

using models::SentenceEncoder;

void construct(SentenceEncoder* self, nb::handle network, const Tokenizer& tokenizer, nb::handle pooling,
               bool normalize, nb::handle max_length, bool lowercase, nb::handle prompt) {
  constexpr const char* name = "SentenceEncoder";
  models::SentencePipeline pipeline{
      .pooling = {},
      .normalize = normalize,
      .max_length = get<std::optional<std::int64_t>>({max_length, name, "max_length"}),
      .lowercase = lowercase,
      .prompt = std::string(get<std::string_view>({prompt, name, "prompt"}))};
  const nb::object names = is_list(pooling) ? nb::borrow(pooling) : nb::make_tuple(pooling);
  read_into(pipeline.pooling, {names, name, "pooling"});
  models::Bert bert;
  read_into(bert, {network, name, "network"});
  new (self) SentenceEncoder(std::move(bert), tokenizer, std::move(pipeline));
}

Tensor embed(const Argument& self, const Argument& texts, std::int64_t batch_size) {
  const SentenceEncoder& encoder = instance<SentenceEncoder>(self);
  const auto embed_all = [&]<class Item>(As<Item>) {
    std::vector<Item> items;
    read_into(items, texts);
    return without_gil([&] { return encoder.embed(items, {batch_size}); });
  };
  if (PyUnicode_Check(texts.object.ptr())) {
    const auto text = get<std::string_view>(texts);
    return without_gil([&] { return encoder.embed(text); });
  }
  if (!is_list(texts.object)) texts.reject("a string, or a list of strings or of lists of tokens");
  const bool has_tokens = nb::len(texts.object) > 0 && is_list(nb::object(texts.object[0]));
  return has_tokens ? embed_all(As<std::vector<Token>>{}) : embed_all(As<std::string>{});
}

nb::handle pipeline_record;

}  // namespace

void bind_bert(nb::module_ module) {
  module.def(
      "_load_bert",
      [](nb::handle model, nb::handle dtype, nb::handle device, const nb::kwargs& hub_options) {
        return fields_of(load_model<models::Bert>(model, dtype, device, hub_options));
      },
      nb::arg("model"), nb::arg("dtype").none(), nb::arg("device").none(), nb::arg("hub_options"));
  pipeline_record = define_record(
      module, "SentencePipeline",
      "pooling: list[str], normalize: bool, max_length: int | None, lowercase: bool, prompt: str",
      "What a `SentenceEncoder` does before and after its network.");

  nb::class_<SentenceEncoder> type(module, "SentenceEncoder", nb::is_final(), "Turns texts into vectors.");
  type.attr("__module__") = "frit.models";
  type.def("__init__", construct, nb::arg("network"), nb::arg("tokenizer"), nb::kw_only(),
           nb::arg("pooling") = "mean", nb::arg("normalize") = false, nb::arg("max_length") = nb::none(),
           nb::arg("lowercase") = false, nb::arg("prompt") = "",
           "Joins a Bert to a tokenizer and the fields of a SentencePipeline.");
  define_load(type);
  type.def_prop_ro(
      "network",
      [](const SentenceEncoder& self) {
        return nb::module_::import_("frit._bert").attr("from_fields")(fields_of(self.network()));
      },
      "A copy of its Bert.");
  type.def_prop_ro("tokenizer", &SentenceEncoder::tokenizer, "Its tokenizer.");
  type.def_prop_ro(
      "pipeline",
      [](const SentenceEncoder& self) {
        const auto& [pooling, normalize, max_length, lowercase, prompt] = self.pipeline();
        return pipeline_record(to_python(pooling), normalize, fields_of(max_length), lowercase,
                               to_python(prompt));
      },
      "What it does before and after the network.");
  type.def_prop_ro("width", &SentenceEncoder::width, "How many numbers an embedding has.");
  define(type, "tokenize(self, /, text)", "The tokens of a text that the network sees.",
         [](const Argument& self, std::string_view text) {
           return instance<SentenceEncoder>(self).tokenize(text);
         });
  define(type, "embed(self, /, texts, *, batch_size=32)",
         "A row for each of a list of texts, or of lists of tokens. One text gives a vector.", embed);
}

}  // namespace frit::python
