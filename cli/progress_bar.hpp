#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "frit/hub.hpp"

namespace frit::cli {

/// Shows downloads on standard error: as a bar on a terminal, and elsewhere as a line every few seconds.
class ProgressBar {
 public:
  ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { end_line(); }

  void update(const hub::Progress& progress);

 private:
  using Clock = std::chrono::steady_clock;

  void draw(const hub::Progress& progress, Clock::time_point now);
  void end_line();

  bool on_terminal_;
  bool line_open_ = false;
  std::string file_;
  std::int64_t first_bytes_ = 0;
  Clock::time_point started_;
  Clock::time_point drawn_at_;
};

}  // namespace frit::cli
