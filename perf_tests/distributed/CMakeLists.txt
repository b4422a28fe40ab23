add_executable(distributed_stencil stencil.cpp traffic.cpp)
target_link_libraries(distributed_stencil PRIVATE spadix::dist)
spadix_compile_options(distributed_stencil)

spadix_install_benchmark(distributed_stencil)
spadix_install_command(spadix-stencil distributed_stencil)
spadix_install_job(scaling.slurm build/release/perf_tests/distributed/distributed_stencil
                   spadix-stencil "[STRONG_SIDE] [WEAK_SIDE]")
if(spadix_has_HYPRE)
  target_compile_definitions(distributed_stencil PRIVATE SPADIX_HAS_HYPRE)
endif()
