# What `cmake --install` puts in place, and the targets that build just that.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# Libraries that are loaded on first use, from the folder of libfrit_core.
set(modules)
set(libraries)
set(programs)
get_directory_property(targets BUILDSYSTEM_TARGETS)
foreach(target ${targets})
  get_target_property(type ${target} TYPE)
  if(type STREQUAL MODULE_LIBRARY)
    list(APPEND modules ${target})
  elseif(type STREQUAL SHARED_LIBRARY)
    list(APPEND libraries ${target})
  elseif(type STREQUAL EXECUTABLE)
    list(APPEND programs ${target})
  endif()
endforeach()
add_custom_target(frit_modules)
get_property(backends GLOBAL PROPERTY FRIT_BACKENDS)
add_dependencies(frit_modules ${modules} ${backends})
add_custom_target(frit_program)
add_dependencies(frit_program frit_modules ${programs})

file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_property(TARGET ${modules} ${libraries} PROPERTY INSTALL_RPATH ${FRIT_ORIGIN})
set_property(TARGET ${programs} PROPERTY INSTALL_RPATH ${FRIT_ORIGIN}/${bin_to_lib})
set_property(TARGET frit_core PROPERTY EXPORT_NAME core)

# A parent project's programs need these, whatever else it installs.
install(TARGETS ${libraries} EXPORT frit)
install(TARGETS ${modules} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
if(NOT FRIT_INSTALL)
  return()
endif()

install(TARGETS ${programs})
install(DIRECTORY include/frit TYPE INCLUDE)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/frit)
install(EXPORT frit FILE frit-targets.cmake NAMESPACE frit:: DESTINATION ${package_folder})
write_basic_package_version_file(frit-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/frit-config.cmake ${PROJECT_BINARY_DIR}/frit-config-version.cmake
        DESTINATION ${package_folder})
