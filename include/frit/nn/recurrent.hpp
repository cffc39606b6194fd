#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <tuple>

#include "frit/nn/mode.hpp"
#include "frit/tree.hpp"

/// Recurrent layers, with PyTorch's equations and order of gates. Each runs on `scan`, so its trace does not
/// grow with the length of the sequence.
namespace frit::nn {

/// The options of `LSTM` and `GRU`.
struct RecurrentOptions {
  std::int64_t num_layers = 1;
  bool bias = true;
  bool batch_first = false;  ///< Whether sequences are [batch, length, ...] and not [length, batch, ...].
  double dropout = 0;        ///< Between layers, in `Mode::train`.
  bool bidirectional = false;
  FRIT_FIELDS(num_layers, bias, batch_first, dropout, bidirectional)
};

/// What `LSTM` and `GRU` hold.
struct Recurrent {
  /// `weight_ih_l0`, `weight_hh_l0`, `bias_ih_l0` and `bias_hh_l0`; the same for each further layer, and with
  /// `_reverse` for the other direction.
  std::map<std::string, Parameter> parameters;
  RecurrentOptions options;
  Mode mode = Mode::train;

  // `FRIT_FIELDS`, but with no name for the map, so that its keys are the paths that PyTorch has.
  static constexpr std::string_view frit_field_names() { return ", options, mode"; }
  auto frit_fields() { return std::tie(parameters, options, mode); }
  auto frit_fields() const { return std::tie(parameters, options, mode); }
};

/// Long short-term memory.
struct LSTM : Recurrent {
  /// Each is [layers * directions, batch, hidden_size]. An empty handle stands for zeros.
  struct Memory {
    Tensor hidden, cell;
    FRIT_FIELDS(hidden, cell)
  };

  LSTM() = default;
  LSTM(std::int64_t input_size, std::int64_t hidden_size, const RecurrentOptions& settings = {});

  /// The last layer's output at each position, with the directions side by side, and the final memory.
  std::pair<Tensor, Memory> operator()(const Tensor& x, const Memory& initial = {}) const;
};

/// Gated recurrent units.
struct GRU : Recurrent {
  GRU() = default;
  GRU(std::int64_t input_size, std::int64_t hidden_size, const RecurrentOptions& settings = {});

  /// The same as `LSTM`'s, with the hidden state for the memory.
  std::pair<Tensor, Tensor> operator()(const Tensor& x, const Tensor& initial = {}) const;
};

}  // namespace frit::nn
