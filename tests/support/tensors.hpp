#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "frit/frit.hpp"

namespace frit::test {

/// A suite that runs once on each device of this machine, which is the default device meanwhile.
class OnEachDevice : public testing::TestWithParam<std::string> {
 public:
  static std::vector<std::string> names() {
    std::vector<std::string> result;
    for (const Device device : devices()) result.push_back(device.name());
    return result;
  }

 protected:
  void SetUp() override { set_default_device(GetParam()); }
};

// NOLINTBEGIN(bugprone-macro-parentheses): the argument names a class.
#define FRIT_DEVICE_SUITE(Suite)              \
  class Suite : public test::OnEachDevice {}; \
  INSTANTIATE_TEST_SUITE_P(Devices, Suite, testing::ValuesIn(Suite::names()))
// NOLINTEND(bugprone-macro-parentheses)

/// The elements of a real tensor.
inline std::vector<double> values(const Tensor& x) {
  return astype(x.device().supports(float64) ? x : x.to("reference"), float64).to_vector<double>();
}

/// Matches `values` to within `tolerance`, and NaN to NaN.
inline auto are(const std::vector<double>& expected, double tolerance = 0) {
  return testing::Pointwise(testing::NanSensitiveDoubleNear(tolerance), expected);
}

/// Matches a function that throws an `Error` with `text` in its message.
inline auto fails(const std::string& text) { return testing::ThrowsMessage<Error>(testing::HasSubstr(text)); }

/// 0, 1, 2, ... as f32, laid out as `shape`.
inline Tensor counting(const Shape& shape) { return reshape(arange(element_count(shape), float32), shape); }

}  // namespace frit::test
