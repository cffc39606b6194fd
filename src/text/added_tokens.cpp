#include "text/added_tokens.hpp"

#include <algorithm>

#include "io/utf8.hpp"
#include "text/unicode.hpp"

namespace frit::tokenizer {
namespace {

bool touches_word(std::string_view before, std::string_view after) {
  return (!before.empty() && is_word_character(utf8::last_character(before).code)) ||
         (!after.empty() && is_word_character(utf8::first_character(after).code));
}

}  // namespace

void AddedTokenFinder::add(AddedToken token) {
  const auto first_byte = static_cast<unsigned char>(token.content[0]);
  by_first_byte_[first_byte].push_back(std::move(token));
}

const AddedToken* AddedTokenFinder::longest_prefix_of(std::string_view text) const {
  const AddedToken* longest = nullptr;
  for (const AddedToken& token : by_first_byte_[static_cast<unsigned char>(text[0])]) {
    if (longest != nullptr && token.content.size() <= longest->content.size()) continue;
    if (text.starts_with(token.content)) longest = &token;
  }
  return longest;
}

void AddedTokenFinder::encode(std::string_view text, std::vector<Token>& tokens,
                              const std::function<void(std::string_view)>& encode_plain) const {
  std::size_t done = 0;
  for (std::size_t position = 0; position < text.size();) {
    const AddedToken* token = longest_prefix_of(text.substr(position));
    if (token == nullptr) {
      ++position;
      continue;
    }
    const std::size_t start = position;
    position += token->content.size();
    const std::string_view after = text.substr(position);
    if (token->single_word && touches_word(text.substr(0, start), after)) continue;

    std::string_view plain = text.substr(done, start - std::min(done, start));
    if (token->strip_left) plain = without_trailing_space(plain);
    if (!plain.empty()) encode_plain(plain);
    tokens.push_back(token->id);
    done = std::max(done, position);
    if (token->strip_right) done = text.size() - without_leading_space(text.substr(done)).size();
  }
  if (done < text.size()) encode_plain(text.substr(done));
}

}  // namespace frit::tokenizer
