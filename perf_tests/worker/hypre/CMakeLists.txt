# A program of its own, which mpiexec starts. cmake/hypre.cmake has found the library. It has its own
# folder because every program in the one above is linked to MKL.
add_executable(compare_hypre ../hypre_worker.cpp ../systems.cpp)
set_target_properties(compare_hypre PROPERTIES RUNTIME_OUTPUT_DIRECTORY ../..)
target_compile_features(compare_hypre PRIVATE cxx_std_17)
target_include_directories(compare_hypre SYSTEM PRIVATE "${SPADIX_HYPRE_INCLUDE_DIR}")
target_link_libraries(compare_hypre PRIVATE ${SPADIX_HYPRE_LIBRARY} MPI::MPI_CXX)
spadix_compile_options(compare_hypre)
spadix_install_benchmark(compare_hypre)
add_dependencies(compare_worker compare_hypre)
