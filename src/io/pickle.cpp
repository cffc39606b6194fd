#include "io/pickle.hpp"

#include <algorithm>
#include <bit>
#include <map>

#include "frit/detail/message.hpp"
#include "io/utf8.hpp"

namespace frit::io {
namespace {

using Kind = PickleValue::Kind;

constexpr std::size_t max_steps = 1 << 24;
constexpr std::size_t max_global_size = 1024;

// clang-format off
enum class Opcode : std::uint8_t {
  mark = '(', stop = '.', pop = '0', pop_mark = '1', protocol = 0x80, frame = 0x95,
  none = 'N', true_value = 0x88, false_value = 0x89, float64 = 'G',
  int32 = 'J', uint8 = 'K', uint16 = 'M', long8 = 0x8A, long32 = 0x8B,
  string8 = 0x8C, string32 = 'X', string64 = 0x8D, old_string8 = 'U', old_string32 = 'T',
  bytes8 = 'C', bytes32 = 'B', bytes64 = 0x8E, byte_array = 0x96,
  empty_tuple = ')', tuple1 = 0x85, tuple2 = 0x86, tuple3 = 0x87, tuple = 't',
  empty_list = ']', append = 'a', appends = 'e', empty_set = 0x8F, add_items = 0x90, frozen_set = 0x91,
  empty_dict = '}', set_item = 's', set_items = 'u',
  get8 = 'h', get32 = 'j', put8 = 'q', put32 = 'r', memoize = 0x94,
  global = 'c', stack_global = 0x93, reduce = 'R', new_object = 0x81, build = 'b', persistent_id = 'Q',
};
// clang-format on

class Machine {
 public:
  Machine(ByteReader& reader, std::deque<PickleValue>& values,
          const std::function<void(const std::string&)>& check_global)
      : reader_(reader), values_(values), check_global_(check_global) {}

  const PickleValue* run() {
    for (std::size_t count = 0; count < max_steps; ++count) {
      const auto opcode = reader_.number<Opcode>();
      if (opcode == Opcode::stop) return pop();
      if (!push_constant(opcode) && !build_container(opcode) && !manage_stack(opcode) && !note_code(opcode))
        reject("the opcode ", static_cast<int>(opcode), " is not one that torch.save writes");
    }
    detail::fail(ErrorKind::io, reader_.source(), ": the pickle has more than ", max_steps, " steps");
  }

 private:
  template <class... Parts>
  [[noreturn]] void reject(const Parts&... parts) const {
    detail::fail(ErrorKind::io, reader_.source(), ": the pickle is damaged at its byte ", reader_.position(),
                 ": ", parts...);
  }

  bool push(PickleValue value) {
    stack_.push_back(&values_.emplace_back(std::move(value)));
    return true;
  }

  PickleValue* top() const {
    if (stack_.size() <= (marks_.empty() ? 0 : marks_.back())) reject("a value is missing");
    return stack_.back();
  }

  PickleValue* pop() {
    PickleValue* value = top();
    stack_.pop_back();
    return value;
  }

  std::vector<const PickleValue*> pop(std::size_t count) {
    std::vector<const PickleValue*> items(count);
    while (count != 0) items[--count] = pop();
    return items;
  }

  std::vector<const PickleValue*> pop_to_mark() {
    if (marks_.empty()) reject("a mark is missing");
    std::vector<const PickleValue*> items = pop(stack_.size() - marks_.back());
    marks_.pop_back();
    return items;
  }

  /// Bytes behind their count.
  template <class Count>
  std::string_view counted() {
    return reader_.take(reader_.number<Count>());
  }

  bool push_string(std::string_view bytes) {
    return push({.kind = Kind::string, .text = utf8::with_replacements(bytes)});
  }

  bool push_bytes(std::string_view /*bytes*/) { return push({Kind::bytes}); }

  /// `bytes` are little-endian two's complement.
  bool push_long(std::string_view bytes) {
    if (bytes.size() > sizeof(std::int64_t)) return push({.kind = Kind::number, .text = "(a long integer)"});
    std::uint64_t bits = !bytes.empty() && (bytes.back() & 0x80) != 0 ? ~std::uint64_t{0} : 0;
    for (auto byte = bytes.rbegin(); byte != bytes.rend(); ++byte)
      bits = bits << 8 | static_cast<std::uint8_t>(*byte);
    return push({Kind::integer, static_cast<std::int64_t>(bits)});
  }

