// What the ops over a distributed matrix share: their base, and the checks of their operands.
#pragma once

#include <spadix/dist/collective.hpp>
#include <spadix/dist/halo.hpp>
#include <spadix/error.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/reshapes.hpp>

namespace spadix::detail {

using HaloPtr = std::shared_ptr<const Halo>;

struct HaloOp : Collective {
  HaloOp(const Lineage& its_lineage, HaloPtr its_halo)
      : Collective(its_lineage), halo(std::move(its_halo)) {}
  Support support() const final { return halo->pattern; }
  Signature signature(const Node& self) const override { return {halo->number, 0, self.cols}; }

  HaloPtr halo;
};

/// The roles in <y, A x>. A product computes one from the two that follow it.
enum Role : std::size_t { of_values, of_y, of_x };

/// y x^T at the entries of the matrix.
Term outer_product_at(const Lineage& lineage, const HaloPtr& halo, const Term& y, const Term& x);

// Local shapes are checked when an expression is lowered, since the ranks can then tell each other.

inline void check_group(const Setting& setting, const char* op, const Links& links) {
  if (&group_of(setting.ctx, op) != links.group.get())
    fail(op, "the matrix or assembly was built on another dist::Communicator than the call's");
}

/// A vector, a matrix or a batch with a row for each of the rank's own rows or columns.
struct DenseOperand {
  DenseOperand(const char* its_op, const char* its_name, const Expr& x, Role its_role)
      : op(its_op), name(its_name), shape(shape_of(x)), role(its_role) {
    if (shape.rank == 0) fail(op, name, " is a scalar, but must be a vector or a matrix");
  }

  Shape result_shape(Offset rows) const {
    return shape.rank == 1 ? Shape{1, 1, rows} : Shape{shape.rank, rows, shape.cols, shape.members};
  }
  /// The inverse of `columns`.
  Value result(const Term& columns) const {
    if (shape.members == 1) return {shape.rank == 1 ? term::transpose(columns) : columns, {}};
    return {term::exchange(term::regroup(columns, columns->rows, shape.members, shape.cols)), {}};
  }
  /// A vector becomes one column.
  Term as_matrices(const Value& x) const {
    return shape.rank == 1 ? term::transpose(dense_term(x)) : dense_term(x);
  }
  Term side_by_side(const Term& all) const {
    if (shape.members == 1) return all;
    return term::regroup(term::exchange(all), 1, all->rows, all->members * all->cols);
  }
  Term columns(const Setting& setting, const Halo& halo, const Value& x) const {
    return side_by_side(members(setting, halo, x));
  }
  /// `as_matrices`, once the shape is checked.
  Term members(const Setting& setting, const Halo& halo, const Value& x) const {
    check_group(setting, op, halo);
    Term term = as_matrices(x);
    const Offset own = role == of_y ? halo.own_rows : halo.own_cols;
    if (term->rows != own) {
      fail(op, name, " is ", to_string(shape), ", but the rank owns ", own, " of A's ",
           role == of_y ? "rows" : "columns");
    }
    if (term->members * term->cols > max_extent)
      fail(op, name, " has more than ", max_extent, " columns");
    return term;
  }

  const char* op;
  const char* name;
  Shape shape;
  Role role;
};

inline Term values_of(const char* op, const Halo& halo, const Value& local) {
  if (local.rows() != halo.pattern.rows() || local.cols() != halo.pattern.cols()) {
    fail(op, "with_local was given ", local.rows(), " x ", local.cols(), ", but local() is ",
         halo.pattern.rows(), " x ", halo.pattern.cols());
  }
  return values_at(local, halo.pattern);
}

}  // namespace spadix::detail
