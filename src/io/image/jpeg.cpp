#include <array>
#include <csetjmp>
#include <cstdio>
#include <vector>

#include "frit/detail/message.hpp"
#include "io/image/codecs.hpp"

// clang-format off
#include <jpeglib.h>  // It needs <cstdio> before it.
#include <jerror.h>
// clang-format on

namespace frit::io {
namespace {

constexpr std::string_view xmp_prefix = "http://ns.adobe.com/xap/1.0/";
/// Each scan of a progressive file is a pass over the whole image, however few bytes it has.
constexpr int max_scans = 500;

class Decoder {
 public:
  explicit Decoder(const std::string& source) : source_(source) {
    state.err = jpeg_std_error(&errors_);
    state.client_data = this;
    errors_.error_exit = leave;
    // libjpeg only warns of a file that ends early, and makes the rest grey.
    errors_.emit_message = [](j_common_ptr common, int) {
      if (common->err->msg_code == JWRN_JPEG_EOF) leave(common);
    };
    progress_.progress_monitor = [](j_common_ptr common) {
      if (of(common).has_too_many_scans()) leave(common);
    };
    run([&] { jpeg_create_decompress(&state); });
    state.progress = &progress_;
  }
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  ~Decoder() { jpeg_destroy_decompress(&state); }

  /// libjpeg leaves `step` by a long jump on an error, so `step` must own nothing.
  template <class Step>
  void run(const Step& step) {
    if (setjmp(jump_) == 0) return step();
    if (has_too_many_scans())
      detail::fail(ErrorKind::value, source_, ": has more than ", max_scans, " scans");
    std::array<char, JMSG_LENGTH_MAX> message{};
    errors_.format_message(reinterpret_cast<j_common_ptr>(&state), message.data());
    detail::fail(ErrorKind::value, source_, ": cannot be read as JPEG: ", message.data());
  }

  jpeg_decompress_struct state{};

 private:
  static Decoder& of(j_common_ptr common) { return *static_cast<Decoder*>(common->client_data); }
  static void leave(j_common_ptr common) { std::longjmp(of(common).jump_, 1); }
  bool has_too_many_scans() const { return state.input_scan_number > max_scans; }

  const std::string& source_;
  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{};
  std::jmp_buf jump_{};
};

// Inks are stored inverted, as Adobe's programs write them: 255 is bare paper.
void inks_to_rgb(const std::vector<JSAMPLE>& inks, JSAMPLE* rgb) {
  for (std::size_t at = 0; at < inks.size(); at += 4) {
    for (std::size_t ink = 0; ink < 3; ++ink)
      *rgb++ = static_cast<JSAMPLE>((inks[at + ink] * inks[at + 3] + 127) / 255);
  }
}

}  // namespace

StoredImage decode_jpeg(std::string_view bytes, const std::string& source) {
  Decoder decoder(source);
  jpeg_decompress_struct& state = decoder.state;
  decoder.run([&] {
    jpeg_mem_src(&state, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
    jpeg_save_markers(&state, JPEG_APP0 + 1, 0xffff);
    jpeg_read_header(&state, TRUE);
  });
  StoredImage image{allocate_pixels(state.image_height, state.image_width, source)};
  for (jpeg_saved_marker_ptr marker = state.marker_list; marker != nullptr; marker = marker->next) {
    const std::string_view data(reinterpret_cast<const char*>(marker->data), marker->data_length);
    if (data.starts_with(exif_prefix) && image.exif.empty()) image.exif = data;
    if (data.starts_with(xmp_prefix)) image.xmp = data;
  }

  const bool has_inks = state.num_components == 4;
  const std::size_t width = state.image_width;
  state.out_color_space = has_inks ? JCS_CMYK : JCS_RGB;
  std::vector<JSAMPLE> inks(has_inks ? 4 * width : 0);
  JSAMPLE* const pixels = image.pixels->as<std::uint8_t>().data();
  decoder.run([&] {
    jpeg_start_decompress(&state);
    while (state.output_scanline < state.output_height) {
      JSAMPLE* const row = pixels + 3 * width * state.output_scanline;
      JSAMPLE* target = has_inks ? inks.data() : row;
      jpeg_read_scanlines(&state, &target, 1);
      inks_to_rgb(inks, row);
    }
  });
  return image;
}

}  // namespace frit::io
