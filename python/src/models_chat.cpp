#include "frit/detail/message.hpp"
#include "frit/models/conversation.hpp"
#include "models.hpp"

namespace frit::python {
namespace {

using models::ChatMessage;
using models::ChatTemplate;
using GuardedConversation = Guarded<models::Conversation>;

nb::object json_function(const char* name) { return nb::module_::import_("json").attr(name); }

/// A dict as JSON, or nothing for None.
std::string read_json_object(const Argument& argument) {
  if (argument.object.is_none()) return {};
  if (!PyDict_Check(argument.object.ptr())) argument.reject("a dict");
  const nb::object json = json_function("dumps")(argument.object);
  return std::string(get<std::string_view>(argument.with(json)));
}

std::optional<std::string> read_optional_text(const Argument& argument) {
  return std::optional<std::string>(get<std::optional<std::string_view>>(argument));
}

std::vector<ChatMessage> read_messages(const Argument& argument) {
  std::vector<ChatMessage> messages;
  for (const Argument& item : get<std::vector<Argument>>(argument)) {
    if (!PyDict_Check(item.object.ptr()) || !nb::borrow<nb::dict>(item.object).contains("role")) {
      item.reject("a list of dicts, each with a 'role'");
    }
    const nb::object fields = checked(PyDict_Copy(item.object.ptr()));
    const nb::object role = fields.attr("pop")("role");
    const nb::object content = fields.attr("setdefault")("content");
    ChatMessage& message = messages.emplace_back();
    message.role = get<std::string_view>({role, argument.function, "a message's role"});
    if (PyUnicode_Check(content.ptr())) {
      message.content = get<std::string_view>(item.with(content));
      fields.attr("pop")("content");
    }
    if (nb::len(fields) != 0) message.fields = read_json_object(item.with(fields));
  }
  return messages;
}

nb::list messages_to_python(const std::vector<ChatMessage>& messages) {
  nb::list list;
  for (const ChatMessage& message : messages) {
    const nb::dict dict;
    dict["role"] = to_python(message.role);
    dict["content"] = to_python(message.content);
    if (!message.fields.empty()) dict.attr("update")(json_function("loads")(to_python(message.fields)));
    if (dict["content"].is_none()) dict.attr("pop")("content");
    list.append(dict);
  }
  return list;
}

void bind_template(nb::handle module) {
  nb::class_<ChatTemplate> type(module, "ChatTemplate", nb::is_final(),
                                "The Jinja template with which a model lays out a conversation.");
  type.attr("__module__") = "frit.models";
  type.def(
      "__init__",
      [](ChatTemplate* self, nb::handle source, nb::handle variables, nb::handle tool_use_source) {
        new (self) ChatTemplate(std::string(get<std::string_view>({source, "ChatTemplate", "source"})),
                                read_json_object({variables, "ChatTemplate", "variables"}),
                                read_optional_text({tool_use_source, "ChatTemplate", "tool_use_source"}));
      },
      nb::arg("source"), nb::arg("variables") = nb::none(), nb::arg("tool_use_source") = nb::none());
  type.def_static(
      "load",
      [](nb::handle model, const nb::kwargs& hub_options) {
        return without_gil(ChatTemplate::load, read_path({model, "load", "model"}),
                           read_hub_options(hub_options, "load"));
      },
      nb::arg("model"), nb::arg("hub_options"),
      "A model's template, without its weights. It also takes the options of `frit.hub.download`.");
  type.def_prop_ro(
      "source", [](const ChatTemplate& self) { return to_python(self.source()); },
      "The text of the template.");
  define(type, "render(self, /, messages, *, add_generation_prompt=False, variables=None)",
         "The prompt for a list of dicts with a role and a content. The template also sees `variables`.",
         [](const Argument& self, const Argument& messages, bool add_prompt, const Argument& variables) {
           return instance<ChatTemplate>(self).render(read_messages(messages),
                                                      {add_prompt, read_json_object(variables)});
         });
}

nb::object reply(const Argument& self, std::string_view text, std::int64_t max_tokens, double temperature,
                 std::int64_t top_k, double top_p, const std::optional<Scalar>& seed,
                 const std::optional<std::vector<Token>>& end_tokens, const Argument& on_token,
                 const Argument& stop) {
  const auto conversation = instance<GuardedConversation>(self).claim();
  const models::GenerateOptions options{.max_tokens = max_tokens,
                                        .temperature = temperature,
                                        .top_k = top_k,
                                        .top_p = top_p,
                                        .end_tokens = end_tokens};
  return run_request(
      options, seed, on_token, stop, /*is_batch=*/false,
      [&](const models::GenerateOptions& all) { return std::vector{conversation->reply(text, all)}; });
}

void bind_conversation(nb::handle module) {
  nb::class_<GuardedConversation> type(module, "Conversation", nb::is_final(),
                                       "The messages that a user and a model have exchanged.");
  type.attr("__module__") = "frit.models";
  type.def(
      "__init__",
      [](GuardedConversation* self, const models::LanguageModel& model, nb::handle system,
         nb::handle variables, nb::handle chat_template) {
        const models::ConversationOptions options{
            read_optional_text({system, "Conversation", "system"}),
            read_json_object({variables, "Conversation", "variables"}),
            read_chat_template({chat_template, "Conversation", "chat_template"})};
        new (self) GuardedConversation{models::Conversation(model, options)};
      },
      nb::arg("model"), nb::kw_only(), nb::arg("system") = nb::none(), nb::arg("variables") = nb::none(),
      nb::arg("chat_template") = nb::none());
  type.def_prop_rw(
      "messages", [](GuardedConversation& self) { return messages_to_python(self.idle().messages()); },
      [](GuardedConversation& self, nb::handle given) {
        std::vector<ChatMessage> messages = read_messages({given, "Conversation", "messages"});
        self.idle().set_messages(std::move(messages));
      },
      "A copy of all that was said. Assign a list to resume a conversation or to shorten one.");
  type.def("__copy__", [](GuardedConversation& self) { return GuardedConversation{self.idle()}; });
  define(type,
         "reply(self, /, text, *, max_tokens=1024, temperature=0.0, top_k=0, top_p=1.0, seed=None, "
         "end_tokens=None, on_token=None, stop=None)",
         "Adds the user's text and the model's reply to the messages. The options are those of `generate`.",
         reply);
}

}  // namespace

std::optional<ChatTemplate> read_chat_template(const Argument& argument) {
  if (argument.object.is_none()) return std::nullopt;
  return instance<ChatTemplate>(argument);
}

void bind_chat(nb::handle module) {
  bind_template(module);
  bind_conversation(module);
}

}  // namespace frit::python
