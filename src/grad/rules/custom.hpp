// The untyped half of custom_op.hpp.
#pragma once

#include <functional>
#include <optional>
#include <spadix/grad/ir/expr.hpp>
#include <string>

namespace spadix::detail {

struct CustomKernels {
  using Arrays = std::vector<Array>;
  /// Takes the operands, dy and v, of which the last two may be empty, and the arrays to write.
  using Kernel = std::function<void(const Context&, const Arrays&, const Arrays&, const Arrays&,
                                    const Arrays&)>;

  std::string name;
  ScalarType type;
  Kernel forward;
  Kernel adjoint;
  Kernel tangent;
  Kernel curvature;
  bool passes_result;  // to all but `forward`, after the operands
  bool is_pointwise;
  std::vector<int> keeps_zeros_of;
  /// If the op states them: one for each operand, or null where that is dense.
  std::optional<std::vector<StructurePtr>> patterns;
};

/// For `shape`: the operands, with something of one member's shape in place of each batch.
Exprs as_members(const std::string& op, Exprs operands);

Expr custom_expr(CustomKernels kernels, const Exprs& operands,
                 const std::optional<std::vector<std::int64_t>>& extents);

}  // namespace spadix::detail
