frit_executable(example_generate generate.cpp)
