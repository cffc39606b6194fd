#include <algorithm>

#include "frit/detail/message.hpp"
#include "frit/profile.hpp"
#include "runtime/number_text.hpp"

namespace frit {
namespace {

using detail::text;
using runtime::duration_text;
using runtime::fixed;

using Row = std::vector<std::string>;

// The first `numbers` columns are set flush right.
std::string align(const std::vector<Row>& rows, std::size_t numbers) {
  std::vector<std::size_t> widths(rows[0].size());
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string result;
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - row[i].size(), ' ');
      result += (i < numbers ? padding + row[i] : row[i] + padding) + "  ";
    }
    result.replace(result.find_last_not_of(' ') + 1, std::string::npos, "\n");
  }
  return result;
}

std::string counted(std::int64_t count, std::string_view noun) {
  return text(count, ' ', noun, count == 1 ? "" : "s");
}

std::string percent(double share) { return fixed(100 * share, 1) + '%'; }

// Each operation once, with how often it occurs.
std::string operations_text(const KernelProfile& kernel) {
  const std::vector<std::string>& all = kernel.operations;
  std::string result;
  for (auto operation = all.begin(); operation != all.end(); ++operation) {
    if (std::find(all.begin(), operation, *operation) != operation) continue;
    const auto count = std::count(operation, all.end(), *operation);
    result += text(result.empty() ? "" : " ", *operation, count > 1 ? text('*', count) : "");
  }
  return result.empty() ? kernel.name : result;
}

Row kernel_row(const KernelProfile& kernel, double all_seconds) {
  const std::string bound = kernel.at_most ? "<" : "";
  const auto rate = [&](double count) {
    return count > 0 ? bound + fixed(count / kernel.seconds / 1e9, 1) : "-";
  };
  const bool has_roof = kernel.roofline_share() > 0;
  const char* limit = kernel.arithmetic_seconds > kernel.memory_seconds ? "arithmetic" : "memory";
  return {percent(kernel.seconds / all_seconds),
          duration_text(kernel.seconds),
          std::to_string(kernel.calls),
          duration_text(kernel.seconds / static_cast<double>(kernel.calls)),
          rate(kernel.flops),
          rate(kernel.bytes),
          has_roof ? bound + percent(kernel.roofline_share()) : "-",
          has_roof ? limit : "-",
          kernel.device,
          to_string(kernel.dtype),
          kernel.shapes,
          operations_text(kernel)};
}

std::string kernel_table(const Profile& profile, std::size_t most) {
  double seconds = 0;
  double rest = 0;
  std::int64_t calls = 0;
  for (const KernelProfile& kernel : profile.kernels) {
    seconds += kernel.seconds;
    calls += kernel.calls;
  }
  std::string result = text(duration_text(profile.seconds), " in all: ", duration_text(seconds), " in ",
                            counted(calls, "call"), " of ", counted(std::ssize(profile.kernels), "kernel"),
                            ", ", duration_text(profile.planning_seconds), " planning and compiling\n");
  if (profile.kernels.empty()) return result;
  std::vector<Row> rows = {{"share", "time", "calls", "each", "GFLOP/s", "GB/s", "roofline", "bound",
                            "device", "dtype", "shapes", "operations"}};
  for (const KernelProfile& kernel : profile.kernels) {
    if (rows.size() <= most) {
      rows.push_back(kernel_row(kernel, seconds));
    } else {
      rest += kernel.seconds;
    }
  }
  result += '\n' + align(rows, 7);
  if (profile.kernels.size() <= most) return result;
  return text(result, "and ", profile.kernels.size() - most, " more, with ", percent(rest / seconds), '\n');
}

std::string compile_table(const Profile& profile, std::size_t most) {
  if (profile.compilations.empty()) return "";
  double seconds = 0;
  std::int64_t compiled = 0;
  std::vector<Row> rows;
  for (const Compilation& compilation : profile.compilations) {
    seconds += compilation.seconds;
    compiled += compilation.compiled;
    for (const CompiledKernel& kernel : compilation.kernels) {
      rows.push_back({duration_text(compilation.start), kernel.name, kernel.reason});
    }
  }
  const std::size_t count = rows.size();
  std::ranges::stable_partition(rows, [](const Row& row) { return row.back() != CompiledKernel::first_use; });
  rows.resize(std::min(count, most));
  rows.insert(rows.begin(), {"at", "kernel", "reason"});
  return text('\n', duration_text(seconds), " loading ", counted(static_cast<std::int64_t>(count), "kernel"),
              "; ", compiled, " kernels and routines were not in the disk cache\n\n", align(rows, 1),
              count > most ? text("and ", count - most, " more\n") : "");
}

}  // namespace

std::string Profile::table(int rows) const {
  if (rows < 0) detail::fail(ErrorKind::value, "Profile.table: rows must be at least 0, not ", rows);
  return kernel_table(*this, rows) + compile_table(*this, rows);
}

}  // namespace frit
