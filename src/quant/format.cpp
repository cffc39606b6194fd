#include "quant/format.hpp"

#include <vector>

#include "frit/ops/quantization.hpp"

namespace frit::quant {
namespace {

// GGUF's formats, in the order of their numbers.
std::vector<Format> gguf_formats() {
  using enum Coding;
  using enum Scaling;
  // clang-format off
  return {
      // block    low plane           high plane          coding           zero affine scales
      {32,  34,  {{2, 32}, 8, 32},   {},                 twos_complement, 128, false, half,         {0, 2}},     // q8_0
      {32,  18,  {{2, 16}, 4, 16},   {},                 plain,           8,   false, half,         {0, 2}},     // q4_0
      {32,  20,  {{4, 16}, 4, 16},   {},                 plain,           0,   true,  half,         {0, 4}},     // q4_1
      {32,  22,  {{6, 16}, 4, 16},   {{2, 4}, 1, 1},     plain,           16,  false, half,         {0, 2}},     // q5_0
      {32,  24,  {{8, 16}, 4, 16},   {{4, 4}, 1, 1},     plain,           0,   true,  half,         {0, 4}},     // q5_1
      {256, 144, {{16, 128}, 4, 32}, {},                 plain,           0,   true,  sixes,        {0, 16}},    // q4_k
      {256, 176, {{48, 128}, 4, 32}, {{16, 32}, 1, 32},  plain,           0,   true,  sixes,        {0, 16}},    // q5_k
      {256, 210, {{0, 128}, 4, 64},  {{128, 64}, 2, 32}, plain,           32,  false, signed_bytes, {192, 16}},  // q6_k
      {32,  17,  {{1, 16}, 4, 16},   {},                 e2m1,            12,  false, exponent,     {0, 1}},     // mxfp4
  };
  // clang-format on
}

// A scale for a whole tensor is repeated in each row, so that rows can be taken and joined as bytes.
Format layout_for(const QuantizationScheme& scheme) {
  const bool by_rows = scheme.granularity != Granularity::block;
  const int block = by_rows ? group_size : scheme.block_size;
  const Field scales{0, scheme.affine ? 8 : 4, by_rows};
  const Field codes{by_rows ? 0 : scales.bytes, block * scheme.bits / 8};
  return {.block = block,
          .block_bytes = codes.offset + codes.bytes,
          .low = {codes, scheme.bits, group_size * scheme.bits / 8},
          .zero = scheme.affine ? 0 : 1 << (scheme.bits - 1),
          .affine = scheme.affine,
          .scaling = Scaling::single,
          .scales = scales,
          .pads = true};
}

}  // namespace

std::optional<std::int64_t> Format::row_bytes(std::int64_t length) const {
  if (length < 0 || length > std::int64_t{1} << 58 || (!pads && length % block != 0)) return std::nullopt;
  return header_bytes() + blocks(length) * block_bytes;
}

const Format& format_of(DType dtype) {
  static const auto* const formats = [] {
    auto* all = new std::vector(gguf_formats());
    for (const DType other : DType::all_quantized().subspan(all->size()))
      all->push_back(layout_for(scheme_of(other)));
    return all;
  }();
  return (*formats)[detail::scheme_number(dtype)];
}

}  // namespace frit::quant
