# Compiler settings, and the functions that apply them.

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
# Hot loops are generated at run time, so -O3 would only lengthen the build.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(CMAKE_LINK_DEPENDS_NO_SHARED ON)
if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()

# A parent project may have chosen otherwise, but frit finds its modules by name, marks no symbol for export, and
# uses a local name in more than one file.
set(CMAKE_DEBUG_POSTFIX "")
set(CMAKE_UNITY_BUILD OFF)
if(CMAKE_CXX_VISIBILITY_PRESET)
  set(CMAKE_CXX_VISIBILITY_PRESET default)
endif()

# How a run path names the folder of the file that holds it.
if(APPLE)
  set(FRIT_ORIGIN @loader_path)
else()
  set(FRIT_ORIGIN $ORIGIN)
endif()

find_package(Threads REQUIRED)

find_program(FRIT_CCACHE ccache)
if(FRIT_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # Relative paths let checkouts in different folders share their objects.
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}
                                  CCACHE_NOHASHDIR=1 ${FRIT_CCACHE})
endif()

# Sets `result` to the C++ sources under the given folders.
function(frit_sources result)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/)
  list(TRANSFORM ARGN APPEND /*.cpp)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${ARGN})
  set(${result} ${sources} PARENT_SCOPE)
endfunction()

# Gives `target` the project's warnings, floating-point rules and internal headers.
function(frit_target target)
  set_property(TARGET ${target} PROPERTY FRIT_OWN ON)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off
                                           -fvisibility-inlines-hidden $<$<BOOL:${FRIT_WERROR}>:-Werror>)
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    # GCC 12 reports overlaps that cannot happen inside std::string's operator+.
    target_compile_options(${target} PRIVATE -fno-semantic-interposition -Wno-restrict)
  endif()
endfunction()

# Builds src/backends/`name` as the library that `Device(name)` loads. Programs may also link a LINKABLE one.
function(frit_backend name)
  frit_sources(sources src/backends/${name})
  if(LINKABLE IN_LIST ARGN)
    add_library(frit_backend_${name} SHARED ${sources})
    set_property(TARGET frit_backend_${name} PROPERTY SUFFIX ${CMAKE_SHARED_MODULE_SUFFIX})
  else()
    add_library(frit_backend_${name} MODULE ${sources})
  endif()
  frit_target(frit_backend_${name})
  target_link_libraries(frit_backend_${name} PRIVATE frit_core)
  set_property(GLOBAL APPEND PROPERTY FRIT_BACKENDS frit_backend_${name})
endfunction()

# Hides what the back end `target` links statically from other versions of it in the process, and drops what is unused.
function(frit_export_entry_alone target)
  if(APPLE)
    # libc++ may compare types by address, so frit's own must stay one across libraries.
    target_link_options(${target} PRIVATE -Wl,-dead_strip -Wl,-exported_symbol,_frit_open_backend
                                          -Wl,-exported_symbol,__ZTIN4frit* -Wl,-exported_symbol,__ZTSN4frit*)
  else()
    set(exports ${PROJECT_SOURCE_DIR}/src/backends/exports.map)
    target_link_options(${target} PRIVATE LINKER:--version-script=${exports},--gc-sections)
    set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${exports})
  endif()
endfunction()
