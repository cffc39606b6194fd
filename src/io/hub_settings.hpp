#pragma once

#include <string>

#include "frit/hub.hpp"

/// Each setting from the options, else the environment, else its default.
namespace frit::hub {

bool is_offline(const Options& options);
std::string cache_dir(const Options& options);
/// With no slash at its end.
std::string endpoint(const Options& options);
/// Empty if there is none.
std::string token(const Options& options);
/// Empty for the system's.
std::string certificates(const Options& options);
int timeout_seconds(const Options& options);

}  // namespace frit::hub
