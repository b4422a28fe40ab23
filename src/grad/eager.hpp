// The eager forms of the ops of expr_ops.hpp, which write to the caller's own containers:
//
//   op(exec, arguments..., Y)                          Y = op(arguments...)
//   op_adjoint(exec, arguments..., dY, cotangents...)  a cotangent for each matrix argument
//
// Inputs and outputs may have any format. A sparse output is computed at its own entries, so give a
// sparse input's cotangent as `A.with_values(v)`. Outputs are overwritten, and may not share memory
// with any other argument. Errors are thrown before an output is touched.
//
// These run the op's kernels through its rule, and so may allocate scratch memory on each call.
#pragma once

#include <spadix/grad/eager_algebra.hpp>
#include <spadix/grad/eager_indexing.hpp>
#include <spadix/grad/eager_pointwise.hpp>
#include <spadix/grad/eager_reductions.hpp>
#include <spadix/grad/transforms.hpp>
