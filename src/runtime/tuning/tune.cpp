#include <algorithm>

#include <unistd.h>
#include "device/disk_cache.hpp"
#include "frit/detail/message.hpp"
#include "frit/settings.hpp"
#include "frit/tuning.hpp"
#include "runtime/profile/roofline.hpp"
#include "runtime/tuning/saved.hpp"
#include "runtime/tuning/trial.hpp"

namespace frit {
namespace {

using namespace runtime::tuning;

// Measuring the peaks takes about a second.
constexpr double least_budget_for_peaks = 5;

struct Job {
  Key key;
  Recording::Entry entry;
  double weight = 0;  // The seconds that the work spends on it.
  double least_seconds = 0;
};

std::vector<Job> record(const std::function<void()>& work) {
  Recording recording;
  work();
  std::vector<Job> jobs;
  for (auto& [key, entry] : recording.entries) jobs.push_back({key, std::move(entry)});
  return jobs;
}

Clock::time_point after(double seconds) {
  constexpr double longest = 1e9;  // The clock's count would overflow on an endless budget.
  return Clock::now() + std::chrono::duration_cast<Clock::duration>(
                            std::chrono::duration<double>(std::min(seconds, longest)));
}

double seconds_until(Clock::time_point time) {
  return std::chrono::duration<double>(time - Clock::now()).count();
}

// Times the defaults until `deadline`, and gives the work of the jobs that it reached.
std::vector<runtime::Work> weigh(std::vector<Job>& jobs, Clock::time_point deadline) {
  std::vector<runtime::Work> work;
  for (Job& job : jobs) {
    if (Clock::now() >= deadline) break;
    Trial trial(*job.entry.backend, job.entry.fusion);
    job.weight = job.entry.uses * trial.prepare({})();
    work.push_back(runtime::count_work(trial.fusion()));
    work.back().call.device = job.entry.backend->name();
  }
  return work;
}

void add_least_seconds(std::vector<Job>& jobs, const std::vector<runtime::Work>& work) {
  constexpr double winograd_saving = 4;  // Work counts a convolution's direct products.
  Profile profile;
  for (const runtime::Work& one : work) profile.kernels.push_back(one.call);
  runtime::add_rooflines(profile, work);
  for (std::size_t i = 0; i < work.size(); ++i) {
    const graph::Primitive primitive = jobs[i].entry.fusion.form.heavy.value().primitive;
    const bool convolves =
        primitive == graph::Primitive::convolution || primitive == graph::Primitive::filter_gradient;
    const KernelProfile& kernel = profile.kernels[i];
    jobs[i].least_seconds =
        std::max(kernel.arithmetic_seconds / (convolves ? winograd_saving : 1), kernel.memory_seconds);
  }
}

// Adds to what the file holds by now. A cache that is damaged or read-only is no error.
bool add_to_file(const std::string& path, const Table& results, bool is_cache) {
  Table table;
  try {
    if (access(path.c_str(), F_OK) == 0) table = read_table(path);
  } catch (const Error&) {
    if (!is_cache) throw;
  }
  for (const auto& [key, answers] : results) table[key] = answers;
  try {
    if (is_cache) device::make_folders(cache_dir());
    write_table(path, table);
  } catch (const Error&) {
    if (!is_cache) throw;
    return false;
  }
  return true;
}

}  // namespace

TuneReport tune(const std::function<void()>& work, const TuneOptions& options) {
  if (!(options.seconds > 0)) {
    detail::fail(ErrorKind::value, "tune: the budget must be above 0 seconds, got ", options.seconds);
  }
  const std::string path = options.file.value_or(default_file());
  const auto save = [&](const Table& results) {
    return !path.empty() && add_to_file(path, results, !options.file);
  };
  TuneReport report;
  if (save({})) report.file = path;  // A bad path shows now, and not when the budget is spent.

  std::vector<Job> jobs = record(work);
  const Clock::time_point deadline = after(options.seconds);
  const std::vector<runtime::Work> weighed = weigh(jobs, after(options.seconds / 4));
  if (options.seconds >= least_budget_for_peaks) add_least_seconds(jobs, weighed);
  double weight_left = 0;
  for (const Job& job : jobs) weight_left += job.weight;
  std::ranges::stable_sort(jobs, std::greater(), &Job::weight);

  auto jobs_left = static_cast<double>(jobs.size());
  for (const Job& job : jobs) {
    if (Clock::now() >= deadline) break;
    // Half of the time goes by weight and half evenly. What a search leaves passes to the later ones.
    const double share = (1 / jobs_left + (job.weight > 0 ? job.weight / weight_left : 1 / jobs_left)) / 2;
    const Clock::time_point end = after(std::min(share, 1.0) * seconds_until(deadline));
    Trial trial(*job.entry.backend, job.entry.fusion);
    TunedKernel result = search(trial, saved_answers(job.key), job.least_seconds, end);
    result.size_class = job.key.size_class;
    // A search that ran out of time has not shown that the saved choices are worse than the defaults.
    if (!result.choices.empty() || Clock::now() < end) {
      set_saved_answers(job.key, result.choices);
      save({{job.key, result.choices}});
    }
    if (options.on_result) options.on_result(result);
    report.kernels.push_back(std::move(result));
    weight_left -= job.weight;
    --jobs_left;
  }
  report.skipped = static_cast<int>(jobs_left);
  return report;
}

}  // namespace frit
