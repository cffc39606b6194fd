# The manual's C++ snippets, as one program that tests/python/test_manual.py runs.
file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md)
set(reader ${PROJECT_SOURCE_DIR}/tests/python/manual.py)
if(NOT TARGET frit::mlx)
  set(devices_left_out mlx)
endif()
add_custom_command(OUTPUT snippets.cpp COMMAND ${Python_EXECUTABLE} ${reader} snippets.cpp ${devices_left_out}
                   DEPENDS ${reader} ${pages})

frit_executable(manual_snippets ${CMAKE_CURRENT_BINARY_DIR}/snippets.cpp)
target_link_libraries(manual_snippets PRIVATE $<TARGET_NAME_IF_EXISTS:frit_backend_mlx>)
# Snippets assert, show results that they do not use, and reuse names.
target_compile_options(manual_snippets PRIVATE -O0 -UNDEBUG -Wno-unused -Wno-shadow)
set_property(TARGET manual_snippets PROPERTY EXPORT_COMPILE_COMMANDS OFF) # Generated code is not linted.
