#include "frit/tokenizer.hpp"
#include "models.hpp"

namespace frit::python {

void bind_tokenizer(nb::module_& module) {
  nb::class_<Tokenizer> type(module, "Tokenizer", nb::is_final(), "Turns text into tokens and back.");
  type.attr("__module__") = "frit";
  type.def_static(
      "load", [](nb::handle path) { return without_gil(Tokenizer::load, read_path({path, "load", "path"})); },
      nb::arg("path"), "Reads a tokenizer.json, or the one in a folder.");
  type.def_static(
      "from_json",
      [](nb::handle json) {
        return Tokenizer::from_json(get<std::string_view>({json, "from_json", "json"}));
      },
      nb::arg("json"), "Reads the content of a tokenizer.json.");
  type.def_prop_ro("size", &Tokenizer::size, "One more than the highest id.");
  define(type, "encode(self, /, text, *, add_special_tokens=True, max_length=None, lowercase=False)",
         "The tokens of a text, cut to max_length with the special tokens around it kept.",
         [](const Argument& self, std::string_view text, bool add_special_tokens,
            const std::optional<std::int64_t>& max_length, bool lowercase) {
           const Tokenizer& tokenizer = instance<Tokenizer>(self);
           return without_gil(
               [&] { return tokenizer.encode(text, {add_special_tokens, max_length, lowercase}); });
         });
  define(type, "decode(self, /, tokens, *, skip_special_tokens=False, continues_text=False)",
         "The text of a list of tokens.",
         [](const Argument& self, const std::vector<Token>& tokens, bool skip_special_tokens,
            bool continues_text) {
           return instance<Tokenizer>(self).decode(tokens, {skip_special_tokens, continues_text});
         });
  define(type, "find(self, /, spelling)", "The token that the vocabulary spells this way, or None.",
         [](const Argument& self, std::string_view spelling) {
           const std::optional<Token> token = instance<Tokenizer>(self).find(spelling);
           return token ? to_python(*token) : nb::none();
         });
  define(type, "contains(self, /, token)", "Whether this is one of its ids.",
         [](const Argument& self, Token token) { return instance<Tokenizer>(self).contains(token); });

  nb::class_<TextStream> stream(module, "TextStream", nb::is_final(), "Decodes tokens as they come.");
  stream.attr("__module__") = "frit";
  stream.def(
      "__init__",
      [](TextStream* self, const Tokenizer& tokenizer, bool skip, bool continues_text) {
        new (self) TextStream(tokenizer, {skip, continues_text});
      },
      nb::arg("tokenizer"), nb::kw_only(), nb::arg("skip_special_tokens") = false,
      nb::arg("continues_text") = false);
  define(stream, "push(self, /, token)", "The whole characters that a token completes.",
         [](const Argument& self, Token token) { return instance<TextStream>(self).push(token); });
  define(stream, "finish(self, /)", "The text that is still held back. The stream then starts anew.",
         [](const Argument& self) { return instance<TextStream>(self).finish(); });
}

}  // namespace frit::python
