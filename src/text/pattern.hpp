#pragma once

#include <functional>
#include <memory>
#include <string_view>

struct pcre2_real_code_8;

namespace frit::tokenizer {

/// A compiled regular expression over valid UTF-8, which threads may share.
class Pattern {
 public:
  /// Throws an `Error` that gives the fault in `expression`.
  static Pattern regex(std::string_view expression);
  static Pattern literal(std::string_view text);

  /// Gives `take` each match and each stretch between matches, in order. None is empty.
  void split(std::string_view text, const std::function<void(std::string_view)>& take) const;

 private:
  Pattern(std::string_view expression, unsigned options);

  std::shared_ptr<pcre2_real_code_8> code_;
};

}  // namespace frit::tokenizer
