#include "backends/cuda/code.hpp"

#include "shader/cuda.hpp"

namespace frit::cuda {

Code::Code(const Context& context, const kernel::Kernel& kernel, const std::string& cubin)
    : module_(nullptr, {&context}),
      call_{.block_x = static_cast<unsigned>(kernel.workgroup_size),
            .shared_bytes = static_cast<unsigned>(kernel::SharedLayout(kernel).bytes)} {
  const Current current(context);
  Module module = nullptr;
  check(driver().load_module(&module, cubin.data()), "load a kernel");
  module_.reset(module);
  check(driver().get_function(&call_.function, module, shader::function_name(kernel.name).c_str()),
        "load a kernel");
  check(driver().set_function_attribute(call_.function, dynamic_shared_limit,
                                        static_cast<int>(call_.shared_bytes)),
        "give a kernel its shared memory");
}

KernelCall Code::call(std::int64_t tasks) const {
  KernelCall result = call_;
  result.grid_x = static_cast<unsigned>(tasks);
  return result;
}

void Code::Unload::operator()(Module module) const {
  const Current current(*context);
  driver().wait_for_stream(context->stream);  // The kernel may not have run yet.
  driver().unload_module(module);
}

}  // namespace frit::cuda
