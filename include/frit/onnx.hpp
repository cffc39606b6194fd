#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "frit/tensor.hpp"
#include "frit/tree.hpp"

/// ONNX models, as frit's own operations.
namespace frit::onnx {

/// What a model declares of one of its inputs or outputs.
struct Port {
  std::string name;
  std::optional<DType> dtype = {};
  std::optional<Shape> shape = {};  ///< A dynamic axis has the size -1.
};

class Session;

/// An imported model. It is a tree of its weights, so transforms and optimizers take it. Any thread may call
/// it.
class Model {
 public:
  /// For frit's own use.
  Model(std::shared_ptr<Session> session, std::map<std::string, Parameter> weights);

  /// The outputs, in the model's order, on the device of its parameters. `inputs` are moved there.
  std::vector<Tensor> operator()(const std::map<std::string, Tensor>& inputs) const;

  /// What a call must be given, and what it gives.
  const std::vector<Port>& inputs() const;
  const std::vector<Port>& outputs() const;

  /// Its floating-point initializers by name, but for scalars, statistics and settings such as scales.
  std::map<std::string, Parameter> parameters;

 private:
  std::shared_ptr<Session> session_;
  std::uint64_t identity_;  // Tells `compile` one graph from another.

 public:
  FRIT_FIELDS(parameters, identity_)
};

/// The model in an ONNX file. One error lists all in it that frit does not support. External data is mapped,
/// and must lie in the file's folder.
Model load(const std::string& path, std::optional<Device> device = {});

/// The same from the bytes of such a file, which then cannot have external data.
Model parse(std::string_view content, std::optional<Device> device = {});

/// An operator of the default domain that frit runs.
struct SupportedOperator {
  std::string name;
  int since = 1;  ///< The earliest opset whose form of it is understood.
  std::vector<std::string> attributes = {};
  std::string limits = {};  ///< What of its specification is refused.
};

/// All of them, in order of name.
std::vector<SupportedOperator> supported_operators();

}  // namespace frit::onnx
