// The roofline plot: operations a second against operations a byte, both on logarithmic scales.

#include <algorithm>
#include <cmath>

#include "frit/detail/message.hpp"
#include "frit/profile.hpp"
#include "runtime/number_text.hpp"

namespace frit {
namespace {

using detail::text;
using runtime::fixed;

constexpr double left = 70, right = 690, top = 40, bottom = 490, width = 1180, height = 545;
constexpr double legend_left = 720, line_height = 17, number_width = 18, number_height = 11;
constexpr std::size_t most_named = 12;

std::string escape(std::string_view words) {
  std::string result;
  for (const char letter : words) {
    result += letter == '<' ? "&lt;" : letter == '>' ? "&gt;" : letter == '&' ? "&amp;" : text(letter);
  }
  return result;
}

std::string attribute(std::string_view name, double value) {
  return text(' ', name, "=\"", fixed(value, 1), '"');
}

std::string label(double x, double y, std::string_view words, std::string_view style = "start") {
  return text("<text class=\"", style, '"', attribute("x", x), attribute("y", y), '>', escape(words),
              "</text>\n");
}

std::string line(double x1, double y1, double x2, double y2, std::string_view style) {
  return text("<line class=\"", style, '"', attribute("x1", x1), attribute("y1", y1), attribute("x2", x2),
              attribute("y2", y2), "/>\n");
}

/// Whole powers of ten, from the pixel `from` to the pixel `to`.
struct Scale {
  double from, to;
  int low, high;

  void cover(double value) {
    low = std::min(low, static_cast<int>(std::floor(std::log10(value))));
    high = std::max(high, static_cast<int>(std::ceil(std::log10(value))));
  }
  double least() const { return std::pow(10, low); }
  double most() const { return std::pow(10, high); }
  double operator()(double value) const {
    return from + (to - from) * (std::log10(value) - low) / (high - low);
  }
};

double giga(const DevicePeak& peak) { return peak.throughput.per_second() / 1e9; }
double intensity(const KernelProfile& kernel) { return kernel.flops / kernel.bytes; }
double gigaflops(const KernelProfile& kernel) { return kernel.flops / kernel.seconds / 1e9; }

class Plot {
 public:
  explicit Plot(const Profile& profile) {
    for (const KernelProfile& kernel : profile.kernels) {
      seconds_ += kernel.seconds;
      if (kernel.flops <= 0 || kernel.bytes <= 0 || kernel.seconds <= 0 || kernel.at_most) continue;
      kernels_.push_back(&kernel);
      x_.cover(intensity(kernel));
      y_.cover(gigaflops(kernel));
    }
    for (const DevicePeak& peak : profile.peaks) {
      if (peak.throughput.key.has_dtype()) {
        ceilings_.push_back(&peak);
        y_.cover(giga(peak));
        continue;
      }
      // Of the kinds of traffic at one working set, which are neighbours, the fastest is the roof.
      const DevicePeak* last = slopes_.empty() ? nullptr : slopes_.back();
      if (last == nullptr || last->device != peak.device ||
          last->throughput.key.bytes != peak.throughput.key.bytes) {
        slopes_.push_back(&peak);
      } else if (giga(peak) > giga(*last)) {
        slopes_.back() = &peak;
      }
    }
  }

