#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "frit/tensor.hpp"

namespace frit {

/// The most pixels that an image file may have.
inline constexpr std::int64_t max_image_pixels = std::int64_t{1} << 28;

/// The pixels of a JPEG or PNG file: u8 of [height, width, 3], red first, and upright by its EXIF
/// orientation. Transparency is dropped.
Tensor load_image(const std::string& path, std::optional<Device> device = {});
/// The same for the content of such a file.
Tensor decode_image(std::string_view bytes, std::optional<Device> device = {});

/// Writes u8 `pixels` of [height, width], or with a last axis of 1, 3 or 4 for grey, RGB or RGBA. The name
/// ends in `.png`, `.jpg` or `.jpeg`. JPEG has quality 95, and takes no RGBA.
void save_image(const std::string& path, const Tensor& pixels);

}  // namespace frit
