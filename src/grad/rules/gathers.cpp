// gather and scatter_add. Indices that all the members of a batch share are positions in one
// matrix. Any others are positions in the tall matrix of all the members.
#include <spadix/error.hpp>
#include <spadix/formats/structure/member_positions.hpp>
#include <spadix/formats/structure/selection.hpp>
#include <spadix/formats/structure/validation.hpp>
#include <spadix/grad/ir/pattern_memo.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/expr_ops.hpp>
#include <spadix/grad/rules/indexing.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/lookups.hpp>
#include <spadix/grad/rules/reshapes.hpp>

namespace spadix {

using namespace detail;

namespace {

/// The elements of an operand that `gather` reads.
struct Elements {
  Elements(const char* its_op, const Expr& a, int numpy_axis, IndexView its_indices)
      : op(its_op),
        shape(shape_of(a)),
        axis(matrix_axis(op, a, numpy_axis)),
        indices(std::move(its_indices)),
        read(indices.shape) {
    check_sparse_extents(op, shape.rows, shape.cols);
    const Shape& given = indices.shape;
    const auto refuse = [&](const std::string& reason) {
      fail(op, "the operand is ", to_string(shape), " and the indices are ", to_string(given),
           reason);
    };
    const bool is_within = axis != batch_axis;
    are_shared = is_within && given.members == 1;
    if (are_shared && shape.rank == 3 && given.rank >= 2) read = given.batch_of(shape.members);
    if (read.rank != shape.rank || (axis != 1 && given.cols > shape.cols) ||
        (axis != 0 && given.rows > shape.rows)) {
      refuse(
          join(", but they must have its rank and, off axis ", numpy_axis, ", at most its extent"));
    }
    if (is_within && shape.members != 1 && read.members != shape.members)
      refuse(", whose batches do not broadcast: they must be equally long, or one must be 1");
    if (!are_shared) check_sparse_extents(op, shape.members * shape.rows, shape.cols);
  }

  StructurePtr positions(const Setting& setting) const {
    const Context& ctx = setting.ctx;
    const Shape& given = indices.shape;
    const char* unit = shape.rank == 1 ? "elements"
                       : axis == 0     ? "rows"
                       : axis == 1     ? "columns"
                                       : "members";
    const Offset bound = axis == 0 ? shape.rows : axis == 1 ? shape.cols : shape.members;
    const auto validate = [&](const StructurePtr& last) {
      return validated_list(ctx, op, indices.integers, bound, unit, last);
    };
    if (are_shared) {
      return setting.patterns->indexed(
          ctx, op, {"elements", {shape.rows, shape.cols, given.rows, given.cols, axis}}, indices,
          validate, [&](const StructurePtr& list) {
            return indexed_positions(ctx, shape.rows, shape.cols, *list, given.cols, axis);
          });
    }
    const int own = axis == batch_axis ? 0 : axis + 1;
    constexpr std::array names{"along members", "down members", "across members"};
    return setting.patterns->indexed(
        ctx, op,
        {names[own],
         {shape.rows << 32 | shape.cols, shape.members, given.rows, given.cols, given.members}},
        indices, validate, [&](const StructurePtr& list) {
          return positions_in_batch(ctx, shape, *list, given, own);
        });
  }

  /// Whether the positions of all the members together leave most of a member out.
  bool are_few() const {
    return 4 * static_cast<double>(indices.integers.count) <
           static_cast<double>(shape.rows) * static_cast<double>(shape.cols);
  }

  Term gathered_from(const Setting& setting, Value x) const {
    const Context& ctx = setting.ctx;
    StructurePtr at = positions(setting);
    if (are_shared) return looked_up(setting, x, at, read.rows, read.cols);

    if (x.is_deferred() || (!x.support && !is_stored_table(x.term) && are_few())) {
      const Support any = positions_of_any_member(ctx, at, shape.rows);
      x = {values_at(x, any), any};
    }
    const Offset members = shape.members;
    const Term all = repeated(x.term, members);
    Value tall;
    if (x.support) {
      check_sparse_extents(op, members * x.support.structure->rows, shape.cols);
      if (x.support.transposed && members > 0) at = with_members_transposed(ctx, at, members);
      tall = {term::regroup(all, 1, 1, members * all->cols),
              in_each_member(ctx, x.support.structure, members)};
    } else {
      tall = {term::regroup(all, 1, at->rows, at->cols), {}};
    }
    if (at->nnz == 0 && x.support)
      return term::regroup(term::slice(tall.term, 0, 0), read.members, read.rows, read.cols);
    return term::regroup(looked_up(setting, tall, at, 1, at->nnz), read.members, read.rows,
                         read.cols);
  }

  /// Each element of `source` where it would be read. It may be dense if `is_dense`.
  Value scattered_from(const Setting& setting, const Term& source, bool is_dense) const {
    const Context& ctx = setting.ctx;
    const StructurePtr at = positions(setting);
    const Term whole = term::broadcast(source, read.rows, read.cols);
    if (are_shared) return scattered(ctx, term::reshape(whole, 1, at->nnz), at);

    const Value tall =
        scattered(ctx, term::regroup(repeated(whole, read.members), 1, 1, at->nnz), at);
    if (is_dense && !are_few())
      return {term::regroup(dense_term(tall), shape.members, shape.rows, shape.cols), {}};
    const StructurePtr any = positions_of_any_member(ctx, at, shape.rows);
    setting.guard(op, "values on one pattern, in an array", shape.members, any->nnz,
                  static_cast<double>(shape.members) * static_cast<double>(any->nnz));
    const Term all = values_at(tall, in_each_member(ctx, any, shape.members));
    return {term::regroup(all, shape.members, 1, any->nnz), any};
  }

  const char* op;
  Shape shape;
  int axis;
  IndexView indices;
  Shape read;
  bool are_shared;  // by all the members
};

}  // namespace

Expr detail::gather_expr(const char* op, const Expr& a, int axis, const IndexView& indices) {
  const Elements elements(op, a, axis, indices);
  const auto lower = [elements](const Setting& setting, const Values& in) {
    return Value{elements.gathered_from(setting, in[0]), {}};
  };
  return indexed_expr(op, elements.read, {a}, indices, lower, 0b1);
}

Expr gather(const Expr& a, int axis, const IndexView& indices) {
  return gather_expr("gather", a, axis, indices);
}

Expr scatter_add(const Expr& a, int axis, const IndexView& indices, const Expr& source) {
  const char* op = "scatter_add";
  Elements elements(op, a, axis, indices);
  const Shape& given = shape_of(source);
  const Shape& read = elements.read;
  const bool members_fit = given.members == 1 || given.members == read.members ||
                           (elements.are_shared && read.members == 1);
  if (given.rank != 0 && (given.member() != read.member() || !members_fit)) {
    fail(op, "the source is ", to_string(given), " but must be a scalar or ", to_string(read),
         ", like the indices");
  }
  if (elements.are_shared) {
    const auto lower = [elements](const Setting& setting, const Values& in) {
      return elements.scattered_from(setting, dense_term(in[0]), false);
    };
    return a +
           indexed_expr(op, batched(op, shape_of(a).member(), {source}), {source}, indices, lower);
  }
  if (elements.axis != batch_axis) elements.shape.members = read.members;
  check_sparse_extents(op, elements.shape.members * elements.shape.rows, elements.shape.cols);
  const auto lower = [elements](const Setting& setting, const Values& in) {
    return elements.scattered_from(setting, dense_term(in[0]), !in[1].support);
  };
  return a + indexed_expr(op, elements.shape, {source, real_expr(a)}, indices, lower);
}

}  // namespace spadix
