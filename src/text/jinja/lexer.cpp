#include "text/jinja/lexer.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "io/utf8.hpp"
#include "text/jinja/numbers.hpp"
#include "text/jinja/strings.hpp"

namespace frit::jinja {
namespace {

using Kind = Lexeme::Kind;

constexpr std::size_t npos = std::string_view::npos;

/// The longer ones come first.
constexpr auto symbols =
    std::to_array<std::string_view>({"//", "**", "==", "!=", "<=", ">=", "+", "-", "*", "/", "%", "~", "<",
                                     ">",  "=",  ".",  ":",  "|",  ",",  "(", ")", "[", "]", "{", "}"});

bool is_letter(char character) {
  return character == '_' || (character >= 'a' && character <= 'z') || (character >= 'A' && character <= 'Z');
}

/// Jinja reads every line break as "\n", and drops a last one.
std::string normalize_line_breaks(std::string_view source) {
  std::string result = replace(replace(source, "\r\n", "\n", -1), "\r", "\n", -1);
  if (result.ends_with('\n')) result.pop_back();
  return result;
}

/// The size of a tag of one `word` at the start of `text`, up to its closing marks, or 0 if there is none.
std::size_t match_bare_tag(std::string_view text, std::string_view word) {
  if (!text.starts_with("{%")) return 0;
  std::string_view rest =
      strip(text.substr(text.starts_with("{%-") || text.starts_with("{%+") ? 3 : 2), Ends::left);
  if (!rest.starts_with(word)) return 0;
  rest = strip(rest.substr(word.size()), Ends::left);
  const bool closes = rest.starts_with("%}") || rest.starts_with("-%}") || rest.starts_with("+%}");
  return closes ? text.size() - rest.size() : 0;
}

class Lexer {
 public:
  explicit Lexer(std::string_view source) : source_(source), rest_(source) {}

  std::vector<Lexeme> run() try {
    while (!rest_.empty()) {
      read_text(next_opening());
      if (!rest_.empty()) read_tag();
    }
    emit(Kind::end, "");
    return std::move(lexemes_);
  } catch (const Error& error) {
    refuse_at(line_, error.what());
  }

 private:
  char peek(std::size_t offset = 0) const { return offset < rest_.size() ? rest_[offset] : '\0'; }
  char previous() const {
    return rest_.size() == source_.size() ? '\n' : source_[source_.size() - rest_.size() - 1];
  }
  void emit(Kind kind, std::string_view text) { lexemes_.push_back({kind, std::string(text), line_}); }

  std::string_view advance(std::size_t size) {
    const std::string_view passed = rest_.substr(0, size);
    line_ += static_cast<int>(std::ranges::count(passed, '\n'));
    rest_.remove_prefix(passed.size());
    return passed;
  }

  bool accept(std::string_view text) {
    if (!rest_.starts_with(text)) return false;
    advance(text.size());
    return true;
  }

  void skip_space() { advance(rest_.size() - strip(rest_, Ends::left).size()); }

  std::size_t next_opening() const {
    std::size_t offset = rest_.find('{');
    while (offset != npos && std::string_view("{%#").find(peek(offset + 1)) == npos) {
      offset = rest_.find('{', offset + 1);
    }
    return std::min(offset, rest_.size());
  }

  /// Reads `size` bytes of text. The tag that follows them decides what is cut from their end.
  void read_text(std::size_t size) {
    std::string_view text = rest_.substr(0, size);
    if (peek(size + 2) == '-') {
      text = strip(text, Ends::right);
    } else if (size < rest_.size() && peek(size + 1) != '{' && peek(size + 2) != '+') {
      const std::size_t line_start = text.rfind('\n') + 1;
      const bool starts_line = line_start > 0 || previous() == '\n';
      if (starts_line && strip(text.substr(line_start), Ends::left).empty())
        text = text.substr(0, line_start);
    }
    if (!text.empty()) emit(Kind::text, text);
    advance(size);
  }

  /// Passes the marks that close a tag, if they come next, with the white space that they take along.
  bool accept_close(std::string_view marks) {
    const bool is_block = marks != "}}";
    const char sign = peek();
    const bool has_sign = sign == '-' || (sign == '+' && is_block);
    if (!rest_.substr(has_sign ? 1 : 0).starts_with(marks)) return false;
    advance(marks.size() + (has_sign ? 1 : 0));
    if (sign == '-') skip_space();
    if (!has_sign && is_block) accept("\n");
    return true;
  }

