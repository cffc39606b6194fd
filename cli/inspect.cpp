#include <algorithm>
#include <iomanip>
#include <iostream>

#include "commands.hpp"
#include "frit/io.hpp"
#include "json_output.hpp"

namespace frit::cli {
namespace {

constexpr std::size_t max_value_size = 100;

/// `text` with nothing in it that a terminal would act on.
std::string on_one_line(std::string text) {
  std::ranges::replace_if(text, [](unsigned char byte) { return byte < ' ' || byte == 0x7F; }, ' ');
  return text;
}

std::string shortened(const std::string& text) {
  if (text.size() <= max_value_size) return text;
  std::size_t end = max_value_size;
  while (end != 0 && (text[end] & 0xC0) == 0x80) --end;  // Not inside a character.
  return text.substr(0, end) + "...";
}

}  // namespace

void inspect(const InspectArguments& arguments) {
  const FileInfo info = frit::inspect(arguments.file);
  if (arguments.json) return print_json(info);
  std::size_t name_width = 0, dtype_width = 0;
  std::uint64_t elements = 0, bytes = 0;
  for (const TensorInfo& tensor : info.tensors) {
    name_width = std::max(name_width, std::min(tensor.name.size(), max_value_size));
    dtype_width = std::max(dtype_width, std::min(tensor.dtype_name.size(), max_value_size));
    elements += static_cast<std::uint64_t>(element_count(tensor.shape));
    bytes += static_cast<std::uint64_t>(tensor.bytes);
  }
  std::cout << info.format << ": " << info.tensors.size()
            << (info.tensors.size() == 1 ? " tensor, " : " tensors, ") << elements << " elements, " << bytes
            << " bytes\n";
  for (const auto& [key, value] : info.metadata)
    std::cout << on_one_line(key + " = " + shortened(value)) << '\n';
  if (!info.tensors.empty()) std::cout << '\n' << std::left;
  for (const TensorInfo& tensor : info.tensors) {
    std::cout << std::setw(static_cast<int>(name_width)) << on_one_line(tensor.name) << "  "
              << std::setw(static_cast<int>(dtype_width)) << on_one_line(tensor.dtype_name) << "  "
              << to_string(tensor.shape) << '\n';
  }
}

}  // namespace frit::cli
