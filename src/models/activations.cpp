#include "models/activations.hpp"

#include <array>

#include "frit/detail/message.hpp"
#include "frit/nn/functions.hpp"

namespace frit::models {
namespace {

Tensor exact_gelu(const Tensor& x) { return nn::gelu(x); }
Tensor tanh_gelu(const Tensor& x) { return nn::gelu(x, "tanh"); }

struct NamedActivation {
  std::string_view name;
  Activation function;
};

constexpr auto activations = std::to_array<NamedActivation>({
    {"gelu", exact_gelu},
    {"gelu_new", tanh_gelu},
    {"gelu_fast", tanh_gelu},
    {"gelu_pytorch_tanh", tanh_gelu},
    {"relu", nn::relu},
    {"silu", nn::silu},
    {"swish", nn::silu},
});

}  // namespace

Activation find_activation(std::string_view name) {
  for (const NamedActivation& activation : activations) {
    if (activation.name == name) return activation.function;
  }
  std::string names;
  for (const NamedActivation& activation : activations) names += detail::text(' ', activation.name);
  detail::fail(ErrorKind::value, "the activation '", name, "' is not one that frit supports:", names);
}

}  // namespace frit::models
