#pragma once

#include <optional>
#include <string>
#include <vector>

#include "frit/tuning.hpp"

namespace frit::cli {

struct TuneArguments {
  std::optional<std::string> model;
  std::vector<std::int64_t> prompt_tokens = {16, 128, 512};
  std::optional<std::string> dtype;
  std::optional<std::string> device;
  std::optional<int> threads;
  TuneOptions options;
};

void tune(TuneArguments arguments);

}  // namespace frit::cli
