#include <algorithm>
#include <cstdio>

#include "commands.hpp"
#include "frit/models/language_model.hpp"
#include "inputs.hpp"

namespace frit::cli {
namespace {

void print_result(const TunedKernel& kernel) {
  std::printf("%s\n  %.4g ms -> %.4g ms; candidates: %d", kernel.size_class.c_str(),
              kernel.default_seconds * 1e3, kernel.tuned_seconds * 1e3, kernel.candidates);
  if (kernel.rejected > 0) std::printf(", rejected: %d", kernel.rejected);
  if (kernel.near_peak) std::printf("; near the peak");
  for (const auto& [name, value] : kernel.choices)
    std::printf("; %s = %s", name.c_str(), std::to_string(value).c_str());
  std::printf("\n");
  std::fflush(stdout);
}

TuneReport tune_model(const TuneArguments& arguments) {
  const auto model = load_model<models::LanguageModel>(arguments);

  // The first new token comes from the prompt's kernels, and the second from those that decode.
  constexpr std::int64_t new_tokens = 2;
  const auto generate = [&] {
    for (const std::int64_t length : arguments.prompt_tokens) {
      const std::vector<Token> prompt(
          std::clamp<std::int64_t>(model.context_length() - new_tokens, 1, length));
      model.generate(prompt, {.max_tokens = new_tokens, .end_tokens = std::vector<Token>()});
    }
  };
  return frit::tune(generate, arguments.options);
}

}  // namespace

void tune(TuneArguments arguments) {
  arguments.options.on_result = print_result;
  const Device device = set_up_device(arguments);
  const TuneReport report =
      arguments.has_model ? tune_model(arguments) : tune_common_sizes(device, arguments.options);

  if (report.kernels.empty() && report.skipped == 0) {
    std::fprintf(stderr, "frit: %s has nothing to tune\n", device.name().c_str());
    return;
  }
  if (report.skipped > 0) {
    std::fprintf(stderr, "frit: the budget did not reach %d size classes; raise --seconds\n", report.skipped);
  }
  if (report.file.empty())
    detail::fail(ErrorKind::io, "tune: there is no cache to save in; name a file with --output");
  std::fprintf(stderr, "saved in %s\n", report.file.c_str());
}

}  // namespace frit::cli
