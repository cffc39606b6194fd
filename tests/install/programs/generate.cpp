// generate MODEL PROMPT TOKENS

#include <frit/frit.hpp>
#include <iostream>

int main(int /*count*/, char** arguments) {
  const auto model = frit::models::LanguageModel::load(arguments[1]);
  std::cout << model.generate(arguments[2], {.max_tokens = std::stoi(arguments[3])}).text << '\n';
}
