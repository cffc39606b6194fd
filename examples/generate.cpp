// Continues a prompt with a pretrained model, and prints the text as it comes.
//
//     example_generate [MODEL [PROMPT]]

#include <frit/frit.hpp>
#include <iostream>

int main(int count, char** arguments) try {
  const std::string name = count > 1 ? arguments[1] : "distilbert/distilgpt2";
  const std::string prompt = count > 2 ? arguments[2] : "Once upon a time";

  const auto model = frit::models::LanguageModel::load(name);
  std::cout << prompt;
  const frit::models::Generation result = model.generate(
      prompt, {
                  .max_tokens = 40,
                  .temperature = 0.8,
                  .top_k = 40,
                  .seed = 1,
                  .on_token = [](frit::Token, std::string_view text) { std::cout << text << std::flush; },
              });
  std::cout << '\n';
  std::cerr << result.decode_tokens_per_s() << " tokens/s\n";
} catch (const frit::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
