#include "backends/opencl/code.hpp"

#include "backends/opencl/compiler.hpp"
#include "backends/opencl/memory.hpp"
#include "shader/opencl.hpp"

namespace frit::opencl {
namespace {

using kernel::ParameterKind;

Owned<cl_kernel> build_kernel(const Context& context, const kernel::Kernel& kernel) {
  const Owned<cl_program> program =
      build_program(context, shader::print(shader::opencl_dialect(), {&kernel, 1}));
  return create("load a kernel", driver().create_kernel, program.get(),
                shader::function_name(kernel.name).c_str());
}

}  // namespace

Words words_of(const device::Launch& launch, const device::Bindings& bindings) {
  Words words;
  for (const auto& [kind, value] : launch.arguments) {
    switch (kind) {
      case ParameterKind::buffer: words.push_back(bindings.buffers[value].byte_offset); break;
      case ParameterKind::scalar: words.push_back(bindings.scalars[value]); break;
      case ParameterKind::size: words.push_back(value); break;
    }
  }
  return words;
}

Code::Code(const Context& context, const kernel::Kernel& kernel)
    : context_(context),
      kernel_(build_kernel(context, kernel)),
      workgroup_size_(kernel.workgroup_size),
      argument_buffer_bytes_(shader::opencl_words_are_in_a_buffer(kernel)
                                 ? kernel.parameters.size() * sizeof(std::uint64_t)
                                 : 0) {}

void Code::enqueue(const device::Launch& launch, const device::Bindings& bindings, cl_mem argument_buffer,
                   cl_event* event) const {
  if (launch.tasks == 0) return;
  const std::lock_guard lock(mutex_);
  cl_uint position = 0;
  const auto pass = [&](const void* value, std::size_t bytes) {
    check(driver().set_argument(kernel_.get(), position++, bytes, value), "pass a kernel its arguments");
  };
  const auto pass_buffer = [&](cl_mem buffer) { pass(static_cast<const void*>(&buffer), sizeof(cl_mem)); };
  for (const auto& [kind, value] : launch.arguments) {
    if (kind == ParameterKind::buffer) pass_buffer(handle_of(*bindings.buffers[value].buffer));
  }
  if (argument_buffer != nullptr) {
    pass_buffer(argument_buffer);
  } else if (const Words words = words_of(launch, bindings); !words.empty()) {
    pass(words.data(), words.size() * sizeof(std::uint64_t));
  }
  const std::size_t threads = static_cast<std::size_t>(launch.tasks) * workgroup_size_;
  check(driver().launch(context_.queue(), kernel_.get(), 1, nullptr, &threads, &workgroup_size_, 0, nullptr,
                        event),
        "launch a kernel");
}

}  // namespace frit::opencl
