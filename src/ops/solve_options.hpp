// The options of `solve` and `solve_triangular`.
#pragma once

#include <spadix/ops/solvers/options.hpp>
