// NumPy's layout at its default print options.

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <numeric>
#include <ostream>

#include "ops/support.hpp"

namespace frit {

using namespace ops;

namespace {

constexpr std::int64_t most_elements = 1000;
constexpr std::int64_t edge_items = 3;
constexpr std::size_t line_width = 75;
constexpr int most_decimals = 8;

std::string padded_left(const std::string& text, std::size_t width) {
  return std::string(width - std::min(width, text.size()), ' ') + text;
}

/// A finite number's text in pieces.
struct Digits {
  std::string whole, fraction, exponent;
};

Digits rounded_digits(double value, std::chars_format format, int decimals) {
  std::array<char, 400> buffer{};
  const std::string text(
      buffer.data(),
      std::to_chars(buffer.data(), buffer.data() + buffer.size(), value, format, decimals).ptr);
  const std::size_t exponent = std::min(text.find('e'), text.size());
  const std::size_t point = std::min(text.find('.'), exponent);
  return {text.substr(0, point), point < exponent ? text.substr(point + 1, exponent - point - 1) : "",
          text.substr(exponent)};
}

/// The fewest decimals, up to `limit`, that tell `value` from its neighbours in `dtype`.
Digits shortest_digits(double value, DType dtype, std::chars_format format, int limit) {
  for (int decimals = 0;; ++decimals) {
    Digits digits = rounded_digits(value, format, decimals);
    // libc++ 19 has no from_chars for floats. Without a point, the locale does not matter to strtod.
    const int exponent = digits.exponent.empty() ? 0 : std::stoi(digits.exponent.substr(1));
    const std::string text =
        detail::text(digits.whole, digits.fraction, 'e', exponent - std::ssize(digits.fraction));
    const double parsed = std::strtod(text.c_str(), nullptr);
    std::uint64_t element = 0;
    Scalar(parsed).store(&element, dtype);
    if (decimals == limit || Scalar::load(&element, dtype).to<double>() == value) {
      digits.fraction.erase(digits.fraction.find_last_not_of('0') + 1);
      return digits;
    }
  }
}

std::string special_text(double value, bool with_sign) {
  return (value < 0 ? "-" : with_sign ? "+" : "") + std::string(std::isnan(value) ? "nan" : "inf");
}

bool needs_exponents(const std::vector<double>& values, DType dtype) {
  double smallest = std::numeric_limits<double>::infinity();
  double largest = 0;
  for (const double value : values) {
    if (!std::isfinite(value) || value == 0) continue;
    smallest = std::min(smallest, std::abs(value));
    largest = std::max(largest, std::abs(value));
  }
  const double exact_digits = std::clamp(std::floor(-std::log10(finfo(dtype).eps)), 3.0, 8.0);
  return largest >= std::pow(10.0, exact_digits) || smallest < 1e-4 || largest / smallest > 1000;
}

/// Floats as texts of one width, with their points in line.
std::vector<std::string> float_texts(const std::vector<double>& values, DType dtype, bool with_sign) {
  const bool scientific = needs_exponents(values, dtype);
  std::vector<Digits> pieces(values.size());
  std::size_t whole = 0, fraction = 0, exponent = 0, special = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (!std::isfinite(values[i])) {
      special = std::max(special, special_text(values[i], with_sign).size());
      continue;
    }
    pieces[i] =
        shortest_digits(values[i], dtype,
                        scientific ? std::chars_format::scientific : std::chars_format::fixed, most_decimals);
    if (with_sign && !std::signbit(values[i])) pieces[i].whole.insert(0, "+");
    whole = std::max(whole, pieces[i].whole.size());
    fraction = std::max(fraction, pieces[i].fraction.size());
    exponent = std::max(exponent, pieces[i].exponent.size());
  }
  const std::size_t width = std::max(whole + 1 + fraction + exponent, special);
  std::vector<std::string> texts(values.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    Digits& digits = pieces[i];
    digits.fraction.resize(fraction, scientific ? '0' : ' ');
    if (!digits.exponent.empty()) digits.exponent.insert(2, exponent - digits.exponent.size(), '0');
    texts[i] = padded_left(std::isfinite(values[i]) ? digits.whole + "." + digits.fraction + digits.exponent
                                                    : special_text(values[i], with_sign),
                           width);
  }
  return texts;
}

std::vector<std::string> element_texts(const std::vector<Scalar>& elements, DType dtype, bool aligned) {
  std::vector<std::string> texts;
  if (!dtype.real().is_float()) {
    std::size_t width = dtype.is_bool() && aligned ? std::string_view("False").size() : 0;
    for (const Scalar& element : elements) {
      texts.push_back(!dtype.is_bool() ? to_string(element) : element.to<bool>() ? "True" : "False");
      width = std::max(width, texts.back().size());
    }
    for (std::string& text : texts) text = padded_left(text, width);
    return texts;
  }
  std::vector<double> reals, imaginaries;
  for (const Scalar& element : elements) {
    reals.push_back(element.to<double>());
    imaginaries.push_back(element.to<std::complex<double>>().imag());
  }
  texts = float_texts(reals, dtype.real(), false);
  if (!dtype.is_complex()) return texts;
  std::vector<std::string> parts = float_texts(imaginaries, dtype.real(), true);
  for (std::size_t i = 0; i < texts.size(); ++i)
    texts[i] += parts[i].insert(parts[i].find_last_not_of(' ') + 1, "j");
  return texts;
}

/// A float on its own, with all its digits.
std::string lone_float_text(double value, DType dtype) {
  if (!std::isfinite(value)) return special_text(value, false);
  const bool scientific = value != 0 && (std::abs(value) < 1e-4 || std::abs(value) >= 1e16);
  const Digits digits = shortest_digits(
      value, dtype, scientific ? std::chars_format::scientific : std::chars_format::fixed, 24);
  if (digits.fraction.empty()) return digits.whole + (scientific ? digits.exponent : ".0");
  return digits.whole + "." + digits.fraction + digits.exponent;
}

class Printer {
 public:
  /// The text follows `margin` characters on its first line, and `tail` characters follow it.
  Printer(const Tensor& x, std::string_view separator, std::size_t margin, std::size_t tail)
      : view_(read_on_host(x)), separator_(separator), margin_(margin), width_(line_width - tail) {}

