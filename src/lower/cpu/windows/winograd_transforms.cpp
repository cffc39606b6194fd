// The transforms of Winograd's method. A line of a filter is a polynomial, which is evaluated at 0, at pairs
// of opposite points, and at infinity. The other transforms follow from Lagrange's interpolation there.

#include "frit/detail/message.hpp"
#include "lower/cpu/windows/winograd.hpp"

namespace frit::lower::cpu {
namespace {

using Line = std::vector<Value>;

// The pairs for a side of 4. These lose fewer bits than 1 and 2 do. A side of 2 has the one pair at 1.
constexpr double near = 0.625, far = 1.5;
constexpr double near_squared = near * near, far_squared = far * far;

Line transform_patch(const Line& x, int side) {
  if (side == 2) return {x[0] - x[2], x[2] + x[1], x[2] - x[1], x[3] - x[1]};
  const auto end = [&](int first) {
    return fma(x[first], near_squared * far_squared,
               fma(x[first + 2], -(near_squared + far_squared), x[first + 4]));
  };
  Line result = {end(0)};
  for (const auto& [point, other] : {std::pair{near, far_squared}, std::pair{far, near_squared}}) {
    const Value even = fma(x[2], -other, x[4]), odd = fma(x[1], -other, x[3]);
    result.insert(result.end(), {fma(odd, point, even), fma(-odd, point, even)});
  }
  result.push_back(end(1));
  return result;
}

Line transform_filter(const Line& x, int side) {
  if (side == 2) {
    const Value even = (x[0] + x[2]) * 0.5;
    return {x[0], fma(x[1], 0.5, even), fma(-x[1], 0.5, even), x[2]};
  }
  Line result = {x[0] * (1 / (near_squared * far_squared))};
  for (const auto& [point, other] : {std::pair{near, far_squared}, std::pair{far, near_squared}}) {
    const double scale = 1 / (2 * point * point * (point * point - other));
    const Value even = fma(x[2], point * point * scale, x[0] * scale);
    result.insert(result.end(), {fma(x[1], point * scale, even), fma(-x[1], point * scale, even)});
  }
  result.push_back(x[2]);
  return result;
}

Line transform_reversed_filter(const Line& x, int side) { return transform_filter({x[2], x[1], x[0]}, side); }

Line transform_sum(const Line& x, int side) {
  const Value even = x[1] + x[2], odd = x[1] - x[2];
  if (side == 2) return {x[0] + even, odd + x[3]};
  const Value far_even = x[3] + x[4], far_odd = x[3] - x[4];
  return {x[0] + even + far_even, fma(odd, near, far_odd * far),
          fma(even, near_squared, far_even * far_squared),
          fma(odd, near * near_squared, fma(far_odd, far * far_squared, x[5]))};
}

struct Method {
  const char* name;
  Line (*along_line)(const Line&, int);
  bool to_points;
  int length = 0;  // Of a line, if it is not that of a patch.
};

// In the order of `Transform`.
constexpr std::array<Method, 4> methods = {{{"patches", transform_patch, true},
                                            {"filters", transform_filter, true, 3},
                                            {"reversed_filters", transform_reversed_filter, true, 3},
                                            {"sums", transform_sum, false}}};

}  // namespace

Routine transform_squares(Transform transform, int side, const Target& target) {
  const Method& method = methods[static_cast<std::size_t>(transform)];
  return define_routine(detail::text("transform_", method.name, '_', side), target, [&](Builder& builder) {
    const Value count = builder.size(0), squares = builder.buffer(0, float32);
    const Value square_stride = builder.size(1), row_stride = builder.size(2);
    const Value points = builder.buffer(1, float32);
    const Value points_stride = builder.size(3), point_stride = builder.size(4);
    const Tile tile = register_tile(float32, target);
    const int length = method.length > 0 ? method.length : side + 2;
    builder.loop(count, [&](Value square) {
      builder.loop(0, tile.width(), tile.lanes, [&](Value lane) {
        const auto address = [&](bool of_point, int row, int column) {
          if (of_point) {
            return advance(
                advance(advance(points, square * points_stride + lane), row * (side + 2) * point_stride),
                column * point_stride);
          }
          return advance(advance(advance(squares, square * square_stride + lane), row * row_stride),
                         column * tile.width());
        };
        std::vector<Line> columns;
        for (int column = 0; column < length; ++column) {
          Line line;
          for (int row = 0; row < length; ++row)
            line.push_back(load(address(!method.to_points, row, column), 0, tile.lanes));
          columns.push_back(method.along_line(line, side));
        }
        const auto results = static_cast<int>(columns[0].size());
        for (int row = 0; row < results; ++row) {
          Line line;
          for (const Line& column : columns) line.push_back(column[row]);
          line = method.along_line(line, side);
          for (int column = 0; column < results; ++column)
            store(address(method.to_points, row, column), 0, line[column]);
        }
      });
    });
  });
}

}  // namespace frit::lower::cpu
