// Trains a small convolutional network on Fashion-MNIST (Xiao, Rasul and Vollgraf, 2017), which Debian's
// dataset-fashion-mnist installs.
//
//     example_fashion_mnist [EPOCHS [FOLDER]]
//     mpirun -n 2 --bind-to none example_fashion_mnist

#include <zlib.h>

#include <frit/frit.hpp>
#include <iostream>

using frit::Tensor;
namespace nn = frit::nn;

struct Examples {
  Tensor images, labels;
  FRIT_FIELDS(images, labels)
};

struct Convnet {
  nn::Conv2d first{1, 32, 3, {.padding = 1}}, second{32, 64, 3, {.padding = 1}};
  nn::Linear hidden{std::int64_t{64} * 7 * 7, 128}, out{128, 10};
  nn::Dropout dropout{0.25};
  FRIT_FIELDS(first, second, hidden, out, dropout)

  Tensor operator()(const Tensor& images) const {
    Tensor x = frit::astype(images, frit::float32) / 255;
    x = nn::max_pool2d(nn::relu(first(x)), 2);
    x = nn::max_pool2d(nn::relu(second(x)), 2);
    return out(dropout(nn::relu(hidden(frit::reshape(x, {x.shape(0), -1})))));
  }
};

// The bytes of a gzipped IDX file that follow its header.
Tensor read_bytes(const std::string& path, std::ptrdiff_t header) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rb"), gzclose);
  std::vector<std::uint8_t> bytes, piece(1 << 20);
  for (int count = 0; file && (count = gzread(file.get(), piece.data(), piece.size())) > 0;) {
    bytes.insert(bytes.end(), piece.begin(), piece.begin() + count);
  }
  if (std::ssize(bytes) <= header)
    throw std::runtime_error("cannot read " + path + "; install dataset-fashion-mnist");
  return frit::asarray(std::span(bytes).subspan(header));
}

Examples read_examples(const std::string& stem) {
  return {frit::reshape(read_bytes(stem + "-images-idx3-ubyte.gz", 16), {-1, 1, 28, 28}),
          read_bytes(stem + "-labels-idx1-ubyte.gz", 8)};
}

double accuracy(Convnet model, const Examples& examples) {
  nn::set_mode(model, nn::Mode::eval);
  Tensor right = frit::zeros({}, frit::int64);
  for (const Examples& batch : frit::data::Loader(examples, {.batch_size = 250})) {
    right = right + frit::sum(frit::argmax(model(batch.images), 1) == batch.labels);
    frit::eval(right);
  }
  return (right / examples.labels.size()).item<float>();
}

int main(int count, char** arguments) try {
  const std::int64_t epochs = count > 1 ? std::stoll(arguments[1]) : 3;
  const std::string folder = count > 2 ? arguments[2] : "/usr/share/datasets/fashion-mnist";
  const Examples test = read_examples(folder + "/t10k");
  frit::data::Loader loader(read_examples(folder + "/train"), {.batch_size = 64, .shuffle = true});

  frit::random::seed(0);
  Convnet model;
  frit::optim::AdamW optimizer;
  const auto group = frit::distributed::data_parallel(model, optimizer, loader);
  const auto loss = [](const Convnet& m, const Examples& batch) {
    return nn::cross_entropy(m(batch.images), batch.labels);
  };
  frit::train::fit(
      model, optimizer, loader, loss,
      {.epochs = epochs,
       .schedule = frit::optim::cosine_decay(2e-3, epochs * loader.size()),
       .evaluate = [&] { return frit::train::Metrics{{"test_accuracy", accuracy(model, test)}}; }});
  if (group.rank() == 0) std::cout << "test accuracy " << accuracy(model, test) << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