  std::string draw() const {
    const double lines =
        static_cast<double>(std::min(kernels_.size(), most_named) + ceilings_.size() + slopes_.size());
    const double tall = std::max(height, top + (lines + 3) * line_height);
    return text("<svg xmlns=\"http://www.w3.org/2000/svg\"", attribute("width", width),
                attribute("height", tall), " viewBox=\"0 0 ", fixed(width, 0), ' ', fixed(tall, 0), "\">\n",
                R"(<style>
text { font: 12px sans-serif; fill: #222 } .middle { text-anchor: middle } .end { text-anchor: end }
.grid { stroke: #e4e4e4 } .ceiling { stroke: #b5452a; stroke-width: 2 } .slope { stroke: #777 }
circle { fill: #2b6cb0; fill-opacity: 0.45; stroke: #2b6cb0 }
</style>
<rect width="100%" height="100%" fill="white"/>
)",
                grid(), roofs(), points(), legend(), "</svg>\n");
  }

 private:
  static std::string power_text(int power) { return fixed(std::pow(10, power), std::max(0, -power)); }

  std::string grid() const {
    std::string result = label(left, top - 16, "GFLOP/s", "end") +
                         label((left + right) / 2, bottom + 40, "operations for each byte", "middle");
    for (int power = x_.low; power <= x_.high; ++power) {
      const double x = x_(std::pow(10, power));
      result += line(x, top, x, bottom, "grid") + label(x, bottom + 18, power_text(power), "middle");
    }
    for (int power = y_.low; power <= y_.high; ++power) {
      const double y = y_(std::pow(10, power));
      result += line(left, y, right, y, "grid") + label(left - 8, y + 4, power_text(power), "end");
    }
    return result;
  }

  // The highest of `peaks` that belongs to the device of `peak`.
  static double highest(const std::vector<const DevicePeak*>& peaks, const DevicePeak& peak) {
    double rate = 0;
    for (const DevicePeak* other : peaks) {
      if (other->device == peak.device) rate = std::max(rate, giga(*other));
    }
    return rate;
  }

  std::string roofs() const {
    std::string result;
    for (const DevicePeak* peak : slopes_) {
      const double rate = giga(*peak);
      const double first = std::max(x_.least(), y_.least() / rate);
      const double last = std::min(x_.most(), highest(ceilings_, *peak) / rate);
      if (first < last) result += line(x_(first), y_(first * rate), x_(last), y_(last * rate), "slope");
    }
    for (const DevicePeak* peak : ceilings_) {
      const double rate = giga(*peak);
      const double ridge = std::clamp(rate / highest(slopes_, *peak), x_.least(), x_.most());
      result += line(x_(ridge), y_(rate), right, y_(rate), "ceiling");
    }
    return result;
  }

  std::string caption(const KernelProfile& kernel) const {
    return text(fixed(100 * kernel.seconds / seconds_, 1), "% ", kernel.name, ' ', kernel.dtype, ' ',
                kernel.shapes);
  }

  // The area of a point grows with the kernel's share of the time.
  std::string points() const {
    std::string result;
    std::vector<std::pair<double, double>> labels;
    for (std::size_t i = 0; i < kernels_.size(); ++i) {
      const KernelProfile& kernel = *kernels_[i];
      const double x = x_(intensity(kernel));
      const double y = y_(gigaflops(kernel));
      const double radius = 2 + 14 * std::sqrt(kernel.seconds / seconds_);
      result += text("<circle", attribute("cx", x), attribute("cy", y), attribute("r", radius), "><title>",
                     escape(caption(kernel)), "</title></circle>\n");
      if (i >= most_named) continue;
      double start = x + radius + 2;
      const auto collides = [&](const std::pair<double, double>& other) {
        return std::abs(other.first - start) < number_width && std::abs(other.second - y) < number_height;
      };
      while (std::ranges::any_of(labels, collides)) start += 2;
      labels.emplace_back(start, y);
      result += label(start, y + 4, text(i + 1));
    }
    return result;
  }

  std::string legend() const {
    std::string result;
    double y = top;
    for (std::size_t i = 0; i < std::min(kernels_.size(), most_named); ++i, y += line_height) {
      result +=
          label(legend_left + 14, y, text(i + 1), "end") + label(legend_left + 22, y, caption(*kernels_[i]));
    }
    for (const auto* peaks : {&ceilings_, &slopes_}) {
      for (const DevicePeak* peak : *peaks) {
        y += line_height;
        result +=
            line(legend_left, y - 4, legend_left + 14, y - 4, peaks == &slopes_ ? "slope" : "ceiling") +
            label(legend_left + 22, y, text(peak->device, ' ', peak->throughput.key, ": ", peak->throughput));
      }
    }
    return result;
  }

  double seconds_ = 0;
  std::vector<const KernelProfile*> kernels_;
  std::vector<const DevicePeak*> ceilings_, slopes_;
  Scale x_{left, right, -1, 2};
  Scale y_{bottom, top, 0, 1};
};

}  // namespace

std::string Profile::roofline_svg() const { return Plot(*this).draw(); }

}  // namespace frit
