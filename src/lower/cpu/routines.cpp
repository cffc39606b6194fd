#include "lower/cpu/routines.hpp"

#include <array>
#include <mutex>
#include <unordered_map>

#include "frit/detail/message.hpp"
#include "graph/node.hpp"

namespace frit::lower::cpu {

Tile register_tile(DType wide, const Target& target) {
  // Six rows of accumulators, a row of b and an element of a fill the registers.
  constexpr int rows = 6;
  return {rows, target.vector_bytes / wide.size_in_bytes(), (target.vector_registers - 2) / (rows + 1)};
}

Contiguous contiguous_axis(std::int64_t depth_stride, std::int64_t column_stride) {
  return column_stride == 1  ? Contiguous::columns
         : depth_stride == 1 ? Contiguous::depth
                             : Contiguous::neither;
}

Routine define_routine(const std::string& name, const Target& target,
                       const std::function<void(Builder&)>& emit) {
  static auto* const known = new std::unordered_map<std::string, Routine>;
  const std::string key = detail::text(name, ' ', target.vector_bytes, ' ', target.vector_registers, ' ',
                                       target.features.f16_conversion, target.features.byte_dot);
  std::unique_lock lock(graph::graph_mutex());
  if (const auto found = known->find(key); found != known->end()) return found->second;
  lock.unlock();
  Builder builder(name, true);
  emit(builder);
  const auto routine = std::make_shared<const kernel::Kernel>(builder.finish());
  lock.lock();
  return known->emplace(key, routine).first->second;
}

Value load_wide(Value source, const Operand& index, int lanes, Value count, DType dtype, DType wide,
                const Target& target) {
  const Value value = decode(load(source, index, lanes, count), dtype, target.features);
  return value.dtype() == wide ? value : convert(value, wide);
}

}  // namespace frit::lower::cpu
