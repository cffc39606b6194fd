#include <unistd.h>

#include <cstdio>
#include <iostream>
#include <utility>

#include "commands.hpp"
#include "frit/models/language_model.hpp"
#include "inputs.hpp"
#include "json_output.hpp"

namespace frit::cli {
namespace {

void print_speed(const models::Generation& result) {
  std::fprintf(stderr, "\nprompt: %zu tokens, %.1f tokens/s; generated: %zu tokens, %.1f tokens/s\n",
               result.prompt_tokens.size(), result.prefill_tokens_per_s(), result.tokens.size(),
               result.decode_tokens_per_s());
}

}  // namespace

void generate(GenerateArguments arguments) {
  if (arguments.prompt_file) arguments.prompts = {read_input(*arguments.prompt_file)};
  if (arguments.ignore_end) arguments.options.end_tokens.emplace();
  const models::LanguageModel model = load_model<models::LanguageModel>(arguments, !arguments.quiet);

  // A reader sees the prompt run on into the new text, but standard output holds the new text alone.
  bool echo_prompt = !arguments.quiet && ::isatty(STDOUT_FILENO) != 0 && ::isatty(STDERR_FILENO) != 0;
  const bool streams = !arguments.json && arguments.prompts.size() == 1;
  if (streams) {
    arguments.options.on_token = [&](Token, std::string_view text) {
      if (std::exchange(echo_prompt, false)) std::cerr << arguments.prompts[0];
      std::cout << text << std::flush;
    };
  }
  for (const models::Generation& result : model.generate_batch(arguments.prompts, arguments.options)) {
    if (arguments.json) {
      print_json(result);
    } else {
      std::cout << (streams ? "" : result.text) << '\n' << std::flush;
      if (!arguments.quiet) print_speed(result);
    }
    if (result.stop_reason == models::StopReason::context_full) {
      std::cerr << "frit: stopped after " << result.tokens.size() << " of "
                << arguments.options.max_tokens.value_or(0) << " tokens: the model's context of "
                << model.context_length() << " is full\n";
    }
  }
}

}  // namespace frit::cli
