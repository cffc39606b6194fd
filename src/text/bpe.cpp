#include "text/bpe.hpp"

#include <algorithm>
#include <bit>
#include <queue>
#include <utility>

#include "io/utf8.hpp"
#include "text/byte_level.hpp"

namespace frit::tokenizer {
namespace {

constexpr Token joined = -1;

/// A rule that applied at `position` when it was queued. The lowest rank goes first, then the leftmost.
struct Candidate {
  std::int32_t rank;
  std::size_t position;
  const Merge* rule;

  friend bool operator<(const Candidate& a, const Candidate& b) {
    return a.rank != b.rank ? a.rank > b.rank : a.position > b.position;
  }
};

/// Appends a token for each of `bytes`, or none if the vocabulary lacks one.
bool append_fallback(std::string_view bytes, const Vocabulary& vocabulary, std::vector<Token>& tokens) {
  const std::size_t start = tokens.size();
  for (const char byte : bytes) {
    const std::optional<Token> token = vocabulary.find(fallback_spelling(byte));
    if (!token) {
      tokens.resize(start);
      return false;
    }
    tokens.push_back(*token);
  }
  return true;
}

}  // namespace

Bpe::Bpe(std::span<const Merge> merges, const BpeOptions& options)
    : slots_(std::bit_ceil(2 * merges.size() + 1)), options_(options) {
  for (const Merge& rule : merges) slots_[slot_of(rule.left, rule.right)] = rule;
}

std::size_t Bpe::slot_of(Token left, Token right) const noexcept {
  const std::size_t mask = slots_.size() - 1;
  const std::uint64_t pair = static_cast<std::uint64_t>(left) << 24 | static_cast<std::uint64_t>(right);
  std::size_t slot = (pair * 0x9E3779B97F4A7C15 >> 32) & mask;
  while (slots_[slot].rank >= 0 && (slots_[slot].left != left || slots_[slot].right != right)) {
    slot = (slot + 1) & mask;
  }
  return slot;
}

void Bpe::encode(std::string_view word, const Vocabulary& vocabulary, std::vector<Token>& tokens) const {
  if (const auto token = options_.whole_words ? vocabulary.find(word) : std::nullopt) {
    tokens.push_back(*token);
    return;
  }
  const auto start = static_cast<std::ptrdiff_t>(tokens.size());
  append_characters(word, vocabulary, tokens);
  merge(std::span(tokens).subspan(start));
  tokens.erase(std::remove(tokens.begin() + start, tokens.end(), joined), tokens.end());
}

void Bpe::append_characters(std::string_view word, const Vocabulary& vocabulary,
                            std::vector<Token>& tokens) const {
  // As in `tokenizers`, an unknown token waits for the next known character, so fallback bytes overtake it.
  bool unknown_waits = false;
  const auto release_unknown = [&] {
    if (std::exchange(unknown_waits, false)) tokens.push_back(*options_.unknown);
  };
  utf8::for_each_character(word, [&](char32_t, std::string_view character) {
    if (const std::optional<Token> token = vocabulary.find(character)) {
      release_unknown();
      tokens.push_back(*token);
    } else if (!(options_.byte_fallback && append_fallback(character, vocabulary, tokens))) {
      if (!options_.fuse_unknown) release_unknown();
      unknown_waits = options_.unknown.has_value();
    }
  });
  release_unknown();
}

// A queue over a linked list keeps a long word, such as a line of dashes, at n log n.
void Bpe::merge(std::span<Token> symbols) const {
  const std::size_t count = symbols.size();
  if (count < 2) return;

  struct Links {
    std::size_t previous, next;  // One that is `count` or more points past an end.
  };
  std::vector<Links> links(count);
  for (std::size_t position = 0; position < count; ++position) links[position] = {position - 1, position + 1};

  std::priority_queue<Candidate> queue;
  const auto consider = [&](std::size_t position) {
    if (position >= count || links[position].next >= count) return;
    const Merge& rule = slots_[slot_of(symbols[position], symbols[links[position].next])];
    if (rule.rank >= 0) queue.push({rule.rank, position, &rule});
  };
  for (std::size_t position = 0; position < count; ++position) consider(position);

  while (!queue.empty()) {
    const auto [rank, position, rule] = queue.top();
    queue.pop();
    const std::size_t next = links[position].next;
    if (symbols[position] != rule->left || next >= count || symbols[next] != rule->right) continue;

    symbols[position] = rule->result;
    symbols[next] = joined;
    links[position].next = links[next].next;
    if (links[next].next < count) links[links[next].next].previous = position;
    consider(links[position].previous);
    consider(position);
  }
}

}  // namespace frit::tokenizer
