# The module that `distributed::init` opens under a launcher. Nothing else links MPI.

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI 3.0 QUIET COMPONENTS CXX)
if(NOT MPI_CXX_FOUND)
  message(STATUS "MPI was not found, so groups have one rank")
  return()
endif()

frit_sources(mpi_sources src/distributed/mpi)
add_library(frit_mpi MODULE ${mpi_sources})
frit_target(frit_mpi)
target_link_libraries(frit_mpi PRIVATE frit_core MPI::MPI_CXX Threads::Threads ${CMAKE_DL_LIBS})
set_property(GLOBAL APPEND PROPERTY FRIT_BACKENDS frit_mpi)
