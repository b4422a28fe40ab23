# An MPI application outside the build, which knows only the installed package.
cmake_minimum_required(VERSION 3.23)
project(consumer LANGUAGES CXX)

find_package(spadix 0.1 REQUIRED COMPONENTS dist)
add_executable(consumer "${PROGRAM}")
target_link_libraries(consumer PRIVATE spadix::dist)
