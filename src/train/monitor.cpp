#include <unistd.h>

#include <chrono>
#include <cstdio>

#include "frit/ops.hpp"
#include "frit/train.hpp"

namespace frit::detail {

using train::Metrics;
using Clock = std::chrono::steady_clock;

struct Monitor::Totals {
  std::int64_t epochs, batches;
  bool shows_progress;
  distributed::Group group;
  std::optional<train::EventLog> log = {};
  data::Position position = {};
  std::vector<std::map<std::string, Tensor>> unread = {};
  Metrics sums = {};
  double count = 0;
  Clock::time_point epoch_start = Clock::now(), last_read = epoch_start;

  std::int64_t step() const { return position.epoch * batches + position.batch + 1; }

  static Metrics divided(Metrics metrics, double divisor) {
    for (auto& [name, number] : metrics) number /= divisor;
    return metrics;
  }

  Metrics averaged(Metrics metrics) const {
    if (group.size() == 1) return metrics;
    std::map<std::string, Tensor> numbers;
    for (const auto& [name, number] : metrics) numbers[name] = asarray(number, float64, Device("reference"));
    for (const auto& [name, mean] : group.all_mean(numbers)) metrics[name] = mean.item<double>();
    return metrics;
  }

  void read() {
    Metrics recent;
    for (const auto& metrics : unread) {
      for (const auto& [name, tensor] : metrics) recent[name] += tensor.item().to<double>();
    }
    for (const auto& [name, sum] : recent) sums[name] += sum;
    count += static_cast<double>(unread.size());
    if (log && !unread.empty()) log->write(step(), divided(recent, static_cast<double>(unread.size())));
    unread.clear();
    last_read = Clock::now();
  }

  // A file or a pipe gets only each epoch's last line.
  void show(const Metrics& metrics, bool is_last) const {
    const bool is_terminal = isatty(STDERR_FILENO) != 0;
    if (!shows_progress || !(is_terminal || is_last)) return;
    constexpr std::size_t width = 20;
    std::string bar(width * (position.batch + 1) / batches, '=');
    bar.resize(width, ' ');
    const std::string head = text(is_terminal ? "\r\x1b[K" : "", "epoch ", position.epoch + 1, '/', epochs,
                                  " [", bar, "] ", position.batch + 1, '/', batches);
    std::fprintf(stderr, "%s  %.1f s", head.c_str(),
                 std::chrono::duration<double>(Clock::now() - epoch_start).count());
    for (const auto& [name, number] : metrics) std::fprintf(stderr, "  %s %.4g", name.c_str(), number);
    if (is_last) std::fputc('\n', stderr);
  }
};

Monitor::Monitor(std::int64_t epochs, std::int64_t batches_per_epoch, bool shows_progress,
                 const std::string& log_folder, const distributed::Group& group)
    : totals_(std::make_shared<Totals>(
          Totals{epochs, batches_per_epoch, shows_progress && group.rank() == 0, group})) {
  if (batches_per_epoch < 1) fail(ErrorKind::value, "fit: an epoch needs a batch, got ", batches_per_epoch);
  if (!log_folder.empty() && group.rank() == 0) totals_->log.emplace(log_folder);
}

void Monitor::add(data::Position position, const std::map<std::string, Tensor>& metrics) {
  for (const auto& [name, tensor] : metrics) {
    if (tensor.size() != 1)
      fail(ErrorKind::value, "the metric ", name, " must be one number, got ", tensor.shape());
  }
  submit(metrics);
  totals_->position = position;
  totals_->unread.push_back(metrics);
  if (Clock::now() - totals_->last_read < std::chrono::milliseconds(250)) return;
  totals_->read();
  totals_->show(Totals::divided(totals_->sums, totals_->count), false);
}

Metrics Monitor::finish_epoch(const Metrics& extra) {
  totals_->read();
  Metrics metrics = Totals::divided(std::exchange(totals_->sums, {}), std::exchange(totals_->count, 0));
  const Metrics shared = totals_->averaged(extra);
  metrics.insert(shared.begin(), shared.end());
  if (totals_->log && !extra.empty()) totals_->log->write(totals_->step(), shared);
  totals_->show(metrics, true);
  totals_->epoch_start = Clock::now();
  return metrics;
}

}  // namespace frit::detail
