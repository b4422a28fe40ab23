#include <mpi.h>

#include <cstdlib>
#include <spadix/dist/environment.hpp>

#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

namespace spadix::detail {

// Any thread may ask these four questions, at any thread level.
const char* why_mpi_is_barred() {
  int flag = 0;
  MPI_Initialized(&flag);
  if (flag == 0) return "MPI is not initialized: the application calls MPI_Init first";
  MPI_Finalized(&flag);
  if (flag != 0) return "MPI has been finalized";
  // MPI_Init gives MPI_THREAD_SINGLE. That passes for FUNNELED, as no kernel's thread calls MPI.
  int level = MPI_THREAD_SINGLE;
  MPI_Query_thread(&level);
  if (level >= MPI_THREAD_SERIALIZED) return nullptr;
  MPI_Is_thread_main(&flag);
  if (flag != 0) return nullptr;
  return "only the thread that initialized MPI may call it at this thread level: make the call "
         "there, or ask MPI_Init_thread for MPI_THREAD_SERIALIZED";
}

bool is_gpu_aware([[maybe_unused]] std::string_view device) {
#if defined(MPIX_CUDA_AWARE_SUPPORT) && MPIX_CUDA_AWARE_SUPPORT
  return device == "Cuda" && MPIX_Query_cuda_support() == 1;
#elif defined(MPICH_VERSION)
  // Cray's MPICH takes a GPU's memory only if this is set.
  if (const char* enabled = std::getenv("MPICH_GPU_SUPPORT_ENABLED"))
    return std::string_view(enabled) == "1";
  int supported = 0;
#if defined(MPIX_GPU_SUPPORT_CUDA) && !defined(CRAY_MPICH_VERSION)
  if (device == "Cuda") MPIX_GPU_query_support(MPIX_GPU_SUPPORT_CUDA, &supported);
#endif
  return supported != 0;
#else
  return false;
#endif
}

}  // namespace spadix::detail
