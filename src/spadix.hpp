// All of spadix but the part that needs MPI, which is <spadix/dist/dist.hpp>.
#pragma once

#include <spadix/error.hpp>
#include <spadix/formats/convert.hpp>
#include <spadix/formats/coo.hpp>
#include <spadix/formats/csr.hpp>
#include <spadix/formats/dense.hpp>
#include <spadix/formats/hybrid.hpp>
#include <spadix/formats/kokkos_kernels.hpp>
#include <spadix/formats/pattern.hpp>
#include <spadix/formats/transposed.hpp>
#include <spadix/grad/block_diagonal.hpp>
#include <spadix/grad/check_gradients.hpp>
#include <spadix/grad/checkpoint.hpp>
#include <spadix/grad/custom_op.hpp>
#include <spadix/grad/eager.hpp>
#include <spadix/grad/expr_ops.hpp>
#include <spadix/grad/factorize.hpp>
#include <spadix/grad/options.hpp>
#include <spadix/grad/solve.hpp>
#include <spadix/grad/systems.hpp>
#include <spadix/grad/transforms.hpp>
#include <spadix/io/matrix_market.hpp>
#include <spadix/ops/sddmm.hpp>
#include <spadix/ops/spmm.hpp>
#include <spadix/optim/lbfgs.hpp>
#include <spadix/optim/optimizers.hpp>
