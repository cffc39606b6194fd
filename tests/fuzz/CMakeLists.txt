# The libFuzzer targets, which `./dev fuzz` builds with clang. Only a parser's own sources are instrumented; all else
# comes from the ordinary build.
cmake_minimum_required(VERSION 3.24)
project(frit_fuzz LANGUAGES CXX)

cmake_path(SET root NORMALIZE ${PROJECT_SOURCE_DIR}/../..)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_LINK_DEPENDS_NO_SHARED ON)
set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${root} ccache)

set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
add_compile_options(-O1 -gline-tables-only -D_GLIBCXX_ASSERTIONS ${sanitizers})
add_link_options(-fuse-ld=lld-19 ${sanitizers})
include_directories(${root}/include ${root}/src)
link_directories(${root}/build/lib)

# Sets `result` to the sources that match the patterns, which start in src/.
function(parser_sources result)
  list(TRANSFORM ARGN PREPEND ${root}/src/)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  set(${result} ${sources} PARENT_SCOPE)
endfunction()

parser_sources(sources io/json.cpp io/file.cpp io/utf8.cpp text/unicode.cpp)
add_library(common STATIC ${sources} heap_map.cpp)
parser_sources(sources io/file.cpp)
set_source_files_properties(${sources} PROPERTIES COMPILE_DEFINITIONS
                            "mmap=heap_map;munmap=heap_unmap;madvise=heap_advise")

function(fuzz_target name)
  parser_sources(sources ${ARGN})
  list(FILTER sources EXCLUDE REGEX "/(utf8|unicode)[.]cpp$")
  add_executable(${name} ${name}.cpp ${sources})
  target_link_libraries(${name} PRIVATE common frit_core utf8proc)
endfunction()

fuzz_target(chat_template text/jinja/*.cpp)

fuzz_target(tokenizer text/*.cpp)
target_link_libraries(tokenizer PRIVATE pcre2-8)

fuzz_target(weights io/gguf_read.cpp io/inspect.cpp io/numpy.cpp io/pickle.cpp io/pytorch*.cpp io/safetensors.cpp
            io/shards.cpp io/stored_tensor.cpp io/tensor_files.cpp io/zip.cpp)
target_link_libraries(weights PRIVATE frit z)

fuzz_target(onnx onnx/arrange.cpp onnx/model.cpp onnx/read_*.cpp onnx/tables.cpp io/stored_tensor.cpp)
target_sources(onnx PRIVATE ${root}/build/generated/schema.pb.cc)
target_include_directories(onnx SYSTEM PRIVATE ${root}/build/generated)
target_link_libraries(onnx PRIVATE frit protobuf-lite)
