# A layer that makes the installed driver act as other devices do, and fail. It is never installed.

add_library(altered_opencl MODULE altered_driver.cpp)
frit_target(altered_opencl)
target_include_directories(altered_opencl SYSTEM PRIVATE ${FRIT_OPENCL_HEADERS})
target_compile_definitions(altered_opencl PRIVATE CL_TARGET_OPENCL_VERSION=300)
set_target_properties(altered_opencl PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
if(TARGET frit_python)
  add_dependencies(frit_python altered_opencl)
endif()
