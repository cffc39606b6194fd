# The Debian package that `cpack` makes. Configure with -DCMAKE_INSTALL_PREFIX=/usr for Debian's library folder.

set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The frit project" CACHE STRING "The Debian package's maintainer, as 'Name <address>'")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "tensor and deep-learning library with a fusing compiler")
set(CPACK_PACKAGE_DESCRIPTION "frit records ordinary C++ tensor code, fuses it, and compiles kernels in
process. This package holds the libraries, their back ends, the headers, the
CMake package and the frit program.")
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE
                                                WORLD_READ WORLD_EXECUTE)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/debian_dependencies.cmake)

# What is opened at run time or read, and so shows in no file's list of libraries.
set(recommended)
set(suggested)
if(TARGET frit_network)
  list(APPEND recommended ca-certificates)
endif()
if(TARGET frit_backend_opencl)
  list(APPEND suggested "ocl-icd-libopencl1 | libopencl1" opencl-icd)
endif()
if(TARGET frit_backend_vulkan)
  list(APPEND suggested libvulkan1 "mesa-vulkan-drivers | vulkan-icd")
endif()
if(TARGET frit_mpi)
  list(APPEND suggested mpi-default-bin)
endif()
set(CPACK_FRIT_RECOMMENDS ${recommended})
set(CPACK_FRIT_SUGGESTS ${suggested})
set(CPACK_VERBATIM_VARIABLES ON)

include(CPack)
