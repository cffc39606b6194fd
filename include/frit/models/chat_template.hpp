#pragma once

#include <optional>
#include <string>
#include <vector>

#include "frit/hub.hpp"

namespace frit::models {

/// One turn of a conversation.
struct ChatMessage {
  std::string role;  ///< Such as "system", "user", "assistant" or "tool".
  std::string content;
  /// A JSON object of further members, such as `tool_calls`. One that is called `content` replaces the text,
  /// and one that is null is left out.
  std::string fields = {};

  bool operator==(const ChatMessage&) const = default;
};

/// How messages become a prompt.
struct RenderOptions {
  bool add_generation_prompt = false;  ///< Whether to end with the start of the assistant's turn.
  std::string variables = {};          ///< A JSON object of variables, such as `enable_thinking` or `tools`.
};

/// The Jinja template with which a model lays out a conversation. Any number of threads may share one.
class ChatTemplate {
 public:
  /// Each rendering sees `variables`, a JSON object with such members as `bos_token`. `tool_use_source` takes
  /// the place of `source` when the variable `tools` is given. A fault in either is reported by `render`.
  explicit ChatTemplate(std::string source, std::string variables = {},
                        std::optional<std::string> tool_use_source = {});

  /// That of a folder, a GGUF file or a Hugging Face name, without the weights. Throws if it has none.
  static ChatTemplate load(const std::string& model, const hub::Options& options = {});

  /// The text of the template.
  const std::string& source() const noexcept { return source_; }

  /// The text that `transformers` gives. It holds its own special tokens, so encode it without adding any.
  std::string render(const std::vector<ChatMessage>& messages, const RenderOptions& options = {}) const;

 private:
  std::string source_;
  std::string variables_;
  std::optional<std::string> tool_use_source_;
};

}  // namespace frit::models
