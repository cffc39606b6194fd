# The library `frit`, which adds files, tokenizers and models to the core, and the program that wraps it.

find_package(nlohmann_json 3.11 REQUIRED)
find_package(CLI11 2.1 REQUIRED)
find_package(CURL 7.85 REQUIRED)
find_package(JPEG REQUIRED)
find_package(PNG 1.6.32 REQUIRED)
find_package(ZLIB 1.2.9 REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_path(FRIT_PCRE2_INCLUDE_DIR pcre2.h REQUIRED)
find_library(FRIT_PCRE2_LIBRARY pcre2-8 REQUIRED)
find_path(FRIT_UTF8PROC_INCLUDE_DIR utf8proc.h REQUIRED)
find_library(FRIT_UTF8PROC_LIBRARY utf8proc REQUIRED)

# `frit` opens this module, from its own folder, at the first download.
frit_sources(network_sources src/io/network_module)
add_library(frit_network MODULE ${network_sources})
frit_target(frit_network)
target_include_directories(frit_network PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(frit_network PRIVATE FRIT_VERSION="${PROJECT_VERSION}")
target_link_libraries(frit_network PRIVATE CURL::libcurl OpenSSL::Crypto)

frit_sources(model_sources src/io src/text src/models src/onnx)
list(REMOVE_ITEM model_sources ${network_sources})
add_library(frit SHARED ${model_sources})
add_library(frit::frit ALIAS frit)
frit_target(frit)
target_include_directories(frit SYSTEM PRIVATE ${FRIT_PCRE2_INCLUDE_DIR} ${FRIT_UTF8PROC_INCLUDE_DIR})
target_link_libraries(frit PUBLIC frit_core PRIVATE nlohmann_json::nlohmann_json ${FRIT_PCRE2_LIBRARY}
                                                    ${FRIT_UTF8PROC_LIBRARY} ${CMAKE_DL_LIBS})
target_link_libraries(frit PRIVATE JPEG::JPEG PNG::PNG ZLIB::ZLIB)
add_dependencies(frit frit_network)
include(${CMAKE_CURRENT_LIST_DIR}/onnx.cmake)

# A program that is ready to run once it is built, with every back end.
function(frit_executable target)
  add_executable(${target} ${ARGN})
  frit_target(${target})
  target_link_libraries(${target} PRIVATE frit)
  get_property(backends GLOBAL PROPERTY FRIT_BACKENDS)
  add_dependencies(${target} ${backends})
endfunction()

frit_sources(program_sources cli)
frit_executable(frit_cli ${program_sources})
set_target_properties(frit_cli PROPERTIES OUTPUT_NAME frit)
# Optimising CLI11 and the JSON writer would double their build time and gain nothing.
target_compile_options(frit_cli PRIVATE -O0)
target_compile_definitions(frit_cli PRIVATE FRIT_VERSION="${PROJECT_VERSION}")
target_link_libraries(frit_cli PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)

if(FRIT_TESTS)
  add_subdirectory(examples)
endif()
