// A profile in the Trace Event Format: complete events ("X") with times in microseconds, and metadata ("M").

#include "frit/detail/message.hpp"
#include "frit/profile.hpp"
#include "runtime/number_text.hpp"

namespace frit {
namespace {

using detail::text;
using runtime::fixed;

constexpr int trace_version = 1;
// Each compilation that overlaps another gets a track of its own, in a process apart from the threads.
constexpr int threads_process = 1, compiler_process = 2;

std::string quote(std::string_view words) {
  std::string result = "\"";
  for (const char letter : words) {
    if (letter == '"' || letter == '\\') result += '\\';
    result += static_cast<unsigned char>(letter) < ' ' ? ' ' : letter;
  }
  return result + '"';
}

std::string member(std::string_view name, const std::string& value) { return text(quote(name), ':', value); }

std::string join(const std::vector<std::string>& items) {
  std::string result;
  for (const std::string& item : items) result += (result.empty() ? "" : ",") + item;
  return result;
}

std::string heading(std::string_view name, std::string_view category,
                    const std::vector<std::string>& arguments) {
  return join({member("name", quote(name)), member("cat", quote(category)),
               member("args", text('{', join(arguments), '}'))});
}

std::string slice(const std::string& heading, int process, std::size_t track, double start, double seconds) {
  return text(",\n{", heading, R"(,"ph":"X","pid":)", process, R"(,"tid":)", track + 1, R"(,"ts":)",
              fixed(start * 1e6, 3), R"(,"dur":)", fixed(seconds * 1e6, 3), '}');
}

std::string process_name(int process, std::string_view name) {
  return text(R"({"name":"process_name","ph":"M","pid":)", process, R"(,"args":{"name":)", quote(name), "}}");
}

std::string kernel_heading(const KernelProfile& kernel) {
  const auto each = [&](double total) { return fixed(total / static_cast<double>(kernel.calls), 0); };
  return heading(
      kernel.name, "kernel",
      {member("device", quote(kernel.device)), member("dtype", quote(kernel.dtype.name())),
       member("shapes", quote(kernel.shapes)), member("operations", quote(join(kernel.operations))),
       member("flops", each(kernel.flops)), member("bytes", each(kernel.bytes))});
}

std::string compilation_heading(const Compilation& compilation) {
  std::vector<std::string> kernels;
  for (const CompiledKernel& kernel : compilation.kernels) {
    kernels.push_back(quote(text(kernel.name, ": ", kernel.reason)));
  }
  return heading("compile", "compile",
                 {member("device", quote(compilation.device)), member("compiled", text(compilation.compiled)),
                  member("kernels", text('[', join(kernels), ']'))});
}

}  // namespace

std::string Profile::trace() const {
  std::string result =
      text(R"({"otherData":{"frit_trace_version":)", trace_version, R"(},"traceEvents":[)", '\n',
           process_name(threads_process, "frit"), ",\n", process_name(compiler_process, "compiler"));
  std::vector<std::string> headings = {heading("plan", "plan", {})};
  for (const KernelProfile& kernel : kernels) headings.push_back(kernel_heading(kernel));
  for (const ProfileEvent& event : events) {
    // A kernel ends a nanosecond early, or rounding could make it overlap the next.
    result += slice(headings.at(event.kernel + 1), threads_process, event.thread, event.start,
                    std::max(event.seconds - 1e-9, 0.0));
  }
  std::vector<double> track_ends;
  for (const Compilation& compilation : compilations) {
    std::size_t track = 0;
    while (track < track_ends.size() && track_ends[track] >= compilation.start) ++track;
    if (track == track_ends.size()) track_ends.emplace_back();
    track_ends[track] = compilation.start + compilation.seconds;
    result += slice(compilation_heading(compilation), compiler_process, track, compilation.start,
                    compilation.seconds);
  }
  return result + "\n]}\n";
}

}  // namespace frit
