# A user's project that fetches frit, with settings that frit must neither change nor suffer from.

cmake_minimum_required(VERSION 3.24)
project(parent LANGUAGES C CXX)
enable_testing()

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_DEBUG_POSTFIX _debug)
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_INSTALL_RPATH $ORIGIN/../lib)
include(GNUInstallDirs)

function(write_settings file)
  get_cmake_property(names VARIABLES)
  list(FILTER names INCLUDE REGEX "^(CMAKE|CPACK|BUILD)_")
  list(TRANSFORM names REPLACE ".+" "\\0=@\\0@")
  list(JOIN names "\n" lines)
  file(CONFIGURE OUTPUT ${file} CONTENT "${lines}" @ONLY)
endfunction()

include(FetchContent)
# With its build folder where a checkout has it, and make run from there, ccache already holds frit's objects.
set(sources ${CMAKE_BINARY_DIR}/frit)
FetchContent_Declare(frit GIT_REPOSITORY ${URL} GIT_TAG ${COMMIT} SOURCE_DIR ${sources} BINARY_DIR ${sources}/build
                     PATCH_COMMAND ${CMAKE_COMMAND} -E make_directory build)
write_settings(before.txt)
FetchContent_MakeAvailable(frit)
write_settings(after.txt)

add_subdirectory(../programs programs)
install(TARGETS generate core_only)
