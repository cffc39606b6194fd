#include "frit/models/conversation.hpp"

#include "frit/detail/message.hpp"

namespace frit::models {
namespace {

constexpr std::int64_t default_reply_tokens = 1024;

ChatTemplate choose_template(const LanguageModel& model, const ConversationOptions& options) {
  if (options.chat_template) return *options.chat_template;
  if (model.chat_template()) return *model.chat_template();
  detail::fail(ErrorKind::value,
               "Conversation: the model has no chat template, so it only continues text; use an "
               "instruction-tuned model, or give a template");
}

}  // namespace

Conversation::Conversation(LanguageModel model, const ConversationOptions& options)
    : model_(std::move(model)),
      chat_template_(choose_template(model_, options)),
      variables_(options.variables) {
  if (options.system) messages_.push_back({"system", *options.system});
}

Generation Conversation::reply(std::string_view text, GenerateOptions options) {
  std::vector<ChatMessage> messages = messages_;
  messages.push_back({"user", std::string(text)});
  // All is rendered anew, since a template may rewrite earlier turns. The cache finds what has not changed.
  const std::vector<Token> prompt = model_.tokenizer().encode(
      chat_template_.render(messages, {.add_generation_prompt = true, .variables = variables_}),
      {.add_special_tokens = false});
  if (std::ssize(prompt) > model_.context_length()) {
    detail::fail(ErrorKind::value, "reply: the context is full: with this message the conversation has ",
                 prompt.size(), " tokens, and the model takes ", model_.context_length());
  }
  options.continues_text = false;  // The template brings the space before a reply, if it wants one.
  if (!options.max_tokens) options.max_tokens = default_reply_tokens;
  if (options.cache == nullptr) options.cache = &cache_;
  Generation result = model_.generate(prompt, options);
  messages.push_back({"assistant", result.text});
  messages_ = std::move(messages);
  return result;
}

}  // namespace frit::models
