#include "frit/image.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <vector>

#include "frit/detail/message.hpp"
#include "io/file.hpp"
#include "io/image/codecs.hpp"

namespace frit {
namespace {

using namespace std::string_view_literals;

struct Format {
  std::string_view name;
  std::size_t offset;
  std::string_view signature;
  io::StoredImage (*decode)(std::string_view, const std::string&) = nullptr;
};

// Those without a decoder are here to be named in the error.
constexpr auto formats = std::to_array<Format>({
    {"JPEG", 0, "\xff\xd8\xff", io::decode_jpeg},
    {"PNG", 0, "\x89PNG\r\n\x1a\n", io::decode_png},
    {"GIF", 0, "GIF8"},
    {"WebP", 8, "WEBP"},
    {"TIFF", 0, "II*\0"sv},
    {"TIFF", 0, "MM\0*"sv},
    {"AVIF", 4, "ftypavif"},
    {"HEIC", 4, "ftypheic"},
    {"BMP", 0, "BM"},
});

HostBuffer decode(std::string_view bytes, const std::string& source) {
  for (const Format& format : formats) {
    if (bytes.size() < format.offset || !bytes.substr(format.offset).starts_with(format.signature)) continue;
    if (format.decode != nullptr) return io::upright(format.decode(bytes, source));
    detail::fail(ErrorKind::value, source, ": is ", format.name, ", but frit reads JPEG and PNG alone");
  }
  io::reject_placeholder(bytes, source);
  detail::fail(ErrorKind::value, source, ": is neither JPEG nor PNG");
}

auto encoder_for(const std::string& path) {
  std::string name = path;
  std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::tolower(letter); });
  if (name.ends_with(".png")) return &io::encode_png;
  if (name.ends_with(".jpg") || name.ends_with(".jpeg")) return &io::encode_jpeg;
  detail::fail(ErrorKind::value, "save_image: the name must end in .png, .jpg or .jpeg, but is ", path);
}

}  // namespace

HostBuffer io::allocate_pixels(std::int64_t height, std::int64_t width, const std::string& source) {
  if (height * width > max_image_pixels) {
    detail::fail(ErrorKind::value, source, ": has ", width, " by ", height,
                 " pixels, which is more than the limit of ", max_image_pixels);
  }
  return {uint8, {height, width, 3}};
}

Tensor load_image(const std::string& path, std::optional<Device> device) {
  return Tensor(decode(io::MappedFile(path).bytes(), path), device);
}

Tensor decode_image(std::string_view bytes, std::optional<Device> device) {
  return Tensor(decode(bytes, "decode_image"), device);
}

void save_image(const std::string& path, const Tensor& pixels) {
  const auto encode = encoder_for(path);
  if (pixels.dtype() != uint8)
    detail::fail(ErrorKind::type, "save_image: the pixels must be u8, from 0 to 255, got ", pixels.dtype());
  const std::int64_t channels = pixels.ndim() == 3 ? pixels.shape(2) : pixels.ndim() == 2 ? 1 : 0;
  if (channels != 1 && channels != 3 && channels != 4) {
    detail::fail(ErrorKind::value, "save_image: the pixels must be [height, width], or have a last axis of ",
                 "1, 3 or 4, got ", pixels.shape());
  }
  if (pixels.size() == 0 || pixels.size() / channels > max_image_pixels) {
    detail::fail(ErrorKind::value, "save_image: an image has from 1 to ", max_image_pixels, " pixels, got ",
                 pixels.shape());
  }
  const auto values = pixels.to_vector<std::uint8_t>();
  io::AtomicFile file(path);
  file.write(encode({values.data(), pixels.shape(0), pixels.shape(1), static_cast<int>(channels)}, path));
  file.commit();
}

}  // namespace frit
