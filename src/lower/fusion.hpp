#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "graph/operation.hpp"

namespace frit::lower {

using graph::Primitive;
using kernel::ScalarOp;

/// What a kernel may assume of a stride.
enum class Step : std::uint8_t { zero, one, any };

/// An index that is affine in some axes, and the buffer that it indexes. Its numbers are in `Fusion::sizes`.
struct Access {
  int buffer = -1;  ///< None for `Term::Kind::index`.
  DType dtype;
  detail::SmallVector<Step, 8> steps;  ///< For each axis.
  int first_size = 0;

  int rank() const { return static_cast<int>(steps.size()); }
  // Places in `Fusion::sizes`.
  int offset() const { return first_size; }
  int stride(int axis) const { return first_size + 1 + axis; }
  /// The stride of a computed index, or the limit of a check.
  int extra() const { return first_size + 1 + rank(); }
  /// The shape of a heavy node's operand, whose axes are its own.
  int extent(int axis) const { return extra() + 1 + axis; }
};

/// One scalar value of a fusion's body. Complex values have been split into their parts.
struct Term {
  enum class Kind : std::uint8_t {
    load,     // From `access`, further along by operand 0 times its extra stride if there is one.
    scalar,   // The fusion's scalar number `immediate`.
    literal,  // The stored bits in `immediate`.
    index,    // The index of `access` itself.
    apply,    // `op` on the operands.
    check,    // `check_index` of operand 0; `immediate` is `wrap`. A failure is reported at `access`.
    reduce,   // Operand 0 combined by `op` over all the reduced axes.
    heavy,    // The heavy node's result.
  };

  Kind kind;
  ScalarOp op = {};
  DType dtype;
  detail::SmallVector<int, 3> operands;  ///< Earlier terms.
  int access = -1;
  std::int64_t immediate = 0;
};

/// A term that is written to memory: at each point, or once for each row if `access` skips the reduced axes.
struct Store {
  enum class Mode : std::uint8_t {
    set,
    combine,  // By `op`, with what is there.
    scan,     // What is written is the running combination by `op` along the reduced axes.
  };

  int term;
  int access;
  int index = -1;  ///< A term that moves the place by the access's extra stride.
  Mode mode = Mode::set;
  ScalarOp op = {};
};

/// A node that a template computes; the rest of the body is its epilogue. The fusion's axes are then all
/// parallel, and run through the node's result in row-major order, the last being its last.
struct Heavy {
  Primitive primitive;
  DType dtype;
  graph::Attributes attributes;
  /// For each input its access, whose dtype may be narrower than the input's and whose steps say nothing.
  /// -1 for a 0-d input.
  detail::SmallVector<int, 6> operands;
  /// For each 0-d input, in order, its term.
  detail::SmallVector<int, 2> terms;
};

/// All of a fusion but its sizes. Kernels are generated from this alone, so that other sizes reuse them.
struct Form {
  /// The parallel axes come first, outermost to innermost, and then the reduced ones. There is a parallel
  /// one.
  int parallel_rank = 0;
  int reduced_rank = 0;
  /// Whether memory runs along the innermost reduced axis, and not the innermost parallel one.
  bool along_reduced = false;
  /// Whether this is a scan or a scatter, whose reduced axes must be taken in order.
  bool ordered = false;
  int buffer_count = 0;
  std::vector<Access> accesses;
  std::vector<Term> terms;
  std::vector<Store> stores;
  std::optional<Heavy> heavy;

  int rank() const { return parallel_rank + reduced_rank; }
};

class Choices;

/// Work that makes one pass over its data, apart from any target. No extent is 0.
struct Fusion {
  Form form;
  /// The extent of each axis, then the numbers of each access.
  std::vector<std::int64_t> sizes;
  /// For each buffer on a GPU, a power of two up to 16 that its address is a multiple of.
  std::vector<int> alignments;
  /// What tuning says of it, while it is lowered.
  Choices* choices = nullptr;

  /// The product of the extents of the axes from `first` up to `last`.
  std::int64_t points(int first, int last) const;
  std::int64_t parallel_points() const { return points(0, form.parallel_rank); }
  std::int64_t reduced_points() const { return points(form.parallel_rank, form.rank()); }
};

/// Bytes that are equal only for equal forms.
std::string signature(const Form& form);

/// A name for its kernels, from its chief operations.
std::string name(const Form& form);

/// Roughly the instructions at one point, loads and stores included.
int cost(const Form& form);

std::string to_string(const Fusion& fusion);

}  // namespace frit::lower
