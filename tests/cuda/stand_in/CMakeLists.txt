# Stand-ins for CUDA's driver and NVRTC, which run kernels on the host. With their folder first on
# LD_LIBRARY_PATH, the cuda device works on a machine that has no GPU. They are never installed.

add_library(stand_in_driver SHARED driver.cpp gpu.cpp launches.cpp threads.cpp)
add_library(stand_in_nvrtc MODULE nvrtc.cpp)
target_compile_definitions(stand_in_nvrtc PRIVATE STAND_IN_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}"
                                                  STAND_IN_COMPILER="${CMAKE_CXX_COMPILER}")
target_link_libraries(stand_in_driver PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(stand_in_driver PROPERTIES OUTPUT_NAME cuda SUFFIX .so.1)
set_target_properties(stand_in_nvrtc PROPERTIES OUTPUT_NAME nvrtc SUFFIX .so.13)
set(stand_ins stand_in_driver stand_in_nvrtc)

find_path(FRIT_CUBLASLT_INCLUDE cublasLt.h HINTS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES include)
if(FRIT_CUBLASLT_INCLUDE)
  add_library(stand_in_blas MODULE blas.cpp)
  target_include_directories(stand_in_blas SYSTEM PRIVATE ${FRIT_CUBLASLT_INCLUDE} ${FRIT_CUBLASLT_INCLUDE}/cccl)
  target_link_libraries(stand_in_blas PRIVATE stand_in_driver)
  set_target_properties(stand_in_blas PROPERTIES OUTPUT_NAME cublasLt SUFFIX .so.13)
  list(APPEND stand_ins stand_in_blas)
endif()

add_library(stand_in_nccl MODULE nccl.cpp)
target_link_libraries(stand_in_nccl PRIVATE stand_in_driver)
set_target_properties(stand_in_nccl PROPERTIES OUTPUT_NAME nccl SUFFIX .so.2)
list(APPEND stand_ins stand_in_nccl)
find_path(FRIT_NCCL_INCLUDE nccl.h HINTS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES include)
if(FRIT_NCCL_INCLUDE AND EXISTS ${FRIT_NCCL_INCLUDE}/cuda_runtime.h)
  target_include_directories(stand_in_nccl SYSTEM PRIVATE ${FRIT_NCCL_INCLUDE} ${FRIT_NCCL_INCLUDE}/cccl)
  target_compile_definitions(stand_in_nccl PRIVATE STAND_IN_HAS_NCCL_H)
endif()

foreach(library ${stand_ins})
  frit_target(${library})
  set_target_properties(${library} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/stand-in)
  if(TARGET frit_python)
    add_dependencies(frit_python ${library})
  endif()
endforeach()
