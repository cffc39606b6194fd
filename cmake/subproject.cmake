# What differs when frit is part of another project, through FetchContent or add_subdirectory.

# CMake gives a project that names no version that of its first subproject.
if(parent_version STREQUAL "")
  foreach(part "" _MAJOR _MINOR _PATCH _TWEAK)
    unset(CMAKE_PROJECT_VERSION${part} CACHE)
  endforeach()
endif()

if(NOT FRIT_INSTALL)
  set_property(TARGET ${programs} PROPERTY EXCLUDE_FROM_ALL ON)
endif()

# Nothing links the modules, yet building a target that links frit must build them. They link the core themselves,
# so frit's own targets are left out.
add_library(frit_with_modules INTERFACE)
add_dependencies(frit_with_modules frit_modules)
target_link_libraries(frit_core INTERFACE
                      "$<BUILD_INTERFACE:$<$<NOT:$<BOOL:$<TARGET_PROPERTY:FRIT_OWN>>>:frit_with_modules>>")
