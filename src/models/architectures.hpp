#pragma once

#include "frit/models/gpt2.hpp"
#include "models/checkpoint.hpp"

/// One reader for each architecture. It checks the configuration before it asks for the weights.
namespace frit::models {

Gpt2 read_gpt2(const Checkpoint& checkpoint);

}  // namespace frit::models
