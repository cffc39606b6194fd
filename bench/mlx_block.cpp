// Times a transformer block through frit on `mlx`, and the same block written directly in MLX, on the same
// arrays. `./dev bench mlx` runs it.
//
//     frit_mlx_block BATCH LENGTH WIDTH HEADS SECONDS
//
// It prints a line for each way to run the block: the median seconds of a call, the largest difference from
// MLX's plain result as a share of the largest value, and a name.

#include <mlx/compile.h>
#include <mlx/fast.h>
#include <mlx/ops.h>
#include <mlx/transforms.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <functional>
#include <iostream>
#include <numbers>
#include <string>
#include <vector>

#include "frit/compile.hpp"
#include "frit/eval.hpp"
#include "frit/mlx.hpp"
#include "frit/nn.hpp"
#include "frit/ops.hpp"
#include "frit/random.hpp"
#include "frit/tree_map.hpp"

namespace {

namespace mx = mlx::core;
using Arrays = std::vector<mx::array>;
using Clock = std::chrono::steady_clock;
using frit::Tensor;
using frit::nn::TransformerBlock;

/// Where each layer's weight is among the arguments of `block_in_mlx`. Its bias follows it.
enum Layer : std::uint8_t { in_proj = 1, out_proj = 3, linear1 = 5, linear2 = 7, norm1 = 9, norm2 = 11 };

/// The block as `mlx.nn` composes it. The arguments are the input and then the parameters.
mx::array block_in_mlx(const Arrays& arguments, int heads) {
  const auto linear = [&](const mx::array& x, Layer layer) {
    return mx::addmm(arguments[layer + 1], x, mx::transpose(arguments[layer]));
  };
  const auto norm = [&](const mx::array& x, Layer layer) {
    return mx::fast::layer_norm(x, arguments[layer], arguments[layer + 1], 1e-5F);
  };
  const auto split_heads = [&](const mx::array& x) {
    return mx::swapaxes(mx::unflatten(x, -1, {heads, -1}), 1, 2);
  };
  const mx::array& x = arguments[0];
  const Arrays parts = mx::split(linear(norm(x, norm1), in_proj), 3, -1);
  const mx::array queries = split_heads(parts[0]);
  const mx::array attended = mx::fast::scaled_dot_product_attention(
      queries, split_heads(parts[1]), split_heads(parts[2]),
      1 / std::sqrt(static_cast<float>(queries.shape(-1))), x.shape(1) > 1 ? "causal" : "");
  const mx::array middle = x + linear(mx::flatten(mx::swapaxes(attended, 1, 2), 2), out_proj);
  const mx::array hidden = linear(norm(middle, norm2), linear1);
  return middle + linear(hidden * (1.0F + mx::erf(hidden / std::numbers::sqrt2_v<float>)) / 2.0F, linear2);
}

struct Way {
  std::string name;
  std::function<void()> run;
  mx::array result;
  std::vector<double> seconds;
};

Way through_frit(std::string name, const std::function<Tensor()>& record) {
  return {std::move(name), [=] { frit::eval(record()); }, frit::to_mlx(record())};
}

Way through_mlx(std::string name, const std::function<mx::array()>& record) {
  return {std::move(name), [=] { mx::eval(record()); }, record()};
}

/// The ways take turns call by call, so that a change in the machine's speed meets them all alike.
void time_in_turns(std::vector<Way>& ways, double seconds) {
  for (const Way& way : ways) way.run();
  const auto end = Clock::now() + std::chrono::duration<double>(seconds);
  for (std::size_t round = 0; round < 3 || Clock::now() < end; ++round) {
    for (std::size_t turn = 0; turn < ways.size(); ++turn) {
      Way& way = ways[(round + turn) % ways.size()];
      const auto start = Clock::now();
      way.run();
      way.seconds.push_back(std::chrono::duration<double>(Clock::now() - start).count());
    }
  }
}

/// On the CPU, MLX fuses by running `g++`, which must be as new as the one that built it.
void fuse_only_if_possible() {
  const std::function chain = [](const Arrays& x) { return Arrays{mx::abs(-x[0])}; };
  try {
    mx::eval(mx::compile(chain)({mx::array({1.0F, 2.0F})}));
  } catch (const std::runtime_error&) {
    std::cerr << "    MLX cannot build kernels with this g++, so its compile does not fuse\n";
    mx::set_compile_mode(mx::CompileMode::no_fuse);
  }
}

void report(int batch, int length, int width, int heads, double seconds) {
  frit::set_default_device(frit::Device("mlx"));
  fuse_only_if_possible();
  frit::random::seed(0);
  TransformerBlock block(width, heads, std::int64_t{4} * width,
                         {.dropout = 0, .activation = "gelu", .norm_first = true});
  // Biases start as zeros and the norms' weights as ones, which would hide a mistake in their use.
  block = frit::tree_map([](const Tensor& x) { return x + frit::random::normal(x.shape()) * 0.02; }, block);
  const Tensor x = frit::random::normal({batch, length, width});
  frit::eval(x, block);
  Arrays arguments;
  for (const Tensor& leaf : frit::tree_leaves(x, block)) arguments.push_back(frit::to_mlx(leaf));

  const auto in_frit = [](const TransformerBlock& layer, const Tensor& y) {
    return layer(y, {.causal = true});
  };
  const std::function in_mlx = [heads](const Arrays& all) { return Arrays{block_in_mlx(all, heads)}; };
  const auto compiled_in_frit = frit::compile(in_frit);
  const auto compiled_in_mlx = mx::compile(in_mlx);
  std::vector<Way> ways{through_frit("frit", [&] { return in_frit(block, x); }),
                        through_frit("frit compiled", [&] { return compiled_in_frit(block, x); }),
                        through_mlx("MLX", [&] { return in_mlx(arguments)[0]; }),
                        through_mlx("MLX compiled", [&] { return compiled_in_mlx(arguments)[0]; })};
  time_in_turns(ways, seconds);

  const mx::array expected = in_mlx(arguments)[0];
  for (Way& way : ways) {
    std::ranges::sort(way.seconds);
    mx::array difference = mx::max(mx::abs(way.result - expected)) / mx::max(mx::abs(expected));
    std::cout << way.seconds[way.seconds.size() / 2] << ' ' << difference.item<float>() << ' ' << way.name
              << '\n';
  }
}

}  // namespace

int main(int count, char** arguments) try {
  if (count != 6) throw std::invalid_argument("usage: frit_mlx_block BATCH LENGTH WIDTH HEADS SECONDS");
  const auto size = [&](int place) { return std::stoi(arguments[place]); };
  report(size(1), size(2), size(3), size(4), std::stod(arguments[5]));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
