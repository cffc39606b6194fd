# A stand-in for Vulkan's loader, which passes the real one's devices off as others. It is never installed.

find_library(FRIT_VULKAN_LOADER vulkan)
if(NOT FRIT_VULKAN_LOADER)
  return()
endif()

add_library(stand_in_vulkan MODULE stand_in.cpp)
frit_target(stand_in_vulkan)
target_include_directories(stand_in_vulkan SYSTEM PRIVATE ${vulkan_includes})
target_compile_definitions(stand_in_vulkan PRIVATE REAL_LOADER="${FRIT_VULKAN_LOADER}")
target_link_libraries(stand_in_vulkan PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(stand_in_vulkan PROPERTIES OUTPUT_NAME vulkan SUFFIX .so.1
                                                 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/vulkan-stand-in)
if(TARGET frit_python)
  add_dependencies(frit_python stand_in_vulkan)
endif()