  std::string text() {
    if (element_count(view_.shape) == 0) return "[]";
    std::vector<Scalar> elements;
    collect(0, 0, elements);
    texts_ = element_texts(elements, view_.dtype, !view_.shape.empty());
    return block(0);
  }

 private:
  static constexpr std::int64_t gap = -1;

  /// The positions that are shown along `axis`, with `gap` for those left out.
  std::vector<std::int64_t> shown(std::size_t axis) const {
    const std::int64_t size = view_.shape[axis];
    const bool shortened = element_count(view_.shape) > most_elements && size > 2 * edge_items;
    std::vector<std::int64_t> positions(shortened ? edge_items : size);
    std::iota(positions.begin(), positions.end(), 0);
    if (shortened) positions.push_back(gap);
    for (std::int64_t i = size - edge_items; shortened && i < size; ++i) positions.push_back(i);
    return positions;
  }

  void collect(std::size_t axis, std::int64_t offset, std::vector<Scalar>& elements) const {
    if (axis == view_.shape.size()) {
      elements.push_back(Scalar::load(
          static_cast<const char*>(view_.data) + offset * view_.dtype.size_in_bytes(), view_.dtype));
      return;
    }
    for (const std::int64_t i : shown(axis)) {
      if (i != gap) collect(axis + 1, offset + i * view_.strides[axis], elements);
    }
  }

  std::string block(std::size_t axis) {
    const std::size_t rank = view_.shape.size();
    if (axis == rank) return texts_[next_++];
    const std::string indent(margin_ + axis + 1, ' ');
    std::string text = "[";
    std::size_t column = indent.size();
    for (const std::int64_t i : shown(axis)) {
      const std::string item = i == gap ? "..." : block(axis + 1);
      if (i != 0) {
        text += separator_;
        column += separator_.size();
        // Room is kept for every closing bracket.
        if (axis + 1 < rank || column + item.size() + rank > width_) {
          text.erase(text.find_last_not_of(' ') + 1);
          text += std::string(std::max<std::size_t>(rank - axis - 1, 1), '\n') + indent;
          column = indent.size();
        }
      }
      text += item;
      column += item.size();
    }
    return text + "]";
  }

  HostView view_;
  std::string_view separator_;
  std::size_t margin_, width_;
  std::vector<std::string> texts_;
  std::size_t next_ = 0;
};

}  // namespace

std::string to_string(const Tensor& x) {
  if (!x.defined() || node_of(x)->traced) return repr(x);
  if (x.dtype().is_quantized()) return to_string(dequantize(x));
  if (x.ndim() == 0 && x.dtype().is_float()) return lone_float_text(x.item().to<double>(), x.dtype());
  return Printer(x, " ", 0, 0).text();
}

std::string repr(const Tensor& x) {
  if (!x.defined()) return "Tensor()";
  std::string text = "Tensor(";
  const bool traced = node_of(x)->traced;
  text +=
      traced ? "traced" : Printer(x.dtype().is_quantized() ? dequantize(x) : x, ", ", text.size(), 1).text();
  if (traced || x.size() > most_elements || (x.size() == 0 && x.ndim() > 1))
    text += detail::text(", shape=", x.shape());
  text += detail::text(", dtype=", x.dtype());
  if (x.device() != Device()) text += detail::text(", device=", x.device());
  return text + ")";
}

std::ostream& operator<<(std::ostream& stream, const Tensor& x) { return stream << to_string(x); }

}  // namespace frit
