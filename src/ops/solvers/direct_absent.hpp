#pragma once

#include <spadix/ops/solvers/linear_system.hpp>

namespace spadix::detail {

[[noreturn]] inline void refuse_without_mumps(const char* op, const char* what = "a direct solve") {
  throw SolveFailure(join("spadix::", op, ": ", what, " needs MUMPS, and this spadix was built ",
                          "without it; install the sequential MUMPS (libmumps-seq-dev on Debian) ",
                          "and configure with -DSPADIX_ENABLE_MUMPS=ON"));
}

}  // namespace spadix::detail
