#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "frit/hub.hpp"

namespace frit::cli {

struct ConvertArguments {
  std::string input;
  std::string output;
  std::optional<std::string> dtype;
  std::optional<std::int64_t> max_shard_bytes;
  hub::Options hub;
  bool quiet = false;
};

void convert(const ConvertArguments& arguments);

}  // namespace frit::cli
