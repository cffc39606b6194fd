#include "progress_bar.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <utility>

namespace frit::cli {
namespace {

constexpr int bar_width = 20;
constexpr std::chrono::milliseconds terminal_interval(100);
constexpr std::chrono::milliseconds log_interval(2000);

int percent_of(const hub::Progress& progress) {
  if (progress.bytes_total == 0) return 0;
  return static_cast<int>(std::min<std::int64_t>(100 * progress.bytes_done / progress.bytes_total, 100));
}

std::string size_text(double bytes) {
  constexpr std::array units = {"B", "kB", "MB", "GB"};
  std::size_t unit = 0;
  for (; bytes >= 1000 && unit + 1 < units.size(); ++unit) bytes /= 1000;
  std::array<char, 32> text{};
  std::snprintf(text.data(), text.size(), "%.*f %s", unit > 0 && bytes < 100 ? 1 : 0, bytes, units[unit]);
  return text.data();
}

}  // namespace

ProgressBar::ProgressBar() : on_terminal_(::isatty(STDERR_FILENO) != 0) {}

void ProgressBar::update(const hub::Progress& progress) {
  const Clock::time_point now = Clock::now();
  if (progress.file != file_) {
    end_line();
    file_ = progress.file;
    first_bytes_ = progress.bytes_done;
    started_ = drawn_at_ = now;
  }
  const int percent = percent_of(progress);
  if (percent < 100 && now - drawn_at_ < (on_terminal_ ? terminal_interval : log_interval)) return;
  draw(progress, now);
  drawn_at_ = now;
  if (!on_terminal_ || percent == 100) end_line();
}

void ProgressBar::draw(const hub::Progress& progress, Clock::time_point now) {
  const int percent = percent_of(progress);
  std::string bar(percent * bar_width / 100, '#');
  bar.resize(bar_width, '-');
  std::string details = size_text(static_cast<double>(std::max(progress.bytes_total, progress.bytes_done)));
  if (const double seconds = std::chrono::duration<double>(now - started_).count(); seconds > 0.5) {
    const std::int64_t fetched = std::max<std::int64_t>(progress.bytes_done - first_bytes_, 0);
    details += ", " + size_text(static_cast<double>(fetched) / seconds) + "/s";
  }
  std::fprintf(stderr, "%s%-24s [%s] %3d%% of %s", on_terminal_ ? "\r\033[K" : "", file_.c_str(), bar.c_str(),
               percent, details.c_str());
  line_open_ = true;
}

void ProgressBar::end_line() {
  if (std::exchange(line_open_, false)) std::fputc('\n', stderr);
}

}  // namespace frit::cli
