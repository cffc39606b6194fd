#include "module.hpp"

NB_MODULE(_frit, module) {
  using namespace frit::python;
  // The dtypes and the classes live as long as the process, on purpose.
  nb::set_leak_warnings(false);
  register_errors();
  host_long_work();
  module.attr("__version__") = FRIT_VERSION;
  module.attr("_max_rank") = frit::max_rank;

  define(module, "_annotations(function, /)", "", annotations_of);

  bind_dtypes(module);
  bind_devices(module);
  bind_dlpack(module, bind_tensor(module));
  bind_creation(module);
  bind_elementwise(module);
  bind_manipulation(module);
  bind_indexing(module);
  bind_reductions(module);
  bind_sorting(module);
  bind_products(module);
  bind_quantization(module);
  bind_evaluation(module);
  bind_tuning(module);
  bind_performance(module);
  bind_tracing(module);
  bind_gradients(module);
  const nb::module_ nn = module.def_submodule("_nn");
  bind_nn(nn);
  bind_layers(nn);
  bind_losses(nn);
  bind_distributed(module.def_submodule("_distributed"));
  bind_training(module.def_submodule("_training"));
  bind_random(module.def_submodule("_random"));
#if FRIT_MODELS
  bind_models(module);
  bind_vision(module, module.def_submodule("_models"));
  bind_bert(module.def_submodule("_models"));
#endif
}
