#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "frit/host_buffer.hpp"

/// Image files. `source` or `target` names the file in errors.
namespace frit::io {

/// An image as it is stored, with the metadata that can tell which way is up.
struct StoredImage {
  std::optional<HostBuffer> pixels;  ///< u8 of [height, width, 3].
  std::string exif, xmp;
};

StoredImage decode_jpeg(std::string_view bytes, const std::string& source);
StoredImage decode_png(std::string_view bytes, const std::string& source);

/// An image to write: rows of pixels that are grey, RGB or RGBA.
struct Pixels {
  const std::uint8_t* values;
  std::int64_t height, width;
  int channels;
};

std::string encode_jpeg(const Pixels& pixels, const std::string& target);
std::string encode_png(const Pixels& pixels, const std::string& target);

/// Room for an image's pixels. Throws if they are too many.
HostBuffer allocate_pixels(std::int64_t height, std::int64_t width, const std::string& source);

/// What starts the EXIF data of a JPEG file, and of some PNG files.
inline constexpr std::string_view exif_prefix{"Exif\0\0", 6};

/// The pixels, turned and mirrored as the metadata asks. Metadata that is broken asks for nothing.
HostBuffer upright(StoredImage image);

}  // namespace frit::io
