# The opencl back end. It needs the headers alone, since it opens the loader at run time.

find_path(FRIT_OPENCL_HEADERS CL/cl.h)
if(NOT FRIT_OPENCL_HEADERS)
  message(STATUS "No opencl back end: CL/cl.h was not found (on Debian, install opencl-c-headers)")
  return()
endif()

frit_backend(opencl)
target_include_directories(frit_backend_opencl SYSTEM PRIVATE ${FRIT_OPENCL_HEADERS})
target_compile_definitions(frit_backend_opencl PRIVATE CL_TARGET_OPENCL_VERSION=120)
target_link_libraries(frit_backend_opencl PRIVATE ${CMAKE_DL_LIBS})
