// The quantized dtypes, by their numbers: GGUF's formats, and then every combination of a scheme's options.

#include <algorithm>
#include <vector>

#include "frit/detail/message.hpp"
#include "frit/ops/quantization.hpp"

namespace frit {
namespace {

constexpr int gguf_formats = detail::scheme_number(mxfp4) + 1;

struct Schemes {
  Schemes() {
    const auto blocks = [](int bits, int size, bool affine) {
      return QuantizationScheme{bits, Granularity::block, size, affine};
    };
    add("q8_0", blocks(8, 32, false));
    add("q4_0", blocks(4, 32, false));
    add("q4_1", blocks(4, 32, true));
    add("q5_0", blocks(5, 32, false));
    add("q5_1", blocks(5, 32, true));
    add("q4_k", blocks(4, 256, true));
    add("q5_k", blocks(5, 256, true));
    add("q6_k", blocks(6, 256, false));
    add("mxfp4", blocks(4, 32, false));
    for (const int bits : {8, 4, 2}) {
      for (const bool affine : {false, true}) {
        const auto name = [&](const auto&... middle) {
          return detail::text('q', bits, '_', middle..., affine ? "_affine" : "");
        };
        add(name("tensor"), {.bits = bits, .granularity = Granularity::tensor, .affine = affine});
        add(name("channel"), {.bits = bits, .granularity = Granularity::channel, .affine = affine});
        for (const int size : {32, 64, 128, 256}) add(name("block", size), blocks(bits, size, affine));
      }
    }
  }

  void add(std::string name, const QuantizationScheme& scheme) {
    dtypes.push_back(detail::scheme_dtype(static_cast<int>(dtypes.size())));
    names.push_back(std::move(name));
    options.push_back(scheme);
  }

  std::vector<DType> dtypes;
  std::vector<std::string> names;
  std::vector<QuantizationScheme> options;
};

const Schemes& schemes() {
  static const auto* const all = new Schemes;
  return *all;
}

}  // namespace

std::span<const DType> DType::all_quantized() noexcept { return schemes().dtypes; }

std::string_view DType::scheme_name() const noexcept { return schemes().names[scheme_]; }

DType quantized_dtype(const QuantizationScheme& scheme) {
  QuantizationScheme wanted = scheme;
  if (scheme.granularity != Granularity::block) wanted.block_size = QuantizationScheme{}.block_size;
  const std::vector<QuantizationScheme>& known = schemes().options;
  const auto found = std::find(known.begin() + gguf_formats, known.end(), wanted);
  if (found == known.end()) {
    detail::fail(ErrorKind::value, "quantized_dtype: no scheme has ", scheme.bits, " bits in blocks of ",
                 wanted.block_size, ": bits are 8, 4 or 2, and blocks have 32, 64, 128 or 256 elements");
  }
  return schemes().dtypes[found - known.begin()];
}

QuantizationScheme scheme_of(DType dtype) {
  if (!dtype.is_quantized()) detail::fail(ErrorKind::type, "scheme_of: ", dtype, " is not a quantized dtype");
  return schemes().options[detail::scheme_number(dtype)];
}

}  // namespace frit
