// Matrix products and attention, summed in a type wider than their elements.

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "backends/reference/primitives.hpp"

namespace frit::reference {
namespace {

template <class Sum>
Sum element(const Array& x, std::int64_t i) {
  if constexpr (std::is_integral_v<Sum>) {
    return x.word(i);
  } else {
    return x.number(i);
  }
}

template <class Sum>
void multiply_matrices(const Array& a, const Array& b, Array& result) {
  const std::int64_t rows = a.shape[a.shape.size() - 2];
  const std::int64_t inner = a.shape.back();
  const std::int64_t columns = b.shape.back();
  // All rows of a batch advance together, so that each element of `b` is converted once.
  std::vector<Sum> sums(rows * columns);
  std::vector<Sum> line(columns);
  for (std::int64_t batch = 0; batch * rows * columns < result.size(); ++batch) {
    std::fill(sums.begin(), sums.end(), Sum{0});
    for (std::int64_t k = 0; k < inner; ++k) {
      for (std::int64_t j = 0; j < columns; ++j) line[j] = element<Sum>(b, (batch * inner + k) * columns + j);
      for (std::int64_t i = 0; i < rows; ++i) {
        const Sum factor = element<Sum>(a, (batch * rows + i) * inner + k);
        for (std::int64_t j = 0; j < columns; ++j) sums[i * columns + j] += factor * line[j];
      }
    }
    for (std::int64_t i = 0; i < rows * columns; ++i) result.set(batch * rows * columns + i, sums[i]);
  }
}

class Attention {
 public:
  Attention(const Operation& operation, Inputs inputs)
      : q_(inputs[0]),
        k_(inputs[1]),
        v_(inputs[2]),
        scale_(inputs[3].number(0)),
        causal_(operation.attributes[0] != 0),
        mask_(operation.attributes[1] != 0 ? &inputs[4] : nullptr),
        keys_(k_.shape[2]),
        length_(operation.attributes[2] != 0 ? inputs.back().index(0) : keys_) {}

  /// Computes one query's result. `row` counts through batches, heads and queries.
  void attend(std::int64_t row, Array& result) const {
    const std::int64_t queries = q_.shape[2];
    const std::int64_t first_key = row / queries / (q_.shape[1] / k_.shape[1]) * keys_;
    const std::int64_t visible = causal_ ? row % queries + length_ - queries + 1 : length_;
    std::vector<long double> scores;
    long double largest = masked;
    for (std::int64_t key = 0; key < visible; ++key) {
      scores.push_back(score(row, first_key, key));
      if (scores.back() > largest || std::isnan(scores.back())) largest = scores.back();
    }
    const std::int64_t width = v_.shape[3];
    std::vector<long double> sums(width);
    long double total = 0;
    for (std::int64_t key = 0; key < visible; ++key) {
      if (scores[key] == masked) continue;
      const long double weight = std::exp(scores[key] - largest);
      total += weight;
      for (std::int64_t i = 0; i < width; ++i) sums[i] += weight * v_.number((first_key + key) * width + i);
    }
    for (std::int64_t i = 0; i < width; ++i)
      result.set(row * width + i, largest == masked ? 0 : sums[i] / total);
  }

 private:
  static constexpr long double masked = -std::numeric_limits<long double>::infinity();

  long double score(std::int64_t row, std::int64_t first_key, std::int64_t key) const {
    const bool is_bool_mask = mask_ != nullptr && mask_->dtype.is_bool();
    if (is_bool_mask && mask_->word(row * keys_ + key) == 0) return masked;
    const std::int64_t width = q_.shape[3];
    long double sum = 0;
    for (std::int64_t i = 0; i < width; ++i) {
      sum += static_cast<long double>(q_.number(row * width + i)) * k_.number((first_key + key) * width + i);
    }
    return sum * scale_ + (mask_ == nullptr || is_bool_mask ? 0 : mask_->number(row * keys_ + key));
  }

  const Array &q_, &k_, &v_;
  double scale_;
  bool causal_;
  const Array* mask_;
  std::int64_t keys_, length_;
};

}  // namespace

Array matmul(const Operation& operation, const Array& a, const Array& b) {
  Array result(operation.dtype, operation.shape);
  if (operation.dtype.is_int()) {
    multiply_matrices<std::uint64_t>(a, b, result);
  } else if (operation.dtype == float64) {
    multiply_matrices<long double>(a, b, result);
  } else {
    multiply_matrices<double>(a, b, result);
  }
  return result;
}

Array attention(const Operation& operation, Inputs inputs) {
  Array result(operation.dtype, operation.shape);
  const Attention attention(operation, inputs);
  for (std::int64_t row = 0; row * result.shape[3] < result.size(); ++row) attention.attend(row, result);
  return result;
}

}  // namespace frit::reference
