#include "backends/cpu/build_id.hpp"

#include <link.h>

#include <span>

#include "frit/error.hpp"

/// The linker's name for the start of this library.
extern "C" [[gnu::visibility("hidden")]] const ElfW(Ehdr) __ehdr_start;

namespace frit::cpu {

std::string build_id() {
  const char* base = reinterpret_cast<const char*>(&__ehdr_start);
  asm("" : "+r"(base));  // More than the header lies here, which the compiler cannot know.
  const std::span segments(reinterpret_cast<const ElfW(Phdr)*>(base + __ehdr_start.e_phoff),
                           __ehdr_start.e_phnum);
  for (const auto& segment : segments) {
    if (segment.p_type != PT_NOTE) continue;
    const auto padded = [&](std::size_t bytes) { return (bytes + segment.p_align - 1) & -segment.p_align; };
    for (std::size_t offset = 0; offset < segment.p_memsz;) {
      const char* start = base + segment.p_vaddr + offset;
      const auto& note = *reinterpret_cast<const ElfW(Nhdr)*>(start);
      const std::size_t header = padded(sizeof(note) + note.n_namesz);
      if (note.n_type == NT_GNU_BUILD_ID) return {start + header, note.n_descsz};
      offset += header + padded(note.n_descsz);
    }
  }
  throw Error(ErrorKind::device, "its library was linked without --build-id");
}

}  // namespace frit::cpu
