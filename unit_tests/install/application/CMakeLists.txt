# An application outside spadix's build. It fetches spadix from GIT_URL, or else finds an install.
cmake_minimum_required(VERSION 3.23)
project(application LANGUAGES CXX)
set(CMAKE_CXX_EXTENSIONS OFF)

if(DEFINED GIT_URL)
  include(fetch.cmake)
else()
  find_package(spadix ${WANTED_VERSION} REQUIRED)
endif()

foreach(program likelihood direct)
  add_executable(${program} ${program}.cpp)
  target_link_libraries(${program} PRIVATE spadix::spadix)
endforeach()
