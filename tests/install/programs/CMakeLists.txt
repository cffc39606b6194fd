# A user's programs: on an installed frit, or within ../parent.

cmake_minimum_required(VERSION 3.24)
project(programs LANGUAGES CXX)

if(PROJECT_IS_TOP_LEVEL)
  find_package(frit 0.1 REQUIRED)
endif()

add_executable(generate generate.cpp)
target_link_libraries(generate PRIVATE frit::frit)

add_executable(core_only core_only.cpp)
target_link_libraries(core_only PRIVATE frit::core)
