# Read by find_package(frit). frit::frit is everything; frit::core leaves out files, text and models.

include(${CMAKE_CURRENT_LIST_DIR}/frit-targets.cmake)
if(NOT TARGET frit::frit)
  add_library(frit::frit ALIAS frit::core)
endif()