  void read_tag() {
    if (const std::size_t size = match_bare_tag(rest_, "raw")) return read_raw(size);
    const char kind = advance(peek(2) == '-' || peek(2) == '+' ? 3 : 2)[1];
    const int first_line = line_;
    const std::string_view marks = kind == '{' ? "}}" : kind == '%' ? "%}" : "#}";
    if (kind != '#') emit(kind == '{' ? Kind::begin_output : Kind::begin_tag, "");
    // Inside a dict, "}}" closes no tag.
    for (open_braces_ = 0; open_braces_ > 0 || !accept_close(marks);) {
      if (rest_.empty()) {
        line_ = first_line;
        refuse("'{", kind, "' is never closed");
      }
      if (kind == '#') {
        advance(1);
      } else {
        read_lexeme();
      }
    }
    if (kind != '#') emit(Kind::close, marks);
  }

  void read_raw(std::size_t opening_size) {
    advance(opening_size);
    if (!accept("%}")) accept_close("%}");
    std::size_t offset = rest_.find("{%");
    while (offset != npos && match_bare_tag(rest_.substr(offset), "endraw") == 0) {
      offset = rest_.find("{%", offset + 1);
    }
    if (offset == npos) refuse("'raw' has no 'endraw'");
    read_text(offset);
    advance(match_bare_tag(rest_, "endraw"));
    accept_close("%}");
  }

  void read_lexeme() {
    if (strip(rest_, Ends::left).size() != rest_.size()) return skip_space();
    if (peek() == '\'' || peek() == '"') return read_string();
    if (is_digit(peek())) return read_number();
    if (is_letter(peek())) {
      std::size_t size = 1;
      while (is_letter(peek(size)) || is_digit(peek(size))) ++size;
      return emit(Kind::word, advance(size));
    }
    for (const std::string_view symbol : symbols) {
      if (!accept(symbol)) continue;
      open_braces_ += symbol == "{" ? 1 : symbol == "}" ? -1 : 0;
      return emit(Kind::symbol, symbol);
    }
    refuse("unexpected '", take_character(rest_), '\'');
  }

  std::size_t end_of_digits(std::size_t offset) const {
    while (is_digit(peek(offset)) || (peek(offset) == '_' && is_digit(peek(offset + 1)))) ++offset;
    return offset;
  }

  void read_number() {
    std::size_t size = end_of_digits(0);
    if (previous() != '.') {  // `rows.0.1` holds two indices.
      if (peek(size) == '.' && is_digit(peek(size + 1))) size = end_of_digits(size + 1);
      const std::size_t exponent = size + (peek(size + 1) == '+' || peek(size + 1) == '-' ? 2 : 1);
      if ((peek(size) == 'e' || peek(size) == 'E') && is_digit(peek(exponent)))
        size = end_of_digits(exponent);
    }
    emit(Kind::number, advance(size));
  }

  void read_string() {
    const int first_line = line_;
    const std::string_view quote = advance(1);
    std::string content;
    while (!accept(quote)) {
      if (rest_.empty()) {
        line_ = first_line;
        refuse("a string is never closed");
      }
      content += accept("\\") ? read_escape() : std::string(advance(1));
    }
    emit(Kind::string, content);
  }

  /// What the escape after a backslash stands for. An unknown one keeps its backslash, as in Python.
  std::string read_escape() {
    if (accept("\n")) return "";
    if (const std::size_t index = std::string_view("\\'\"abfnrtv").find(peek()); index != npos) {
      advance(1);
      return {"\\'\"\a\b\f\n\r\t\v"[index]};
    }
    if (peek() == 'N') refuse("the escape '\\N' is not supported");
    const bool is_octal = peek() >= '0' && peek() <= '7';
    const std::size_t size = is_octal ? 3 : accept("x") ? 2 : accept("u") ? 4 : accept("U") ? 8 : 0;
    if (size == 0) return "\\";
    const char* start = rest_.data();
    std::uint32_t code = 0;
    const char* end =
        std::from_chars(start, start + std::min(size, rest_.size()), code, is_octal ? 8 : 16).ptr;
    if (advance(static_cast<std::size_t>(end - start)).size() != size && !is_octal) {
      refuse("an escape needs ", size, " hexadecimal digits");
    }
    return encode_character(code);
  }

  std::string_view source_, rest_;
  int line_ = 1;
  int open_braces_ = 0;
  std::vector<Lexeme> lexemes_;
};

}  // namespace

std::vector<Lexeme> lex(std::string_view source) {
  if (source.size() > max_source_bytes) {
    refuse("chat template: it has ", source.size(), " bytes, but the limit is ", max_source_bytes);
  }
  if (const std::size_t valid = utf8::valid_prefix_size(source); valid != source.size()) {
    refuse("chat template: not valid UTF-8 at byte ", valid);
  }
  const std::string normalized = normalize_line_breaks(source);
  return Lexer(normalized).run();
}

}  // namespace frit::jinja
