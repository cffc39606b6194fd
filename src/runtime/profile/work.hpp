#pragma once

#include "frit/profile.hpp"
#include "lower/fusion.hpp"

namespace frit::runtime {

/// What one call of a fusion has to do, however it is lowered.
struct Work {
  KernelProfile call;       ///< With no device and no times.
  bool is_product = false;  ///< Whether matrix hardware could do its arithmetic.
  std::string key;          ///< Equal for calls that a profile adds up.
};

Work count_work(const lower::Fusion& fusion);

}  // namespace frit::runtime
