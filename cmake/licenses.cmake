# Installs frit's licence, and those of the code that its files hold or that a wheel bundles.

if(SKBUILD)
  set(folder ${SKBUILD_METADATA_DIR}/licenses)
else()
  set(folder ${CMAKE_INSTALL_DATADIR}/doc/frit)
  install(FILES LICENSE DESTINATION ${folder} RENAME copyright)
endif()

# Installs, if `target` is built, the notice of each NAME:PACKAGE as Debian and Ubuntu keep it.
function(frit_licenses target)
  if(NOT TARGET ${target})
    return()
  endif()
  foreach(entry ${ARGN})
    string(REGEX MATCH "(.*):(.*)" entry ${entry})
    file(REAL_PATH /usr/share/doc/${CMAKE_MATCH_2}/copyright notice)
    install(FILES ${notice} DESTINATION ${folder}/third-party RENAME ${CMAKE_MATCH_1}.txt OPTIONAL)
  endforeach()
endfunction()

frit_licenses(frit_backend_cpu llvm:llvm-19-dev mlir:libmlir-19-dev)
frit_licenses(frit_backend_opencl opencl-headers:opencl-c-headers)
frit_licenses(frit_backend_vulkan glslang:glslang-dev shaderc:libshaderc-dev spirv-headers:spirv-headers
              spirv-tools:spirv-tools vulkan-headers:libvulkan-dev)
frit_licenses(frit cli11:libcli11-dev nlohmann-json:nlohmann-json3-dev protobuf:libprotobuf-dev)
if(SKBUILD)
  frit_licenses(frit_backend_cpu zstd:libzstd-dev)
  frit_licenses(frit jpeg:libjpeg-dev pcre2:libpcre2-dev png:libpng-dev utf8proc:libutf8proc-dev)
endif()
# Several notices only point to it.
install(FILES /usr/share/common-licenses/Apache-2.0 DESTINATION ${folder}/third-party RENAME Apache-2.0.txt OPTIONAL)
