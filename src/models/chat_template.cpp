#include "models/chat_template.hpp"

#include <map>

#include "io/utf8.hpp"
#include "text/jinja/syntax.hpp"

namespace frit::models {
namespace {

using jinja::Members;
using jinja::Value;

/// Sets the members of the object in `json`, unless that is empty. `name` stands for it in errors.
void merge(Members& members, const std::string& json, const std::string& name) {
  if (json.empty()) return;
  const Value object = Value::from_json(io::parse_json(json, "render: " + name));
  if (!object.is(jinja::Type::dict)) {
    detail::fail(ErrorKind::value, "render: ", name, " must be a JSON object, but is ", object.type_name());
  }
  for (const auto& [key, value] : object.members()) jinja::assign(members, key, value);
}

Value to_value(const ChatMessage& message, std::size_t index) {
  const std::string name = detail::text("message ", index);
  const auto checked = [&](const std::string& text) {
    if (utf8::valid_prefix_size(text) != text.size()) {
      detail::fail(ErrorKind::value, "render: ", name, " is not valid UTF-8");
    }
    return Value(text);
  };
  Members members = {{Value("role"), checked(message.role)}, {Value("content"), checked(message.content)}};
  merge(members, message.fields, name + "'s fields");
  std::erase_if(members, [](const auto& member) { return member.second.is(jinja::Type::none); });
  return Value(std::move(members));
}

/// The variables that name special tokens, as JSON. Older files give each token as an object.
std::string special_tokens(const io::Json& config) {
  std::string members;
  for (const char* name :
       {"bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token"}) {
    const io::Json token = config[name];
    if (token.is_null()) continue;
    members += detail::text(members.empty() ? "" : ",", io::quote_json(name), ':',
                            io::quote_json((token.is_object() ? token["content"] : token).string()));
  }
  return '{' + members + '}';
}

}  // namespace

std::optional<ChatTemplate> read_chat_template(const Checkpoint& checkpoint) {
  const io::Json config = checkpoint.tokenizer_config();
  const io::Json given = config["chat_template"];
  if (given.is_null()) return std::nullopt;
  if (!given.is_array()) return ChatTemplate(given.string(), special_tokens(config));
  std::map<std::string, std::optional<std::string>> named;
  for (const io::Json& entry : given.items()) named[entry["name"].string()] = entry["template"].string();
  if (!named["default"]) return std::nullopt;
  return ChatTemplate(*named["default"], special_tokens(config), named["tool_use"]);
}

ChatTemplate::ChatTemplate(std::string source, std::string variables,
                           std::optional<std::string> tool_use_source)
    : source_(std::move(source)),
      variables_(std::move(variables)),
      tool_use_source_(std::move(tool_use_source)) {}

ChatTemplate ChatTemplate::load(const std::string& model, const hub::Options& options) {
  if (auto found = read_chat_template(Checkpoint(model, {.hub = options}))) return *std::move(found);
  detail::fail(ErrorKind::value, "model '", model, "' has no chat template, or none that is named 'default'");
}

std::string ChatTemplate::render(const std::vector<ChatMessage>& messages,
                                 const RenderOptions& options) const {
  const Value tools("tools");
  Members variables = {{tools, {}}, {Value("documents"), {}}};
  merge(variables, variables_, "the template's variables");
  merge(variables, options.variables, "variables");
  jinja::Items items;
  for (const ChatMessage& message : messages) items.push_back(to_value(message, items.size()));
  jinja::assign(variables, Value("messages"), Value(std::move(items)));
  jinja::assign(variables, Value("add_generation_prompt"), Value(options.add_generation_prompt));

  const bool uses_tools = tool_use_source_ && !jinja::find(variables, tools)->is(jinja::Type::none);
  return jinja::render(jinja::parse(uses_tools ? *tool_use_source_ : source_), variables);
}

}  // namespace frit::models
