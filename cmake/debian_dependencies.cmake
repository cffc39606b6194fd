# Run by cpack once the files are staged. CPack's own scan would make the package depend on all that its optional
# modules link.

if(NOT CPACK_GENERATOR STREQUAL "DEB")
  return()
endif()

set(stage ${CPACK_TEMPORARY_DIRECTORY})
file(GLOB_RECURSE required ${stage}/*.so)
file(GLOB programs ${stage}${CPACK_PACKAGING_INSTALL_PREFIX}/bin/*)
list(APPEND required ${programs})

# dpkg-shlibdeps leaves out of each field what a stronger one has.
set(fields)
foreach(entry "Recommends;network" "Suggests;mpi|backend_mlx")
  list(POP_FRONT entry field pattern)
  set(modules ${required})
  list(FILTER modules INCLUDE REGEX "/libfrit_(${pattern})[.]so$")
  if(modules)
    list(REMOVE_ITEM required ${modules})
    list(APPEND fields -d${field} ${modules})
  endif()
endforeach()

# It expects a source package around it, and knows the staged libraries for the package's own by DEBIAN/.
set(work ${CPACK_TOPLEVEL_DIRECTORY}/shlibdeps)
file(WRITE ${work}/debian/control "")
file(MAKE_DIRECTORY ${stage}/DEBIAN)
execute_process(COMMAND dpkg-shlibdeps -O --ignore-missing-info -dDepends ${required} ${fields}
                WORKING_DIRECTORY ${work} RESULT_VARIABLE failed OUTPUT_VARIABLE found ERROR_VARIABLE errors)
file(REMOVE_RECURSE ${stage}/DEBIAN)
if(failed)
  message(FATAL_ERROR "dpkg-shlibdeps, of the package dpkg-dev, failed: ${failed}\n${errors}")
endif()

foreach(field Depends Recommends Suggests)
  string(TOUPPER ${field} name)
  set(packages ${CPACK_FRIT_${name}})
  if(found MATCHES "shlibs:${field}=([^\n]+)")
    list(PREPEND packages "${CMAKE_MATCH_1}")
  endif()
  list(JOIN packages ", " CPACK_DEBIAN_PACKAGE_${name})
endforeach()
