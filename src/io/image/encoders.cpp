#include <png.h>

#include <array>
#include <csetjmp>
#include <cstdio>
#include <cstdlib>

#include "frit/detail/message.hpp"
#include "io/image/codecs.hpp"

// clang-format off
#include <jpeglib.h>  // It needs <cstdio> before it.
// clang-format on

namespace frit::io {
namespace {

constexpr int jpeg_quality = 95;

class JpegEncoder {
 public:
  JpegEncoder() {
    state_.err = jpeg_std_error(&errors_);
    state_.client_data = this;
    errors_.error_exit = [](j_common_ptr common) {
      std::longjmp(static_cast<JpegEncoder*>(common->client_data)->jump_, 1);
    };
  }
  JpegEncoder(const JpegEncoder&) = delete;
  JpegEncoder& operator=(const JpegEncoder&) = delete;
  ~JpegEncoder() {
    jpeg_destroy_compress(&state_);
    std::free(bytes_);
  }

  std::string encode(const Pixels& pixels, const std::string& target) {
    if (setjmp(jump_) == 0) {
      compress(pixels);
      return {reinterpret_cast<const char*>(bytes_), size_};
    }
    std::array<char, JMSG_LENGTH_MAX> message{};
    errors_.format_message(reinterpret_cast<j_common_ptr>(&state_), message.data());
    detail::fail(ErrorKind::value, target, ": cannot be written as JPEG: ", message.data());
  }

 private:
  /// libjpeg leaves it by a long jump on an error, so it must own nothing.
  void compress(const Pixels& pixels) {
    jpeg_create_compress(&state_);
    jpeg_mem_dest(&state_, &bytes_, &size_);
    state_.image_height = static_cast<JDIMENSION>(pixels.height);
    state_.image_width = static_cast<JDIMENSION>(pixels.width);
    state_.input_components = pixels.channels;
    state_.in_color_space = pixels.channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_set_defaults(&state_);
    jpeg_set_quality(&state_, jpeg_quality, TRUE);
    jpeg_start_compress(&state_, TRUE);
    for (std::int64_t y = 0; y < pixels.height; ++y) {
      // libjpeg only reads the row.
      auto* row = const_cast<JSAMPLE*>(pixels.values + y * pixels.width * pixels.channels);
      jpeg_write_scanlines(&state_, &row, 1);
    }
    jpeg_finish_compress(&state_);
  }

  jpeg_compress_struct state_{};
  jpeg_error_mgr errors_{};
  std::jmp_buf jump_{};
  unsigned char* bytes_ = nullptr;
  unsigned long size_ = 0;
};

}  // namespace

std::string encode_jpeg(const Pixels& pixels, const std::string& target) {
  if (pixels.channels == 4) detail::fail(ErrorKind::value, target, ": JPEG has no transparency; use PNG");
  return JpegEncoder().encode(pixels, target);
}

std::string encode_png(const Pixels& pixels, const std::string& target) {
  png_image image{.version = PNG_IMAGE_VERSION,
                  .width = static_cast<png_uint_32>(pixels.width),
                  .height = static_cast<png_uint_32>(pixels.height)};
  image.format = pixels.channels == 1   ? PNG_FORMAT_GRAY
                 : pixels.channels == 3 ? PNG_FORMAT_RGB
                                        : PNG_FORMAT_RGBA;
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string bytes(size, '\0');
  if (png_image_write_to_memory(&image, bytes.data(), &size, 0, pixels.values, 0, nullptr) == 0)
    detail::fail(ErrorKind::value, target, ": cannot be written as PNG: ", image.message);
  bytes.resize(size);
  return bytes;
}

}  // namespace frit::io
