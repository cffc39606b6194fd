// The stand-in driver's modules, launches and graphs.

#include <dlfcn.h>
#include <unistd.h>

#include <climits>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <memory>
#include <vector>

#include "driver.hpp"
#include "threads.hpp"

namespace stand_in {
namespace {

constexpr int most_threads = 1024;
constexpr std::size_t most_parameter_bytes = 32764;

// A module has one function, and is its handle too. It is never deleted, so that a late use is caught.
struct Module {
  Gpu* gpu;
  void* library;
  const KernelEntry* kernel;
  int shared_bytes = 48 << 10;
};

/// `CUDA_KERNEL_NODE_PARAMS_v2`, as far as it is read.
struct Call {
  Module* function;
  unsigned grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes;
  void** arguments;
};

// A launch, with its own copy of the arguments.
struct Launch {
  Status take(const Gpu& gpu, const Call& call) {
    module = call.function;
    grid = {call.grid_x, call.block_x, call.shared_bytes};
    if (module->gpu != &gpu || module->library == nullptr)
      return refuse(invalid_handle, "a function is not loaded here");
    if (call.grid_y * call.grid_z * call.block_y * call.block_z != 1)
      return refuse(invalid_value, "only x is modelled");
    if (grid.blocks == 0 || grid.blocks > INT_MAX || grid.threads == 0 ||
        static_cast<int>(grid.threads) > std::min(most_threads, module->kernel->most_threads) ||
        static_cast<int>(grid.shared_bytes) > module->shared_bytes) {
      return refuse(invalid_value, "a launch's blocks, threads or shared memory are out of range");
    }
    words.clear();
    for (std::size_t i = 0; module->kernel->parameter_bytes[i] != 0; ++i) {
      std::memcpy(&words.emplace_back(), call.arguments[i], module->kernel->parameter_bytes[i]);
    }
    return words.size() * sizeof(words[0]) <= most_parameter_bytes
               ? success
               : refuse(invalid_value, "too many parameters");
  }

  Status operator()() {
    if (module->library == nullptr)
      return refuse(launch_failed, "a module was unloaded before its kernel ran");
    std::vector<void*> arguments;
    arguments.reserve(words.size());
    for (std::uint64_t& word : words) arguments.push_back(&word);
    const std::string rule = run_grid(*module->kernel, grid, arguments.data());
    return rule.empty() ? success : refuse(launch_failed, module->kernel->name + (": " + rule));
  }

  Module* module = nullptr;
  Grid grid{};
  std::vector<std::uint64_t> words;
};

struct Node {
  std::size_t place;
  bool follows_previous;
  Launch launch;
};

using Graph = std::deque<Node>;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the driver's names.
extern "C" {

Status cuModuleLoadData(Module** module, const char* image) {
  return in_context(__func__, [&](Gpu& gpu) {
    static int count = 0;
    std::int64_t size = 0;
    std::memcpy(&size, image, sizeof(size));
    const auto path = std::filesystem::temp_directory_path() /
                      ("frit-stand-in-" + std::to_string(getpid()) + '-' + std::to_string(count++) + ".so");
    std::ofstream(path, std::ios::binary).write(image + sizeof(size), size);
    void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    std::filesystem::remove(path);
    if (library == nullptr) return refuse(invalid_image, dlerror());
    *module = new Module{&gpu, library, static_cast<const KernelEntry*>(dlsym(library, "stand_in_kernel"))};
    return success;
  });
}

Status cuModuleUnload(Module* module) {
  return in_stream(__func__, module->gpu, [&](Gpu&) {
    dlclose(module->library);
    module->library = nullptr;
    return success;
  });
}

Status cuModuleGetFunction(Module** function, Module* module, const char* name) {
  *function = module;
  return std::strcmp(name, module->kernel->name) == 0 ? success : not_found;
}

Status cuFuncSetAttribute(Module* function, int attribute, int value) {
  if (attribute != 8 || value > shared_limit())
    return refuse(invalid_value, "a kernel cannot have that much shared memory");
  function->shared_bytes = value;
  return success;
}

Status cuLaunchKernel(Module* function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                      unsigned block_y, unsigned block_z, unsigned shared_bytes, Gpu* stream,
                      void** arguments, void** /*extra*/) {
  return in_stream(__func__, stream, [&](Gpu& gpu) {
    Launch launch;
    const Status status = launch.take(
        gpu, {function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, arguments});
    if (status == success) gpu.queue.emplace_back(launch);
    return status;
  });
}

Status cuGraphCreate(Graph** graph, unsigned /*flags*/) {
  *graph = new Graph;
  return success;
}

Status cuGraphDestroy(Graph* graph) {
  delete graph;
  return success;
}

Status cuGraphAddKernelNode_v2(Node** node, Graph* graph, Node* const* dependencies, std::size_t count,
                               const Call* call) {
  return in_context(__func__, [&](Gpu& gpu) {
    const bool follows_previous = count == 1 && dependencies[0] == &graph->back();
    *node = &graph->emplace_back(Node{graph->size(), follows_previous, {}});
    return (*node)->launch.take(gpu, *call);
  });
}

Status cuGraphInstantiateWithFlags(Graph** executable, Graph* graph, std::uint64_t /*flags*/) {
  return in_context(__func__, [&](Gpu&) {
    for (const Node& node : *graph) {
      if (node.place > 0 && !node.follows_previous) return refuse(invalid_value, "only chains are modelled");
    }
    *executable = new Graph(*graph);
    return success;
  });
}

Status cuGraphExecDestroy(Graph* executable) { return cuGraphDestroy(executable); }

Status cuGraphExecKernelNodeSetParams_v2(Graph* executable, Node* node, const Call* call) {
  return in_context(__func__, [&](Gpu& gpu) { return executable->at(node->place).launch.take(gpu, *call); });
}

Status cuGraphLaunch(Graph* executable, Gpu* stream) {
  return in_stream(__func__, stream, [&](Gpu& gpu) {
    for (const Node& node : *executable) gpu.queue.emplace_back(node.launch);
    return success;
  });
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)

}  // namespace stand_in
