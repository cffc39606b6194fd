#pragma once

#include "lower/cpu/routines.hpp"
#include "quant/format.hpp"

/// The routines that read quantized rows. Those that multiply in integers give each lane a row of the
/// weights, which is a column of the result, so that no sum ever crosses lanes.
namespace frit::lower::cpu::quantized {

/// How a group of 32 depths lies in memory for multiplying, in 32-bit words.
///
/// Rounded activations have their codes, their scale, for each span what its sum starts from, and the sum of
/// their values if the format is affine. The start takes `Format::middle` off the weights' codes, which are
/// unsigned. A panel has the same for `width()` columns side by side: codes, each span's scale, and the
/// offset.
struct Words {
  Words(DType scheme, const Target& target);

  int codes() const { return in_bytes ? 8 : 16; }
  int spans() const { return quant::group_size / format.span(); }
  int scale() const { return codes(); }
  int start(int span) const { return codes() + 1 + span; }
  int sum() const { return start(spans()); }
  int of_activations() const { return sum() + (format.affine ? 1 : 0); }

  int width() const { return 2 * lanes; }
  int of_panel() const { return (codes() + spans() + (format.affine ? 1 : 0)) * width(); }
  int groups_in_block() const { return format.block / quant::group_size; }

  const quant::Format& format;
  int lanes;
  bool in_bytes;  ///< Whether a word has four codes, whose sums then fit 16 bits. If not it has two.
};

/// How many rows `multiply_rounded` takes at once.
inline constexpr int strip_rows = 4;

/// Rounds f32 activations to 8 bits. (source, groups, destination)
Routine round_groups(DType scheme, const Target& target);

/// c = a W' for one row of rounded activations, reading W as it lies. It may write a vector too far.
/// (a, W, W's row stride, W's rows, blocks in a row, c)
Routine multiply_stored(DType scheme, const Target& target);

/// Copies some blocks of each row of W into panels.
/// (W, W's row stride, W's rows, first block, blocks, panels, panel stride)
Routine pack_codes(DType scheme, const Target& target);

/// c += a W', where W is in panels. It reads and writes c in whole strips and panels.
/// (a, a's row stride, rows, groups, panels, panel stride, panel count, c, c's row stride)
Routine multiply_rounded(DType scheme, const Target& target);

}  // namespace frit::lower::cpu::quantized
