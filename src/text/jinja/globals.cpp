#include <array>
#include <ctime>

#include "io/utf8.hpp"
#include "text/jinja/builtins.hpp"
#include "text/jinja/printing.hpp"

namespace frit::jinja {
namespace {

Value range(Arguments& arguments) {
  const Value first = arguments.take("stop");
  const std::optional<Value> second = arguments.take_optional("stop");
  const std::int64_t stop = second.value_or(first).integer();
  const std::int64_t step = arguments.take("step", Value(std::int64_t{1})).integer();
  if (step == 0) refuse("the step of a range is zero");
  Items items;
  for (std::int64_t number = second ? first.integer() : 0; step > 0 ? number < stop : number > stop;) {
    if (items.size() == max_range) refuse("a range has more than ", max_range, " items");
    items.emplace_back(number);
    if (__builtin_add_overflow(number, step, &number)) break;
  }
  return Value(std::move(items), Type::range);
}

/// What Python's `dict` makes of its arguments.
Members collect_members(Arguments& arguments) {
  Members members;
  const Value given = arguments.has_positional() ? arguments.take("mapping") : Value(Members());
  if (given.is(Type::dict)) {
    members = given.members();
    spend_steps(2 * members.size());
  } else {
    for (const Value& item : given.iterate()) {
      const Items pair = item.iterate();
      if (pair.size() != 2) item.reject("a key with its value");
      assign(members, pair[0], pair[1]);
    }
  }
  for (const auto& [name, value] : arguments.take_named()) assign(members, name, value);
  return members;
}

Value strftime_now(Arguments& arguments) {
  const Value format = arguments.take("format");
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  ::localtime_r(&now, &local);
  std::array<char, 1024> buffer{};
  spend_bytes(buffer.size());
  const std::string_view text(buffer.data(),
                              std::strftime(buffer.data(), buffer.size(), format.string().c_str(), &local));
  if (text.empty() && format.truth()) refuse("'strftime_now' gives no text, or too much");
  if (utf8::valid_prefix_size(text) != text.size()) refuse("'strftime_now' gives no valid UTF-8");
  return Value(text);
}

}  // namespace

Members global_functions(std::deque<Members>& spaces) {
  Members globals;
  const auto add = [&](const char* name, Function function) {
    globals.emplace_back(Value(name), Value::function(std::move(function), {}));
  };
  add("dict", [](Arguments& arguments) { return Value(collect_members(arguments)); });
  add("namespace", [&spaces](Arguments& arguments) {
    return Value::space(spaces.emplace_back(collect_members(arguments)));
  });
  add("raise_exception", [](Arguments& arguments) -> Value { refuse(to_text(arguments.take("message"))); });
  add("range", range);
  add("strftime_now", strftime_now);
  return globals;
}

}  // namespace frit::jinja
