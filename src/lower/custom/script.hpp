#pragma once

#include <memory>
#include <string>
#include <vector>

#include "graph/program.hpp"

/// Users' kernels.
namespace frit::lower::custom {

/// An argument of the kernel, or an array that it declares.
struct Memory {
  enum class Space : std::uint8_t { argument, shared, local };

  Space space;
  DType dtype;
  /// Of an argument only the rank is known, and the sizes are 0.
  Shape shape;
};

/// One thing that a thread does. Its operands are earlier actions.
struct Action {
  enum class Kind : std::uint8_t {
    constant,  // The stored bits in `immediate`.
    apply,     // The `ScalarOp` in `immediate`.
    splat,
    make_vector,
    extract,  // Lane `immediate`.
    variable,
    read,
    write,
    memory,  // Number `immediate`. The arguments are the first.
    extent,  // (memory), along axis `immediate`.
    load,    // (memory, an index for each axis), or (memory, a row-major position) if `immediate` is 1.
    store,   // (load, value): to where the load reads.
    atomic,  // Likewise, by the `Atomic` in `immediate`.
    loop,    // (begin, end, step) over the actions up to `end`. Its value is the counter.
    branch,  // (bool): the actions up to `immediate` if true, else those from there up to `end`.
    thread_index,
    workgroup_index,  // Along axis `immediate`.
    workgroup_count,  // Likewise.
    barrier,
    subgroup_xor,      // (value), by the mask in `immediate`.
    subgroup_read,     // (value, place)
    subgroup_reduce,   // (value), by the `ScalarOp` in `immediate`.
    workgroup_reduce,  // Likewise.
  };

  Kind kind;
  DType dtype;
  int lanes = 1;
  detail::SmallVector<int, 4> operands;
  std::int64_t immediate = 0;
  int end = 0;
};

/// A user's kernel as it was recorded, apart from any target, layout and sizes.
struct Script final : graph::Rule {
  std::string name;
  int threads = 1;
  int grid_rank = 1;
  bool check_bounds = true;
  std::vector<Memory> memories;
  std::vector<Action> actions;
  std::int64_t identity = 0;  ///< Given by `intern`.
};

/// Bytes that are equal only for equal scripts.
std::string signature(const Script& script);

/// The script that was interned under `key`, if anything still holds it.
std::shared_ptr<const Script> find_script(const std::string& key);
/// Likewise by its identity, which is all that a fusion has. The program that it came from holds it.
std::shared_ptr<const Script> find_script(std::int64_t identity);

/// Gives `script` an identity, so that equal launches share their plans and kernels.
std::shared_ptr<const Script> intern(const std::string& key, Script script);

}  // namespace frit::lower::custom
