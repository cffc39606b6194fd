find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

frit_sources(sources python/src)
if(NOT FRIT_MODELS)
  list(FILTER sources EXCLUDE REGEX "/models[^/]*$")
endif()
nanobind_add_module(frit_python NB_SUPPRESS_WARNINGS ${sources})
frit_target(frit_python)
target_compile_definitions(frit_python PRIVATE FRIT_VERSION="${PROJECT_VERSION}"
                                               FRIT_MODELS=$<BOOL:${FRIT_MODELS}>)
target_link_libraries(frit_python PRIVATE $<IF:$<TARGET_EXISTS:frit>,frit,frit_core>)
add_dependencies(frit_python frit_modules)
if(APPLE)
  # There a hidden frit::Error is another type than the one that the library throws.
  set_target_properties(frit_python PROPERTIES CXX_VISIBILITY_PRESET default)
endif()

# The build folder holds a package that can be imported as it is. Links keep it in step with the sources.
set(package ${CMAKE_CURRENT_BINARY_DIR}/frit)
set_target_properties(frit_python PROPERTIES OUTPUT_NAME _frit LIBRARY_OUTPUT_DIRECTORY ${package}
                                             INSTALL_RPATH ${FRIT_ORIGIN}/${CMAKE_INSTALL_LIBDIR})
file(MAKE_DIRECTORY ${package})
file(CREATE_LINK ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${package}/bin SYMBOLIC)
file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/frit frit/[!.]*)
list(REMOVE_ITEM modules __pycache__)
foreach(module ${modules})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/frit/${module} ${package}/${module} SYMBOLIC)
endforeach()

if(SKBUILD)
  install(TARGETS frit_python DESTINATION .)

  # The extension holds nanobind and its hash map, whose licence is the first comment of its header.
  set(licenses ${SKBUILD_METADATA_DIR}/licenses/third-party)
  file(GLOB notice ${NB_DIR}/LICENSE ${NB_DIR}-*.dist-info/licenses/LICENSE)
  install(FILES ${notice} DESTINATION ${licenses} RENAME nanobind.txt)
  file(READ ${NB_DIR}/ext/robin_map/include/tsl/robin_map.h header)
  string(REGEX MATCH "^[^#]*" notice "${header}")
  file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/robin-map.txt "${notice}")
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/robin-map.txt DESTINATION ${licenses})
endif()
