#pragma once

#include <optional>
#include <string>

#include "frit/models/generation.hpp"
#include "frit/models/load_options.hpp"

/// What each command does, once its arguments are parsed.
namespace frit::cli {

struct GenerateArguments {
  std::string model;
  std::string prompt;
  std::optional<std::string> prompt_file;
  std::optional<std::string> dtype;
  std::optional<std::string> device;
  std::optional<int> threads;
  hub::Options hub;
  models::GenerateOptions options;
  bool ignore_end = false;
  bool json = false;
  bool quiet = false;
};

void generate(GenerateArguments arguments);

void list_devices(bool json);

}  // namespace frit::cli
