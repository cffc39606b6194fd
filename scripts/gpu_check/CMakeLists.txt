# Builds the Python extension for this machine's Python, against the libraries in the pack.

cmake_minimum_required(VERSION 3.24)
project(frit VERSION ${FRIT_VERSION} LANGUAGES CXX)
cmake_path(SET PROJECT_SOURCE_DIR NORMALIZE ${CMAKE_CURRENT_SOURCE_DIR}/../..)
include(${PROJECT_SOURCE_DIR}/cmake/settings.cmake)

set(FRIT_MODELS ON)
set(libraries ${PROJECT_SOURCE_DIR}/build/lib)
add_library(frit SHARED IMPORTED)
set_target_properties(frit PROPERTIES IMPORTED_LOCATION ${libraries}/libfrit.so
                                      INTERFACE_LINK_LIBRARIES ${libraries}/libfrit_core.so
                                      INTERFACE_INCLUDE_DIRECTORIES ${PROJECT_SOURCE_DIR}/include)
add_custom_target(frit_modules)
add_subdirectory(${PROJECT_SOURCE_DIR}/python python)