  bool push_constant(Opcode opcode) {
    switch (opcode) {
      case Opcode::none: return push({});
      case Opcode::true_value: return push({Kind::boolean, 1});
      case Opcode::false_value: return push({Kind::boolean, 0});
      case Opcode::uint8: return push({Kind::integer, reader_.number<std::uint8_t>()});
      case Opcode::uint16: return push({Kind::integer, reader_.number<std::uint16_t>()});
      case Opcode::int32: return push({Kind::integer, reader_.number<std::int32_t>()});
      case Opcode::long8: return push_long(counted<std::uint8_t>());
      case Opcode::long32: return push_long(counted<std::uint32_t>());
      case Opcode::float64: {
        const auto number = std::bit_cast<double>(__builtin_bswap64(reader_.number<std::uint64_t>()));
        return push({.kind = Kind::number, .text = shortest_text(number)});
      }
      case Opcode::string8:
      case Opcode::old_string8: return push_string(counted<std::uint8_t>());
      case Opcode::string32:
      case Opcode::old_string32: return push_string(counted<std::uint32_t>());
      case Opcode::string64: return push_string(counted<std::uint64_t>());
      case Opcode::bytes8: return push_bytes(counted<std::uint8_t>());
      case Opcode::bytes32: return push_bytes(counted<std::uint32_t>());
      case Opcode::bytes64:
      case Opcode::byte_array: return push_bytes(counted<std::uint64_t>());
      default: return false;
    }
  }

  /// Adds `items` to the container of that `kind` on top of the stack.
  bool extend(Kind kind, const std::vector<const PickleValue*>& items) {
    PickleValue& container = *top();
    const bool fits = container.kind == kind || (kind == Kind::dict && container.kind == Kind::call);
    if (!fits || (kind == Kind::dict && items.size() % 2 != 0)) reject("items do not fit their container");
    container.items.insert(container.items.end(), items.begin(), items.end());
    return true;
  }

  bool build_container(Opcode opcode) {
    switch (opcode) {
      case Opcode::empty_tuple:
      case Opcode::empty_list:
      case Opcode::empty_set: return push({Kind::list});
      case Opcode::empty_dict: return push({Kind::dict});
      case Opcode::tuple1: return push({.kind = Kind::list, .items = pop(1)});
      case Opcode::tuple2: return push({.kind = Kind::list, .items = pop(2)});
      case Opcode::tuple3: return push({.kind = Kind::list, .items = pop(3)});
      case Opcode::tuple:
      case Opcode::frozen_set: return push({.kind = Kind::list, .items = pop_to_mark()});
      case Opcode::append: return extend(Kind::list, pop(1));
      case Opcode::appends:
      case Opcode::add_items: return extend(Kind::list, pop_to_mark());
      case Opcode::set_item: return extend(Kind::dict, pop(2));
      case Opcode::set_items: return extend(Kind::dict, pop_to_mark());
      default: return false;
    }
  }

  void recall(std::size_t key) {
    const auto found = memo_.find(key);
    if (found == memo_.end()) reject("nothing is remembered under ", key);
    stack_.push_back(found->second);
  }

  void remember(std::size_t key) { memo_[key] = top(); }

  bool manage_stack(Opcode opcode) {
    switch (opcode) {
      case Opcode::protocol: reader_.take(1); break;
      case Opcode::frame: reader_.take(sizeof(std::uint64_t)); break;
      case Opcode::mark: marks_.push_back(stack_.size()); break;
      case Opcode::pop:
      case Opcode::build: pop(); break;  // An object's attributes, such as a state dict's `_metadata`.
      case Opcode::pop_mark: pop_to_mark(); break;
      case Opcode::get8: recall(reader_.number<std::uint8_t>()); break;
      case Opcode::get32: recall(reader_.number<std::uint32_t>()); break;
      case Opcode::put8: remember(reader_.number<std::uint8_t>()); break;
      case Opcode::put32: remember(reader_.number<std::uint32_t>()); break;
      case Opcode::memoize: remember(memo_.size()); break;
      default: return false;
    }
    return true;
  }

  std::string_view line() {
    const std::string_view text = reader_.take(std::min(reader_.rest().find('\n'), reader_.rest().size()));
    reader_.take(1);
    return text;
  }

  bool push_global(std::string_view module, std::string_view name) {
    if (module.size() + name.size() > max_global_size) reject("a global's name is too long");
    const std::string whole =
        utf8::with_replacements(detail::text(module == "__builtin__" ? "builtins" : module, '.', name));
    check_global_(whole);
    return push({.kind = Kind::global, .text = whole});
  }

  bool note_code(Opcode opcode) {
    switch (opcode) {
      case Opcode::global: {
        const std::string_view module = line();
        return push_global(module, line());
      }
      case Opcode::stack_global: {
        const auto parts = pop(2);
        return push_global(parts[0]->text, parts[1]->text);
      }
      case Opcode::reduce:
      case Opcode::new_object: {
        const auto parts = pop(2);
        if (parts[0]->kind != Kind::global || parts[1]->kind != Kind::list) reject("a call is malformed");
        return push({.kind = Kind::call, .callee = parts[0], .arguments = parts[1]});
      }
      case Opcode::persistent_id: return push({.kind = Kind::stored, .arguments = pop()});
      default: return false;
    }
  }

  ByteReader& reader_;
  std::deque<PickleValue>& values_;
  const std::function<void(const std::string&)>& check_global_;
  std::vector<PickleValue*> stack_;
  std::vector<std::size_t> marks_;
  std::map<std::size_t, PickleValue*> memo_;
};

}  // namespace

Pickle::Pickle(ByteReader& reader, const std::function<void(const std::string&)>& check_global)
    : root_(Machine(reader, values_, check_global).run()) {}

}  // namespace frit::io
