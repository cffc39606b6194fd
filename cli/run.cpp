#include <iostream>

#include "commands.hpp"
#include "frit/eval.hpp"
#include "frit/io.hpp"
#include "frit/onnx.hpp"
#include "inputs.hpp"

namespace frit::cli {

void run_model(const RunArguments& arguments) {
  const Device device = set_up_device(arguments);
  const onnx::Model model = onnx::load(arguments.model, device);
  std::map<std::string, Tensor> inputs;
  for (const std::string& input : arguments.inputs) {
    const std::size_t sign = input.find('=');
    if (sign == input.npos) detail::fail(ErrorKind::value, "--input takes NAME=FILE, got '", input, "'");
    if (!inputs.emplace(input.substr(0, sign), load_tensor(input.substr(sign + 1), device)).second)
      detail::fail(ErrorKind::value, "the input '", input.substr(0, sign), "' is given twice");
  }
  const std::vector<Tensor> results = model(inputs);
  eval(results);
  std::map<std::string, Tensor> outputs;
  for (std::size_t place = 0; place < results.size(); ++place)
    outputs[model.outputs()[place].name] = results[place];
  save(arguments.output, outputs);
  for (const auto& [name, output] : outputs)
    std::cout << detail::text(name, ' ', output.dtype(), ' ', output.shape(), '\n');
}

}  // namespace frit::cli
