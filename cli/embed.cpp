#include <array>
#include <charconv>
#include <cmath>
#include <iostream>

#include "commands.hpp"
#include "inputs.hpp"

namespace frit::cli {
namespace {

/// An empty line is a text too, so that line n of the output belongs to line n of the input.
std::vector<std::string> lines_of(std::string_view content) {
  std::vector<std::string> lines;
  while (!content.empty()) {
    const std::string_view line = content.substr(0, content.find('\n'));
    content.remove_prefix(std::min(line.size() + 1, content.size()));
    lines.emplace_back(line);
  }
  return lines;
}

/// Each number has the fewest digits that read back as the same value.
template <class Float>
void print(const Tensor& embeddings, bool json) {
  const HostBuffer host = embeddings.to_host();
  std::span<const Float> rest = host.as<Float>();
  if (json) std::cout << "{\"embeddings\":[";
  for (std::int64_t row = 0; row < embeddings.shape(0); ++row) {
    std::string line;
    for (const Float number : rest.first(embeddings.shape(1))) {
      if (!line.empty()) line += json ? ',' : ' ';
      std::array<char, 32> digits{};
      std::to_chars(digits.data(), &digits.back(), number);
      line += json && !std::isfinite(number) ? "null" : digits.data();
    }
    rest = rest.subspan(embeddings.shape(1));
    std::cout << (!json ? "" : row == 0 ? "[" : ",[") << line << (json ? ']' : '\n');
  }
  if (json) std::cout << "]}\n";
}

}  // namespace

void embed(const EmbedArguments& arguments) {
  const std::vector<std::string> texts =
      arguments.file ? lines_of(read_input(*arguments.file)) : arguments.texts;
  const auto encoder = load_model<models::SentenceEncoder>(arguments);
  const Tensor embeddings = encoder.embed(texts, arguments.options);
  (embeddings.dtype() == float64 ? print<double> : print<float>)(embeddings, arguments.json);
}

}  // namespace frit::cli
