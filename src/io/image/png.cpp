#include <png.h>

#include <algorithm>
#include <charconv>
#include <csetjmp>
#include <new>
#include <span>
#include <vector>

#include "frit/detail/message.hpp"
#include "io/image/codecs.hpp"

namespace frit::io {
namespace {

class Decoder {
 public:
  explicit Decoder(std::string_view bytes)
      : state(png_create_read_struct(PNG_LIBPNG_VER_STRING, this, leave, [](png_structp, const char*) {})),
        info(png_create_info_struct(state)),
        rest_(bytes) {
    if (info == nullptr) {
      png_destroy_read_struct(&state, nullptr, nullptr);
      throw std::bad_alloc();
    }
    png_set_read_fn(state, this, read);
  }
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  ~Decoder() { png_destroy_read_struct(&state, &info, nullptr); }

  /// Whether `step` succeeds. libpng leaves it by a long jump on an error, so it must own nothing.
  template <class Step>
  bool run(const Step& step) {
    if (setjmp(png_jmpbuf(state)) != 0) return false;
    step();
    return true;
  }

  png_structp state;
  png_infop info;
  std::string error;

 private:
  static void leave(png_structp png, const char* message) {
    static_cast<Decoder*>(png_get_error_ptr(png))->error = message;
    png_longjmp(png, 1);
  }

  static void read(png_structp png, png_bytep to, std::size_t count) {
    std::string_view& rest = static_cast<Decoder*>(png_get_io_ptr(png))->rest_;
    if (count > rest.size()) png_error(png, "the file ends early");
    rest.remove_prefix(rest.copy(reinterpret_cast<char*>(to), count));
  }

  std::string_view rest_;
};

// ImageMagick stores EXIF data as text: three lines of heading, then lines of hexadecimal digits.
std::string from_raw_profile(std::string_view text) {
  for (int line = 0; line < 3; ++line) text.remove_prefix(text.find('\n') + 1);
  std::string bytes;
  for (std::size_t at = 0; at + 1 < text.size(); at += text[at] == '\n' ? 1 : 2) {
    unsigned char byte = 0;
    if (std::from_chars(&text[at], &text[at] + 2, byte, 16).ec == std::errc())
      bytes.push_back(static_cast<char>(byte));
  }
  return bytes;
}

void read_metadata(const Decoder& decoder, StoredImage& image) {
  png_textp texts = nullptr;
  const int count = png_get_text(decoder.state, decoder.info, &texts, nullptr);
  for (const png_text& entry : std::span(texts, count)) {
    const std::string_view key = entry.key;
    if (key == "XML:com.adobe.xmp") image.xmp = entry.text;
    if (key == "Raw profile type exif") image.exif = from_raw_profile(entry.text);
  }
  png_uint_32 size = 0;
  png_bytep exif = nullptr;
  if (png_get_eXIf_1(decoder.state, decoder.info, &size, &exif) != 0) image.exif.assign(exif, exif + size);
}

// Pillow clips 16-bit grey where it scales every other kind, and models are to see what it gives them. Each
// row starts with such samples, and going backwards widens them in place.
void clip_deep_grey(const std::vector<png_bytep>& rows, std::int64_t width) {
  for (png_byte* const row : rows) {
    for (std::int64_t column = width - 1; column >= 0; --column)
      std::fill_n(row + 3 * column, 3, png_byte(row[2 * column] != 0 ? 255 : row[2 * column + 1]));
  }
}

}  // namespace

StoredImage decode_png(std::string_view bytes, const std::string& source) {
  Decoder decoder(bytes);
  png_struct* const state = decoder.state;
  png_info* const info = decoder.info;
  const auto expect = [&](bool succeeded) {
    if (!succeeded) detail::fail(ErrorKind::value, source, ": cannot be read as PNG: ", decoder.error);
  };
  expect(decoder.run([&] { png_read_info(state, info); }));
  const std::int64_t height = png_get_image_height(state, info), width = png_get_image_width(state, info);
  const bool is_deep_grey =
      png_get_color_type(state, info) == PNG_COLOR_TYPE_GRAY && png_get_bit_depth(state, info) == 16;

  StoredImage image{allocate_pixels(height, width, source)};
  std::vector<png_bytep> rows;
  for (std::int64_t row = 0; row < height; ++row)
    rows.push_back(image.pixels->as<std::uint8_t>().data() + 3 * width * row);
  expect(decoder.run([&] {
    if (!is_deep_grey) {
      png_set_expand(state);
      png_set_strip_16(state);
      png_set_strip_alpha(state);
      png_set_gray_to_rgb(state);
    }
    png_set_interlace_handling(state);
    png_read_update_info(state, info);
    png_read_image(state, rows.data());
  }));
  if (is_deep_grey) clip_deep_grey(rows, width);
  // Metadata may follow the pixels. They are whole by now, so a fault there does not matter.
  decoder.run([&] { png_read_end(state, info); });
  read_metadata(decoder, image);
  return image;
}

}  // namespace frit::io
