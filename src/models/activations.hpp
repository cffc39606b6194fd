#pragma once

#include <string>
#include <string_view>

namespace frit::models {

/// What `nn::activate` calls the activation that a `config.json` calls `name`. Throws, listing the names, if
/// there is none.
std::string activation_name(std::string_view name);

}  // namespace frit::models
