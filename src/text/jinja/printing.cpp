#include "text/jinja/printing.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "io/utf8.hpp"
#include "text/jinja/strings.hpp"

namespace frit::jinja {
namespace {

constexpr std::size_t npos = std::string_view::npos;

/// The shortest digits that read back as `number`, in the notation that Python picks.
std::string float_text(double number) {
  if (std::isnan(number)) return "nan";
  const bool is_fixed = number == 0 || (std::abs(number) >= 1e-4 && std::abs(number) < 1e16);
  const auto notation = is_fixed ? std::chars_format::fixed : std::chars_format::scientific;
  std::array<char, 40> digits{};
  std::string text(digits.data(),
                   std::to_chars(digits.data(), digits.data() + digits.size(), number, notation).ptr);
  if (is_fixed && text.find('.') == npos) text += ".0";
  return text;
}

std::string hexadecimal_escape(char letter, char32_t code, int digits) {
  std::string text = {'\\', letter};
  while (digits-- > 0) text += "0123456789abcdef"[(code >> (4 * digits)) & 15];
  return text;
}

std::string escape_for_python(char32_t code) {
  if (code <= 0xFF) return hexadecimal_escape('x', code, 2);
  return code <= 0xFFFF ? hexadecimal_escape('u', code, 4) : hexadecimal_escape('U', code, 8);
}

std::string escape_for_json(char32_t code) {
  if (code == '\b') return "\\b";
  if (code == '\f') return "\\f";
  if (code <= 0xFFFF) return hexadecimal_escape('u', code, 4);
  return escape_for_json(0xD800 + ((code - 0x10000) >> 10)) + escape_for_json(0xDC00 + (code & 0x3FF));
}

void write_quoted(std::string& out, std::string_view text, char quote, bool (*is_plain)(char32_t),
                  std::string (*escape)(char32_t)) {
  out += quote;
  while (!text.empty()) {
    const std::string_view character = take_character(text);
    const char32_t code = utf8::first_character(character).code;
    if (character[0] == quote || code == '\\') append(out, "\\");
    if (const std::size_t index = std::string_view("\n\r\t").find(character); index != npos) {
      append(out, std::string{'\\', "nrt"[index]});
    } else if (is_plain(code)) {
      append(out, character);
    } else {
      append(out, escape(code));
    }
  }
  out += quote;
}

void write_repr(std::string& out, const Value& value) {
  spend_steps(1);
  switch (value.type()) {
    case Type::undefined: return append(out, "Undefined");
    case Type::none: return append(out, "None");
    case Type::boolean: return append(out, value.truth() ? "True" : "False");
    case Type::integer: return append(out, std::to_string(value.integer()));
    case Type::floating: return append(out, float_text(value.number()));
    case Type::string: {
      const std::string& text = value.string();
      const char quote = text.find('\'') != npos && text.find('"') == npos ? '"' : '\'';
      return write_quoted(out, text, quote, is_printable, escape_for_python);
    }
    case Type::list:
    case Type::tuple:
      append(out, value.is(Type::list) ? "[" : "(");
      for (const Value& item : value.items()) {
        if (&item != value.items().data()) append(out, ", ");
        write_repr(out, item);
      }
      return append(out, value.is(Type::list) ? "]" : value.length() == 1 ? ",)" : ")");
    case Type::dict:
      append(out, "{");
      for (const auto& member : value.members()) {
        if (&member != value.members().data()) append(out, ", ");
        write_repr(out, member.first);
        append(out, ": ");
        write_repr(out, member.second);
      }
      return append(out, "}");
    default: refuse("printing ", value.type_name(), " is not supported");
  }
}

class JsonWriter {
 public:
  explicit JsonWriter(const JsonStyle& style) : style_(style) {}

  std::string take() { return std::move(out_); }

  void write(const Value& value, int level) {
    spend_steps(1);
    if (value.is_string()) return write_string(value.string());
    if (value.is(Type::dict)) return write_object(value.members(), level);
    if (!value.is(Type::list) && !value.is(Type::tuple)) return append(out_, scalar_text(value));
    append(out_, "[");
    for (const Value& item : value.items()) {
      begin_item(&item == value.items().data(), level + 1);
      write(item, level + 1);
    }
    if (value.truth()) break_line(level);
    append(out_, "]");
  }

