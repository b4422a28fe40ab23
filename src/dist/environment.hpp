// What the MPI library allows.
#pragma once

#include <string_view>

namespace spadix::detail {

/// Null if this thread may call MPI now.
const char* why_mpi_is_barred();

/// Whether MPI, which must be running, takes the memory of the execution space of that name.
bool is_gpu_aware(std::string_view device);

}  // namespace spadix::detail
