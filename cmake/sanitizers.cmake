# What the presets `address` and `thread` need beside their flags. They name this file in
# CMAKE_PROJECT_frit_INCLUDE, so no other build reads it.

if(NOT CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  message(FATAL_ERROR "The sanitizer presets need GCC, but the compiler is ${CMAKE_CXX_COMPILER_ID}")
endif()

function(frit_adapt_to_sanitizers)
  # Reading these once takes a third off the build.
  set(headers algorithm array atomic bit chrono cmath functional map memory mutex numeric optional ranges span
              sstream string string_view unordered_map unordered_set variant vector)
  list(TRANSFORM headers REPLACE ".+" "<\\0>")
  foreach(target frit_core frit frit_python frit_cli frit_backend_cpu frit_backend_cuda frit_backend_mlx
                 frit_backend_opencl frit_backend_vulkan frit_backend_webgpu)
    if(TARGET ${target})
      target_precompile_headers(${target} PRIVATE ${headers})
    endif()
  endforeach()

  # With this macro LLVM's inline allocators poison memory, which its prebuilt libraries hand out without
  # unpoisoning. The code is checked all the same.
  foreach(target frit_backend_cpu processors_tests)
    if(TARGET ${target})
      target_compile_options(${target} PRIVATE -U__SANITIZE_ADDRESS__)
    endif()
  endforeach()
endfunction()

cmake_language(DEFER CALL frit_adapt_to_sanitizers)
