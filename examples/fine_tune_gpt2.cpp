// Fine-tunes GPT-2 on a text file, taking its pieces in order, and prints each step's loss.
//
//     example_fine_tune_gpt2 TEXT [STEPS [LENGTH [MODEL [OUTPUT.safetensors]]]]

#include <frit/frit.hpp>
#include <fstream>
#include <iostream>
#include <sstream>

using frit::Slice;
using frit::Tensor;
using frit::models::Gpt2;

int main(int count, char** arguments) try {
  std::ostringstream text;
  if (count < 2 || !(text << std::ifstream(arguments[1]).rdbuf()))
    throw std::runtime_error("give a text file to learn from");
  const int steps = count > 2 ? std::stoi(arguments[2]) : 100;
  const std::int64_t length = count > 3 ? std::stoll(arguments[3]) : 128;
  const std::string name = count > 4 ? arguments[4] : "distilbert/distilgpt2";

  // Each piece has one token more than the model reads: the last one to predict.
  const Tensor tokens = frit::asarray(frit::models::LanguageModel::load(name).tokenizer().encode(text.str()));
  const std::int64_t pieces = tokens.size() / (length + 1);
  frit::data::Loader loader(frit::reshape(tokens[Slice{0, pieces * (length + 1)}], {pieces, length + 1}),
                            {.batch_size = 2, .drop_last = true});

  Gpt2 model = Gpt2::load(name);
  frit::optim::AdamW optimizer({.lr = 5e-5});
  const auto loss_and_gradients = frit::value_and_grad([](const Gpt2& m, const Tensor& batch) {
    const Tensor logits = m(batch[{Slice{}, Slice{.stop = -1}}]);
    return frit::nn::cross_entropy(frit::reshape(logits, {-1, m.vocabulary_size()}),
                                   frit::reshape(batch[{Slice{}, Slice{1}}], {-1}));
  });
  for (int step = 0; step < steps; ++step) {
    const auto [loss, gradients] = loss_and_gradients(model, loader.next());
    optimizer.step(model, gradients);
    std::cout << loss.item<float>() << '\n' << std::flush;
  }
  if (count > 5) frit::save(arguments[5], model);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
