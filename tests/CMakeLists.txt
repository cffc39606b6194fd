set(FRIT_GOOGLETEST_SOURCE "" CACHE PATH "GoogleTest's sources, for a target that the installed library does not fit")
if(FRIT_GOOGLETEST_SOURCE)
  add_subdirectory(${FRIT_GOOGLETEST_SOURCE} googletest EXCLUDE_FROM_ALL)
  target_compile_options(gtest PRIVATE -O0)
  target_compile_options(gmock PRIVATE -O0)
else()
  find_package(GTest REQUIRED)
endif()

# These take their expected values from long double, which on Apple silicon is no wider than double.
include(CheckTypeSize)
check_type_size("long double" FRIT_LONG_DOUBLE_BYTES BUILTIN_TYPES_ONLY)
set(need_wide_floats "/kernel/(elements|inexact_device|math)_test[.]cpp$")

# One program for each folder, named after it.
function(frit_tests folder library)
  frit_sources(sources tests/${folder})
  if(FRIT_LONG_DOUBLE_BYTES EQUAL 8)
    list(FILTER sources EXCLUDE REGEX ${need_wide_floats})
  endif()
  if(NOT sources)
    return()
  endif()
  add_executable(${folder}_tests ${sources})
  frit_target(${folder}_tests)
  target_compile_options(${folder}_tests PRIVATE -O0)
  target_include_directories(${folder}_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(${folder}_tests PRIVATE ${library} GTest::gmock GTest::gtest_main)
  get_property(backends GLOBAL PROPERTY FRIT_BACKENDS)
  add_dependencies(${folder}_tests ${backends})
  add_test(NAME ${folder} COMMAND ${folder}_tests --gtest_brief=1)
  set_tests_properties(${folder} PROPERTIES ENVIRONMENT FRIT_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache)
endfunction()

foreach(folder dtype kernel graph device schedule runtime ops transform custom nn threads)
  frit_tests(${folder} frit::core)
endforeach()
# PoCL takes about a second over each kernel, so it is spared the tests that make the most. The program runs them all.
set_property(TEST custom APPEND PROPERTY ENVIRONMENT
             "GTEST_FILTER=-*EachElement*/opencl*:*Math*/opencl*:*OnlyChecks*/opencl*:*Vmap/opencl*:*RmsNorm*/opencl*")
if(FRIT_MODELS)
  foreach(folder io text models train)
    frit_tests(${folder} frit::frit)
  endforeach()
  # Open MPI's variables let it run as root, and start more ranks than there are cores.
  if(TARGET frit_mpi AND MPIEXEC_EXECUTABLE)
    foreach(ranks 2 4)
      add_test(NAME train_on_${ranks}_ranks COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks}
                                                    $<TARGET_FILE:train_tests> --gtest_brief=1 --gtest_filter=DataParallel.*)
      set_property(TEST train_on_${ranks}_ranks PROPERTY ENVIRONMENT FRIT_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache
                   OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1)
      # Open MPI keeps no frame pointers, and only whole stacks tell its leaks from frit's.
      set_property(TEST train_on_${ranks}_ranks PROPERTY ENVIRONMENT_MODIFICATION
                   ASAN_OPTIONS=path_list_append:fast_unwind_on_malloc=0)
    endforeach()
  endif()
endif()

if(NOT FRIT_CPU)
  include(without_cpu.cmake)
endif()

# Kernels for other processors go through the cpu back end's compiler. Only this test links other processors'
# code generators, which would add much to the size of the back end.
if(FRIT_CPU)
  frit_tests(processors frit::core)
  find_program(FRIT_OBJDUMP llvm-objdump HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)
  llvm_map_components_to_libnames(code_generators X86CodeGen AArch64CodeGen)
  frit_link_compiler(processors_tests)
  target_link_libraries(processors_tests PRIVATE ${code_generators}
                        "$<FILTER:$<TARGET_OBJECTS:frit_backend_cpu>,INCLUDE,/(compiler|loaded_object|mlir_lowering)[.]cpp>")
  target_compile_definitions(processors_tests PRIVATE FRIT_OBJDUMP="${FRIT_OBJDUMP}")
endif()

# The sweep of the math functions' errors shares the tests' references, and is built only when named.
if(FRIT_CPU)
  add_executable(frit_ulp EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/bench/ulp.cpp)
  frit_target(frit_ulp)
  target_include_directories(frit_ulp PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(frit_ulp PRIVATE frit::core)
  add_dependencies(frit_ulp frit_backend_cpu)

  add_executable(frit_overhead EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/bench/overhead.cpp)
  frit_target(frit_overhead)
  target_link_libraries(frit_overhead PRIVATE frit::core)
  add_dependencies(frit_overhead frit_backend_cpu)
endif()

# The loops that `device_throughput` is compared with are written for this processor alone.
if(FRIT_CPU AND CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_executable(frit_throughput_by_hand EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/bench/throughput.cpp)
  frit_target(frit_throughput_by_hand)
  target_compile_options(frit_throughput_by_hand PRIVATE -march=native)
  target_link_libraries(frit_throughput_by_hand PRIVATE frit::core Threads::Threads)
  add_dependencies(frit_throughput_by_hand frit_backend_cpu)
endif()

# The model of a GPU uses GCC's own built-ins.
if(FRIT_CUDA AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  add_subdirectory(cuda/stand_in)
  add_dependencies(custom_tests stand_in_driver stand_in_nvrtc)
  add_test(NAME custom_on_cuda_stand_in COMMAND custom_tests --gtest_brief=1 --gtest_filter=*Language*/cuda*)
  set_tests_properties(custom_on_cuda_stand_in PROPERTIES ENVIRONMENT
                       "FRIT_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache;LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/stand-in")
endif()

if(FRIT_CPU)
  add_subdirectory(accelerate)
endif()

if(TARGET frit_backend_vulkan)
  add_subdirectory(vulkan)
endif()

if(TARGET frit_backend_opencl)
  add_subdirectory(opencl)
endif()

if(TARGET frit_backend_mlx)
  frit_tests(mlx_interop frit::mlx)
  add_executable(frit_mlx_block EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/bench/mlx_block.cpp)
  frit_target(frit_mlx_block)
  target_link_libraries(frit_mlx_block PRIVATE frit::mlx)
endif()

if(FRIT_PYTHON AND FRIT_MODELS AND FRIT_CPU)
  add_subdirectory(manual)
endif()
