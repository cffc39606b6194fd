#include "frit/nn/recurrent.hpp"

#include <vector>

#include "frit/nn/dropout.hpp"
#include "frit/nn/functions.hpp"
#include "frit/nn/init.hpp"
#include "frit/scan.hpp"
#include "nn/checks.hpp"

namespace frit::nn {
namespace {

/// What a cell carries from step to step. The first is its output.
using Carry = std::vector<Tensor>;

struct Cell {
  std::string_view name;
  std::int64_t gates;
  /// The next carry, from the projections of the input and of the last output.
  Carry (*step)(const Tensor& from_input, const Tensor& from_hidden, const Carry& carry);
};

Carry lstm_step(const Tensor& from_input, const Tensor& from_hidden, const Carry& carry) {
  enum Gate { input, forget, candidate, output, count };
  const std::vector<Tensor> gates = split(from_input + from_hidden, count, -1);
  const Tensor cell = sigmoid(gates[forget]) * carry[1] + sigmoid(gates[input]) * tanh(gates[candidate]);
  return {sigmoid(gates[output]) * tanh(cell), cell};
}

Carry gru_step(const Tensor& from_input, const Tensor& from_hidden, const Carry& carry) {
  enum Gate { reset, update, candidate, count };
  const std::vector<Tensor> input = split(from_input, count, -1), hidden = split(from_hidden, count, -1);
  const Tensor proposed = tanh(input[candidate] + sigmoid(input[reset] + hidden[reset]) * hidden[candidate]);
  return {proposed + sigmoid(input[update] + hidden[update]) * (carry[0] - proposed)};
}

constexpr Cell lstm_cell{"LSTM", 4, lstm_step}, gru_cell{"GRU", 3, gru_step};

int directions(const RecurrentOptions& options) { return options.bidirectional ? 2 : 1; }

std::string suffix(std::int64_t layer, int direction) {
  return detail::text("_l", layer, direction == 1 ? "_reverse" : "");
}

Recurrent make(const Cell& cell, std::int64_t input_size, std::int64_t hidden_size,
               const RecurrentOptions& options) {
  expect_positive(
      cell.name,
      {{"input_size", input_size}, {"hidden_size", hidden_size}, {"num_layers", options.num_layers}});
  expect_fraction(cell.name, "dropout", options.dropout);
  Recurrent network{.options = options};
  const std::int64_t rows = cell.gates * hidden_size;
  for (std::int64_t layer = 0; layer < options.num_layers; ++layer) {
    for (int direction = 0; direction < directions(options); ++direction) {
      const auto add = [&](const char* name, const Shape& shape) {
        network.parameters[name + suffix(layer, direction)] = init::fan_in_uniform(shape, hidden_size);
      };
      add("weight_ih", {rows, layer == 0 ? input_size : directions(options) * hidden_size});
      add("weight_hh", {rows, hidden_size});
      if (!options.bias) continue;
      add("bias_ih", {rows});
      add("bias_hh", {rows});
    }
  }
  return network;
}

Tensor parameter(const Cell& cell, const Recurrent& network, const std::string& name) {
  if (!network.options.bias && name.starts_with("bias")) return {};
  const auto found = network.parameters.find(name);
  if (found == network.parameters.end()) fail(ErrorKind::value, cell.name, ": it has no parameter ", name);
  return found->second;
}

/// One direction of one layer: the last carry, and the outputs. Half types keep their carry in f32.
std::pair<Carry, Tensor> sweep(const Cell& cell, const Recurrent& network, std::int64_t layer, int direction,
                               const Tensor& x, const Carry& initial) {
  const auto own = [&](const char* name) {
    return parameter(cell, network, name + suffix(layer, direction));
  };
  const Tensor weight = own("weight_hh"), bias = own("bias_hh");
  const DType dtype = x.dtype(), wide = dtype.accumulator();
  const auto body = [&](const Carry& carry, const Tensor& from_input) {
    const Tensor from_hidden = linear(astype(carry[0], dtype), weight, bias);
    const Carry next = cell.step(astype(from_input, wide), astype(from_hidden, wide), carry);
    return std::pair(next, astype(next[0], dtype));
  };
  // The input's share does not depend on the loop, so it is one large product before it.
  return scan(body, map_leaves(initial, [&](const Tensor& part) { return astype(part, wide); }),
              linear(x, own("weight_ih"), own("bias_ih")), {.reverse = direction == 1});
}

std::pair<Tensor, Carry> run(const Cell& cell, const Recurrent& network, const Tensor& x, Carry initial) {
  const RecurrentOptions& options = network.options;
  const Tensor first = parameter(cell, network, "weight_ih_l0");
  if (x.ndim() != 3 || x.shape(2) != first.shape(1)) {
    fail(ErrorKind::value, cell.name, ": expected [",
         options.batch_first ? "batch, length, " : "length, batch, ", first.shape(1), "], got ", x.shape());
  }
  Tensor sequence = astype(options.batch_first ? swapaxes(x, 0, 1) : x, result_type(x, first));
  const Shape shape{options.num_layers * directions(options), sequence.shape(1), first.shape(0) / cell.gates};
  for (Tensor& part : initial) {
    if (!part.defined()) part = zeros(shape, sequence.dtype(), x.device());
    if (part.shape() != shape)
      fail(ErrorKind::value, cell.name, ": expected an initial state of ", shape, ", got ", part.shape());
  }

  std::vector<std::vector<Tensor>> finals(initial.size());
  for (std::int64_t layer = 0; layer < options.num_layers; ++layer) {
    if (layer > 0 && network.mode == Mode::train) sequence = dropout(sequence, options.dropout);
    std::vector<Tensor> outputs;
    for (int direction = 0; direction < directions(options); ++direction) {
      const std::int64_t place = layer * directions(options) + direction;
      const auto [last, output] = sweep(cell, network, layer, direction, sequence,
                                        map_leaves(initial, [&](const Tensor& part) { return part[place]; }));
      for (std::size_t i = 0; i < last.size(); ++i) finals[i].push_back(astype(last[i], output.dtype()));
      outputs.push_back(output);
    }
    sequence = concat(outputs, -1);
  }
  Carry last;
  for (const std::vector<Tensor>& parts : finals) last.push_back(stack(parts));
  return {options.batch_first ? swapaxes(sequence, 0, 1) : sequence, last};
}

}  // namespace

LSTM::LSTM(std::int64_t input_size, std::int64_t hidden_size, const RecurrentOptions& settings)
    : Recurrent(make(lstm_cell, input_size, hidden_size, settings)) {}

std::pair<Tensor, LSTM::Memory> LSTM::operator()(const Tensor& x, const Memory& initial) const {
  const auto [output, last] = run(lstm_cell, *this, x, {initial.hidden, initial.cell});
  return {output, {last[0], last[1]}};
}

GRU::GRU(std::int64_t input_size, std::int64_t hidden_size, const RecurrentOptions& settings)
    : Recurrent(make(gru_cell, input_size, hidden_size, settings)) {}

std::pair<Tensor, Tensor> GRU::operator()(const Tensor& x, const Tensor& initial) const {
  const auto [output, last] = run(gru_cell, *this, x, {initial});
  return {output, last[0]};
}

}  // namespace frit::nn
