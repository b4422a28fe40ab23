find_package(CLI11 REQUIRED)

add_library(example_common STATIC common/program.cpp)
target_include_directories(example_common PUBLIC .)
target_link_libraries(
  example_common
  PUBLIC spadix::spadix
  PRIVATE CLI11::CLI11)
spadix_compile_options(example_common)

function(spadix_add_example name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE example_common)
  spadix_compile_options(${name})
endfunction()

spadix_add_example(factorize topic_model/main.cpp topic_model/corpus.cpp topic_model/report.cpp)
if(SPADIX_ENABLE_MPI)
  spadix_add_example(distributed_factorize distributed_factorize.cpp)
  target_link_libraries(distributed_factorize PRIVATE spadix::dist)
endif()
spadix_add_example(gcn graph_network/main.cpp graph_network/graph.cpp)
spadix_add_example(recommender recommender.cpp)
spadix_add_example(sparse_linear sparse_linear.cpp)
spadix_add_example(heat_equation heat_equation/main.cpp heat_equation/simulation.cpp)
target_link_libraries(heat_equation PRIVATE ${spadix_kernels})

spadix_add_example(inverse_diffusion inverse_diffusion/main.cpp inverse_diffusion/mesh.cpp)
include(../cmake/suitesparse.cmake)
if(TARGET direct_solver)
  target_link_libraries(inverse_diffusion PRIVATE direct_solver)
endif()
