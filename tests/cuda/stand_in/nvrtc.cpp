// A stand-in for NVRTC. Its cubin is a library for the host, after 8 bytes that give that library's size.

#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <span>
#include <sstream>
#include <string>
#include <string_view>
#include <utility>

namespace {

namespace fs = std::filesystem;

enum Result : std::uint8_t { success = 0, invalid_program = 4, invalid_option = 5, compilation_failed = 6 };

// A misaligned access, signed overflow or a shift that is too wide stops the process.
constexpr std::string_view host_options =
    " -std=c++17 -O0 -w -shared -fPIC -pipe -nodefaultlibs -fvisibility=hidden -fno-gnu-unique "
    "-fno-exceptions"
    " -ffp-contract=off -fsanitize=alignment,signed-integer-overflow,shift-exponent,integer-divide-by-zero"
    " -fsanitize-undefined-trap-on-error -include '" STAND_IN_FOLDER "/device.cuh'";

struct Program {
  std::string source, log, cubin;
  std::string architecture;
};

std::string read_file(const fs::path& path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return text.str();
}

std::string host_source(std::string source) {
  constexpr std::string_view opening = "namespace ptx {";
  constexpr std::string_view closing = "}  // namespace ptx";
  for (std::size_t at = source.find(opening); at != std::string::npos; at = source.find(opening)) {
    source.erase(at, source.find(closing, at) + closing.size() - at);
  }
  const std::size_t bounds = source.find('(', source.find("__launch_bounds__")) + 1;
  const std::size_t start = source.find(") ", bounds) + 2;
  const std::string name = source.substr(start, source.find('(', start) - start);
  const std::string launcher = "stand_in::Launcher<" + name + ">::";
  return source +
         R"(extern "C" [[gnu::visibility("default")]] const stand_in::KernelEntry stand_in_kernel = {)" +
         launcher + "run, \"" + name + "\", " + std::to_string(std::stoi(source.substr(bounds, 8))) + ", " +
         launcher + "parameter_bytes, shared_memory};\n";
}

bool compile(Program& program) {
  std::string folder = fs::temp_directory_path() / "frit-stand-in-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) return false;
  std::ofstream(folder + "/kernel.cpp") << host_source(program.source);
  const std::string command = "cd '" + folder + "' && '" STAND_IN_COMPILER "'" + std::string(host_options) +
                              " -D__CUDA_ARCH__=" + program.architecture +
                              "0 kernel.cpp -o kernel.so -lm -lc -lgcc 2>log";
  const bool compiled = std::system(command.c_str()) == 0;  // NOLINT(cert-env33-c)
  program.log = read_file(folder + "/log");
  const std::string library = read_file(folder + "/kernel.so");
  const std::uint64_t size = library.size();
  program.cubin = std::string(reinterpret_cast<const char*>(&size), sizeof(size)) + library;
  fs::remove_all(folder);
  return compiled;
}

int give(const std::string& text, char* out) {
  std::ranges::copy(text, out);
  return success;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): NVRTC's names.
extern "C" {

// The minor version follows the model's text, so that the disk cache never gives a kernel of an older model.
int nvrtcVersion(int* major, int* minor) {
  std::size_t hash = std::hash<std::string_view>()(host_options);
  for (const auto& file : fs::directory_iterator(STAND_IN_FOLDER)) {
    if (file.path().extension() != ".cpp") hash += std::hash<std::string>()(read_file(file));
  }
  *major = 13;
  *minor = static_cast<int>(1000 + hash % 1'000'000'000);
  return success;
}

const char* nvrtcGetErrorString(int result) {
  return result == invalid_option ? "invalid option" : "compilation failed";
}

int nvrtcCreateProgram(Program** program, const char* source, const char* /*name*/, int /*header_count*/,
                       const char* const* /*headers*/, const char* const* /*header_names*/) {
  *program = new Program{source};
  return success;
}

int nvrtcDestroyProgram(Program** program) {
  if (*program == nullptr) return invalid_program;
  delete std::exchange(*program, nullptr);
  return success;
}

// The host never contracts a multiplication and an addition, so it models no other setting.
int nvrtcCompileProgram(Program* program, int count, const char* const* options) {
  constexpr std::string_view architecture = "--gpu-architecture=sm_";
  bool is_exact = false;
  for (const std::string_view option : std::span(options, count)) {
    if (option.starts_with(architecture))
      program->architecture = std::to_string(std::stoi(std::string(option.substr(architecture.size()))));
    is_exact |= option == "--fmad=false";
  }
  if (!is_exact || program->architecture.empty()) return invalid_option;
  return compile(*program) ? success : compilation_failed;
}

int nvrtcGetProgramLogSize(Program* program, std::size_t* size) {
  *size = program->log.size() + 1;
  return success;
}

int nvrtcGetProgramLog(Program* program, char* log) { return give(program->log + '\0', log); }

int nvrtcGetCUBINSize(Program* program, std::size_t* size) {
  *size = program->cubin.size();
  return success;
}

int nvrtcGetCUBIN(Program* program, char* cubin) { return give(program->cubin, cubin); }

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
