#pragma once

#include <vector>

#include "lower/fusion.hpp"

namespace frit::lower {

/// How a fusion's body divides into passes over its reduced axes. A pass computes the reductions that need
/// only those of earlier passes. One more pass, if any store needs it, writes the values that vary along
/// those axes.
struct Passes {
  explicit Passes(const Form& form);

  int count() const { return static_cast<int>(reductions.size()); }

  std::vector<std::vector<int>> reductions;  ///< The terms of each pass.
  std::vector<int> row_stores;               ///< Stores that are made once for each row.
  std::vector<int> point_stores;
  std::vector<bool> varies;  ///< For each term, whether it changes along the reduced axes.
};

/// For each pass, the terms that it computes and that a later pass would do better to read back than to
/// repeat.
std::vector<std::vector<int>> terms_worth_keeping(const Form& form, const Passes& passes);

/// The type that long runs of `op` over `dtype` are totalled in: f64 for a sum of f32, else `dtype`'s
/// register.
DType total_type(ScalarOp op, DType dtype);

}  // namespace frit::lower
