#include "models/activations.hpp"

#include <array>

#include "models/tables.hpp"

namespace frit::models {
namespace {

struct Activation {
  std::string_view name, own_name;
};

constexpr auto activations = std::to_array<Activation>({
    {"gelu", "gelu"},
    {"gelu_new", "gelu_tanh"},
    {"gelu_fast", "gelu_tanh"},
    {"gelu_pytorch_tanh", "gelu_tanh"},
    {"relu", "relu"},
    {"silu", "silu"},
    {"swish", "silu"},
});

}  // namespace

std::string activation_name(std::string_view name) {
  return std::string(find_named(activations, name, "the activation").own_name);
}

}  // namespace frit::models
