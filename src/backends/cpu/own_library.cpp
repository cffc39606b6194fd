#include "backends/cpu/own_library.hpp"

#include <span>

#include "dtype/sizes.hpp"
#include "frit/error.hpp"

#if defined(__APPLE__)

#include <dlfcn.h>
#include <mach-o/loader.h>

namespace frit::cpu {

std::string build_id() {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&build_id), &library);
  const auto* header = static_cast<const mach_header_64*>(library.dli_fbase);
  const char* start = reinterpret_cast<const char*>(header + 1);
  for (std::uint32_t i = 0; i < header->ncmds; ++i) {
    const auto& command = *reinterpret_cast<const load_command*>(start);
    if (command.cmd == LC_UUID) return {start + sizeof(command), start + command.cmdsize};
    start += command.cmdsize;
  }
  throw Error(ErrorKind::device, "its library was linked with -no_uuid");
}

void release_read_only_pages() {}

}  // namespace frit::cpu

#else

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

/// The linker's name for the start of this library.
extern "C" [[gnu::visibility("hidden")]] const ElfW(Ehdr) __ehdr_start;

namespace frit::cpu {
namespace {

const char* library_start() {
  const char* base = reinterpret_cast<const char*>(&__ehdr_start);
  asm("" : "+r"(base));  // More than the header lies here, which the compiler cannot know.
  return base;
}

std::span<const ElfW(Phdr)> segments() {
  return {reinterpret_cast<const ElfW(Phdr)*>(library_start() + __ehdr_start.e_phoff), __ehdr_start.e_phnum};
}

}  // namespace

void release_read_only_pages() {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  for (const auto& segment : segments()) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) != 0) continue;
    const std::size_t first = align_up(segment.p_vaddr, page);
    const std::size_t end = (segment.p_vaddr + segment.p_filesz) / page * page;
    if (first < end) madvise(const_cast<char*>(library_start()) + first, end - first, MADV_DONTNEED);
  }
}

std::string build_id() {
  const char* base = library_start();
  for (const auto& segment : segments()) {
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

#endif
