#include <algorithm>
#include <array>

#include "io/image/codecs.hpp"

namespace frit::io {
namespace {

// EXIF data is a TIFF file: a byte order, the offset of a directory, and there entries of 12 bytes.
std::optional<std::size_t> exif_orientation(std::string_view exif) {
  if (exif.starts_with(exif_prefix)) exif.remove_prefix(exif_prefix.size());
  const bool big_endian = exif.starts_with("MM");
  if (!big_endian && !exif.starts_with("II")) return std::nullopt;
  const auto number = [&](std::size_t at, std::size_t bytes) {
    std::size_t value = 0;
    for (std::size_t i = 0; i < bytes && at + bytes <= exif.size(); ++i)
      value = value << 8 | static_cast<unsigned char>(exif[at + (big_endian ? i : bytes - 1 - i)]);
    return value;
  };
  constexpr std::size_t orientation_tag = 0x112, long_type = 4;
  const std::size_t directory = number(4, 4);
  for (std::size_t entry = 0; entry < number(directory, 2); ++entry) {
    const std::size_t at = directory + 2 + 12 * entry;
    if (number(at, 2) == orientation_tag) return number(at + 8, number(at + 2, 2) == long_type ? 4 : 2);
  }
  return std::nullopt;
}

std::size_t xmp_orientation(std::string_view xmp) {
  for (const std::string_view key : {"tiff:Orientation=\"", "tiff:Orientation>"}) {
    if (const std::size_t at = xmp.find(key); at != std::string_view::npos && at + key.size() < xmp.size())
      return static_cast<std::size_t>(xmp[at + key.size()] - '0');
  }
  return 1;
}

// Whether the stored rows and columns are read backwards, and whether they then change places.
struct Turn {
  bool rows_reversed, columns_reversed, transposed;
};

// For the orientations from 2 on.
constexpr auto turns = std::to_array<Turn>({{false, true, false},
                                            {true, true, false},
                                            {true, false, false},
                                            {false, false, true},
                                            {true, false, true},
                                            {true, true, true},
                                            {false, true, true}});

}  // namespace

HostBuffer upright(StoredImage image) {
  const std::size_t orientation = exif_orientation(image.exif).value_or(xmp_orientation(image.xmp));
  if (orientation < 2 || orientation - 2 >= turns.size()) return *std::move(image.pixels);
  const Turn turn = turns[orientation - 2];
  const std::int64_t height = image.pixels->shape()[0], width = image.pixels->shape()[1];
  HostBuffer turned(uint8, turn.transposed ? Shape{width, height, 3} : Shape{height, width, 3});
  const std::byte* from = image.pixels->bytes().data();
  std::byte* to = turned.bytes().data();
  for (std::int64_t row = 0; row < height; ++row) {
    for (std::int64_t column = 0; column < width; ++column, from += 3) {
      const std::int64_t y = turn.rows_reversed ? height - 1 - row : row;
      const std::int64_t x = turn.columns_reversed ? width - 1 - column : column;
      std::copy_n(from, 3, to + 3 * (turn.transposed ? x * height + y : y * width + x));
    }
  }
  return turned;
}

}  // namespace frit::io
