#include <unistd.h>

#include <atomic>
#include <csignal>
#include <iostream>

#include "commands.hpp"
#include "frit/detail/interrupts.hpp"
#include "frit/models/conversation.hpp"
#include "inputs.hpp"
#include "json_output.hpp"

namespace frit::cli {
namespace {

constexpr std::string_view fresh_prompt = "\n> ";

std::atomic<bool> is_replying, is_interrupted, has_first_token;

/// While a line is being typed, the terminal has dropped it.
void on_interrupt(int /*signal*/) {
  is_interrupted = true;
  if (is_replying) return;
  [[maybe_unused]] const auto written = ::write(STDERR_FILENO, fresh_prompt.data(), fresh_prompt.size());
}

void catch_interrupts() {
  struct sigaction action = {};
  action.sa_handler = on_interrupt;
  action.sa_flags = SA_RESTART;
  ::sigaction(SIGINT, &action, nullptr);
  // A reply stops at its next token, but a long line takes a while to give the first.
  static constexpr detail::WorkHost host{
      [](void (*work)(const void*), const void* context) { work(context); },
      []() noexcept { return !has_first_token && is_interrupted.exchange(false); },
      [] { throw Error(ErrorKind::value, "the line was dropped before the reply began"); }};
  detail::set_work_host(&host);
}

void answer(models::Conversation& conversation, const std::string& line, const ChatArguments& arguments) {
  std::stop_source stop;
  models::GenerateOptions options = arguments.options;
  options.stop = stop.get_token();
  options.on_token = [&](Token, std::string_view text) {
    if (!arguments.json) std::cout << text << std::flush;
    has_first_token = true;
    if (is_interrupted) stop.request_stop();
  };
  const models::Generation result = conversation.reply(line, options);

  if (arguments.json) {
    print_json(result);
  } else {
    std::cout << '\n';
  }
  if (!std::cout.flush()) throw std::runtime_error("cannot write to standard output");
  if (result.stop_reason == models::StopReason::context_full) {
    std::cerr << "frit: the reply was cut short: the model's context is full\n";
  } else if (result.stop_reason == models::StopReason::max_tokens && !arguments.quiet) {
    std::cerr << "frit: the reply was cut short at " << result.tokens.size() << " tokens; -n allows more\n";
  }
}

}  // namespace

void chat(const ChatArguments& arguments) {
  models::Conversation conversation(load_model<models::LanguageModel>(arguments, !arguments.quiet),
                                    {.system = arguments.system, .variables = arguments.variables});
  const bool is_interactive = ::isatty(STDIN_FILENO) != 0;
  if (is_interactive) catch_interrupts();
  if (is_interactive && !arguments.quiet) std::cerr << "Ctrl-C stops a reply, and Ctrl-D ends the chat.\n";
  for (std::string line;;) {
    is_replying = false;
    if (is_interactive) std::cerr << fresh_prompt;
    if (!std::getline(std::cin, line)) break;
    if (line.ends_with('\r')) line.pop_back();
    if (line.empty()) continue;
    is_replying = true;
    is_interrupted = has_first_token = false;
    try {
      answer(conversation, line, arguments);
    } catch (const Error& error) {
      if (!is_interactive) throw;
      std::cerr << "frit: " << error.what() << '\n';  // The history is whole, and a shorter line may fit.
    }
  }
  if (is_interactive) std::cerr << '\n';
}

}  // namespace frit::cli