 private:
  static std::string scalar_text(const Value& value) {
    if (value.is(Type::none)) return "null";
    if (value.is(Type::boolean)) return value.truth() ? "true" : "false";
    if (!value.is_number()) value.reject("a value that JSON can hold");
    if (std::isnan(value.number())) return "NaN";
    if (std::isinf(value.number())) return value.number() < 0 ? "-Infinity" : "Infinity";
    return to_repr(value);
  }

  void write_string(std::string_view text) {
    const auto is_ascii = +[](char32_t code) { return code >= ' ' && code <= '~'; };
    const auto is_no_control = +[](char32_t code) { return code >= ' '; };
    write_quoted(out_, text, '"', style_.ensure_ascii ? is_ascii : is_no_control, escape_for_json);
  }

  void write_object(Members members, int level) {
    if (style_.sort_keys) {
      std::ranges::stable_sort(members, less, &Members::value_type::first);
    }
    append(out_, "{");
    for (const auto& member : members) {
      begin_item(&member == members.data(), level + 1);
      write_string(member.first.is_string() ? member.first.string() : scalar_text(member.first));
      append(out_, style_.key_separator);
      write(member.second, level + 1);
    }
    if (!members.empty()) break_line(level);
    append(out_, "}");
  }

  void begin_item(bool is_first, int level) {
    if (!is_first) append(out_, style_.item_separator);
    break_line(level);
  }

  void break_line(int level) {
    if (!style_.indent) return;
    append(out_, "\n");
    while (level-- > 0) append(out_, *style_.indent);
  }

  const JsonStyle& style_;
  std::string out_;
};

}  // namespace

std::string to_text(const Value& value) {
  if (value.is(Type::undefined)) return {};
  if (!value.is_string()) return to_repr(value);
  spend_bytes(value.string().size());
  return value.string();
}

std::string to_repr(const Value& value) {
  std::string out;
  write_repr(out, value);
  return out;
}

std::string to_json(const Value& value, const JsonStyle& style) {
  JsonWriter writer(style);
  writer.write(value, 0);
  return writer.take();
}

std::string format_percent(std::string_view pattern, const Items& values) {
  std::string out;
  std::size_t used = 0;
  for (std::size_t mark = pattern.find('%'); mark != npos; mark = pattern.find('%')) {
    append(out, pattern.substr(0, mark));
    pattern.remove_prefix(mark + 1);
    const std::string_view letter = pattern.empty() ? pattern : take_character(pattern);
    if (letter == "%") {
      append(out, letter);
      continue;
    }
    if (letter != "s" && letter != "r" && letter != "d")
      refuse("the format '%", letter, "' is not supported");
    if (used == values.size()) refuse("a format needs more than ", used, " values");
    const Value& value = values[used++];
    append(out, letter == "s" ? to_text(value) : to_repr(letter == "r" ? value : Value(value.integer())));
  }
  if (used != values.size()) refuse("a format takes ", used, " values, but got ", values.size());
  append(out, pattern);
  return out;
}

std::string format_braces(std::string_view pattern, const Items& positional, const Members& named) {
  std::string out;
  std::size_t next = 0;
  for (std::size_t mark = pattern.find_first_of("{}"); mark != npos; mark = pattern.find_first_of("{}")) {
    append(out, pattern.substr(0, mark));
    pattern.remove_prefix(mark);
    if (pattern.starts_with("{{") || pattern.starts_with("}}")) {
      append(out, pattern.substr(0, 1));
      pattern.remove_prefix(2);
      continue;
    }
    const std::size_t close = pattern.find('}');
    if (close == 0 || close == npos) refuse("a format has a single '", pattern[0], '\'');
    const std::string_view field = pattern.substr(1, close - 1);
    std::size_t index = field.empty() ? next++ : npos;
    const char *start = field.data(), *end = start + field.size();
    const bool is_index = std::from_chars(start, end, index).ptr == end;
    const Value* value =
        is_index && index < positional.size() ? &positional[index] : find(named, Value(field));
    if (value == nullptr) refuse("the format '{", field, "}' has no argument, or is not supported");
    append(out, to_text(*value));
    pattern.remove_prefix(close + 1);
  }
  append(out, pattern);
  return out;
}

}  // namespace frit::jinja
