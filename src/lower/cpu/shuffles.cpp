// Rows of an even length are split into their even and odd elements. Of an odd length, each element of a
// column lies in another lane, so blends collect the column and one permutation orders it.

#include "lower/cpu/shuffles.hpp"

#include <algorithm>

namespace frit::lower::cpu {
namespace {

using kernel::Value;
using Picks = std::vector<std::int64_t>;

Picks for_lanes(int lanes, const std::function<int(int)>& pick) {
  Picks picks(lanes);
  for (int lane = 0; lane < lanes; ++lane) picks[lane] = pick(lane);
  return picks;
}

// Each lane comes from the same lane of the vector that `sources` names.
Value blend(const std::vector<Value>& vectors, const Picks& sources) {
  const auto lanes = static_cast<int>(sources.size());
  Value result = vectors[sources[0]];
  for (int source = 0; source < std::ssize(vectors); ++source) {
    if (source == sources[0] || std::ranges::count(sources, source) == 0) continue;
    result =
        shuffle(result, vectors[source],
                for_lanes(lanes, [&](int lane) { return sources[lane] == source ? lanes + lane : lane; }));
  }
  return result;
}

// The row whose element in `column` lies in `lane` of its vector, for rows of an odd `length`.
int row_in_lane(int lane, int column, int length, int lanes) {
  int row = 0;
  while ((row * length + column) % lanes != lane) ++row;
  return row;
}

}  // namespace

// It swaps the off-diagonal blocks of ever smaller squares.
void transpose(std::vector<Value>& rows) {
  const auto size = static_cast<int>(rows.size());
  for (int block = size / 2; block >= 1; block /= 2) {
    const Picks low =
        for_lanes(size, [&](int lane) { return (lane & block) == 0 ? lane : size + lane - block; });
    const Picks high = for_lanes(size, [&](int lane) { return static_cast<int>(low[lane]) + block; });
    for (int row = 0; row < size; ++row) {
      if ((row & block) != 0) continue;
      const Value upper = rows[row];
      rows[row] = shuffle(upper, rows[row + block], low);
      rows[row + block] = shuffle(upper, rows[row + block], high);
    }
  }
}

std::vector<Value> deinterleave(const std::vector<Value>& packed) {
  const auto length = static_cast<int>(packed.size());
  const int lanes = packed[0].lanes();
  if (length == 1) return packed;
  std::vector<Value> columns(length);
  if (length % 2 == 0) {
    for (const int parity : {0, 1}) {
      const Picks picks = for_lanes(lanes, [&](int lane) { return 2 * lane + parity; });
      std::vector<Value> half;
      for (int i = 0; i < length; i += 2) half.push_back(shuffle(packed[i], packed[i + 1], picks));
      half = deinterleave(half);
      for (int column = parity; column < length; column += 2) columns[column] = half[column / 2];
    }
    return columns;
  }
  for (int column = 0; column < length; ++column) {
    const Value mixed = blend(packed, for_lanes(lanes, [&](int lane) {
                                return (row_in_lane(lane, column, length, lanes) * length + column) / lanes;
                              }));
    columns[column] =
        shuffle(mixed, mixed, for_lanes(lanes, [&](int row) { return (row * length + column) % lanes; }));
  }
  return columns;
}

std::vector<Value> interleave(const std::vector<Value>& columns) {
  const auto length = static_cast<int>(columns.size());
  const int lanes = columns[0].lanes();
  if (length == 1) return columns;
  std::vector<Value> packed(length);
  if (length % 2 == 0) {
    std::vector<Value> even;
    std::vector<Value> odd;
    for (int column = 0; column < length; ++column) (column % 2 == 0 ? even : odd).push_back(columns[column]);
    even = interleave(even);
    odd = interleave(odd);
    for (int i = 0; i < length; ++i) {
      packed[i] =
          shuffle(even[i / 2], odd[i / 2],
                  for_lanes(lanes, [&](int lane) { return lane % 2 * lanes + (i % 2 * lanes + lane) / 2; }));
    }
    return packed;
  }
  std::vector<Value> mixed(length);
  for (int column = 0; column < length; ++column) {
    mixed[column] =
        shuffle(columns[column], columns[column],
                for_lanes(lanes, [&](int lane) { return row_in_lane(lane, column, length, lanes); }));
  }
  for (int i = 0; i < length; ++i) {
    packed[i] = blend(mixed, for_lanes(lanes, [&](int lane) { return (i * lanes + lane) % length; }));
  }
  return packed;
}

}  // namespace frit::lower::cpu
