#pragma once

#include <spadix/grad/ir/formula.hpp>
#include <spadix/grad/rules/expr_ops.hpp>

namespace spadix::detail {

/// Lowers `stored::matmul` of two matrices.
Value stored_product(const Setting& setting, const Value& a, const Value& b, Reduce reduce);

}  // namespace spadix::detail
