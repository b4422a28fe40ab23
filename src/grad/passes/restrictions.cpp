#include <spadix/formats/structure/algebra.hpp>
#include <spadix/formats/structure/selection.hpp>
#include <spadix/grad/ir/pattern_memo.hpp>
#include <spadix/grad/passes/restrictions.hpp>
#include <spadix/grad/rules/arithmetic.hpp>
#include <spadix/grad/rules/batches.hpp>
#include <spadix/grad/rules/custom_terms.hpp>
#include <spadix/grad/rules/dropout.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/extended.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/lookups.hpp>
#include <spadix/grad/rules/members.hpp>
#include <spadix/grad/rules/mosaic.hpp>
#include <spadix/grad/rules/pointwise.hpp>
#include <spadix/grad/rules/products.hpp>
#include <spadix/grad/rules/sparse_products.hpp>

namespace spadix::detail {
namespace {

using namespace term;

Terms inputs_at(const Term& x, const Support& support) {
  Terms inputs;
  for (const Term& input : x->inputs) {
    const Term& least = unbroadcast(input);
    inputs.push_back(is_one_number(least) ? broadcast(least, 1, support.nnz())
                                          : restrict_to(input, support));
  }
  return inputs;
}

/// A repeated column is an outer product with ones.
Term column_at(const Context& ctx, Term column, Support support) {
  constexpr Offset long_column = 1 << 20;  // shorter ones cost less than a new pattern does
  if (column->rows > long_column && !is_source(viewed(column)) && is_hypersparse(support)) {
    const Support rows{enclosing_rows(ctx, support, 1)};
    column = transpose(restrict_to(column, rows));
    support = {compact_rows(ctx, support).entries};
  }
  return sddmm(support, column, constant(1, column->scalar, support.cols(), 1));
}

Term broadcast_at(const Context& ctx, const Term& x, const Support& support) {
  const Term& least = x->inputs[0];
  if (least->rows == 1 && least->cols == 1) return broadcast(least, 1, support.nnz());
  return least->cols == 1 ? column_at(ctx, least, support)
                          : column_at(ctx, transpose(least), support.flipped());
}

Term concat_at(const Context& ctx, const Term& x, const Support& support) {
  Term total;
  Offset first = 0;
  for (const Term& part : x->inputs) {
    const Selection own = shifted_columns(ctx, support, -first, part->cols);
    const Term values = moved(own.from, restrict_to(part, own.to), support);
    total = total ? add(total, values) : values;
    first += part->cols;
  }
  return total;
}

Term spmm_at(const Context& ctx, const Term& y, const Support& mask) {
  const Value a{y->inputs[0], y->op->support()};
  const Term& x = y->inputs[1];
  if (mask.is_whole_rows() && !mask.transposed) {
    const Value rows = sparse_rows_of(ctx, a, mask.structure->row_list);
    return reshape(spmm(rows.support, rows.term, x), 1, mask.nnz());
  }
  // For each element the whole product is several times as fast, and so wins while it is small.
  const Offset offsets = is_hypersparse(a.support) ? 0 : y->rows;
  const double operands =
      a.term->size() + unbroadcast(x)->size() + static_cast<double>(mask.nnz() + offsets);
  if (y->size() <= 2 * operands) return nullptr;
  const auto [used, read] = over_read_rows(ctx, a, x);
  return masked(used.support, used.term, read, mask);
}

/// Null if there is no rule.
Term values_of(const Context& ctx, const Term& x, const Support& support) {
  switch (x->op->code) {
    case Code::pointwise:
      return apply(rule_of(*x), inputs_at(x, support));
    case Code::dropout:
      return dropout_factors_at(*x, support);
    case Code::transpose:
      return restrict_to(x->inputs[0], support.flipped());
    case Code::broadcast:
      return broadcast_at(ctx, x, support);
    case Code::slice: {
      const Term& all = x->inputs[0];
      check_sparse_extents("slice_columns", all->rows, all->cols);
      return restrict_to(all, shifted_columns(ctx, support, first_column_of(*x), all->cols).to);
    }
    case Code::concat:
      return concat_at(ctx, x, support);
    case Code::stop_gradient:
      return stop_gradient(restrict_to(x->inputs[0], support));
    case Code::surrogate: {
      if (x->inputs.size() == 2) return nullptr;  // the others are functions of single elements
      Terms inputs = inputs_at(x, support);
      const TensorType type{x->scalar, 1, support.nnz(), common_members(inputs)};
      return std::make_shared<Node>(x->op, std::move(inputs), type);
    }
    case Code::repeat:
      return restrict_to(x->inputs[0], support);
    case Code::member_sum:
      return member_sum(restrict_to(x->inputs[0], support), x->inputs[0]->members);
    case Code::densify:
      return moved(x->op->support(), x->inputs[0], support);
    case Code::gemm:
      return sddmm(support, x->inputs[0], transpose(x->inputs[1]));
    case Code::spmm:
      return spmm_at(ctx, x, support);
    case Code::sparse_product:
      return sparse_product_at(x, support);
    default:
      if (Term values = along_members_at(x, support)) return values;
      return is_pointwise_custom(x) ? custom_on(x, inputs_at(x->inputs[0], support))
                                    : mosaic_at(x, support);
  }
}

/// Past a few parts, each path through a graph could bring its own, and computing `x` once is
/// cheaper.
bool are_worth_it(const Setting& setting, const Term& x, const Terms& parts) {
  constexpr double overhead = 1 << 16;  // of a kernel and a pattern, in elements
  double cost = 0;
  for (const Term& part : parts) {
    if (part->is(Code::restriction) && setting.refuses(part->bytes())) return false;
    cost += part->size() + overhead;
  }
  const bool adds_no_paths = x->is(Code::densify) || x->is(Code::sparse_product);
  return parts.size() == 1 || adds_no_paths || cost < x->size();
}

bool are_disjoint_slices(Terms parts) {
  if (std::any_of(parts.begin(), parts.end(), [](const Term& x) { return !x->is(Code::slice); }))
    return false;
  std::sort(parts.begin(), parts.end(),
            [](const Term& a, const Term& b) { return first_column_of(*a) < first_column_of(*b); });
  const auto overlap = [](const Term& a, const Term& b) {
    return first_column_of(*a) + a->cols > first_column_of(*b);
  };
  return std::adjacent_find(parts.begin(), parts.end(), overlap) == parts.end();
}

/// The positions that a part reads. Those of a slice go down one column after another.
Support positions_of(const Setting& setting, const Term& part) {
  if (part->is(Code::restriction)) return part->op->support();
  const Term& x = part->inputs[0];
  const Offset first = first_column_of(*part);
  check_sparse_extents("slice_columns", x->rows, x->cols);
  const auto build = [&] { return row_range(setting.ctx, x->cols, x->rows, first, part->cols); };
  return {setting.patterns->fixed({"columns", {x->rows, x->cols, first, part->cols}}, build), true};
}

/// A product rounds differently in each kernel, and even at each place in one. So it is computed
/// once, on the union of the parts, and they look their values up.
Terms through_union(const Setting& setting, const Term& x, const Terms& parts) {
  std::vector<Support> supports;
  for (const Term& part : parts) {
    if (setting.refuses(part->bytes())) return {};
    supports.push_back(positions_of(setting, part));
  }
  const Support all = union_of(setting.ctx, supports.data(), supports.size());
  const Term values = values_of(setting.ctx, x, all);
  Terms found;
  for (std::size_t k = 0; values && k < parts.size(); ++k) {
    const Term own = moved(all, values, supports[k]);
    const Node& part = *parts[k];
    found.push_back(part.is(Code::slice) ? transpose(reshape(own, part.cols, part.rows)) : own);
  }
  return found;
}

}  // namespace

Terms elements_without_whole(const Setting& setting, const Term& x, const Terms& parts) {
  const bool is_product = x->is(Code::gemm) || x->is(Code::spmm);
  if (is_product && x->is_recomputed) return {};  // the first copy was computed whole
  // Many tiny products cost less whole than a walk over a pattern for each.
  constexpr Offset tiny = 64;
  if (x->is(Code::gemm) && x->members > tiny && member_size(x) <= tiny) return {};
  Terms found;
  if (x->is(Code::cast)) {
    for (const Term& part : parts) {
      const Term& all = x->inputs[0];
      found.push_back(cast(part->is(Code::slice) ? slice(all, first_column_of(*part), part->cols)
                                                 : restrict_to(all, part->op->support()),
                           x->scalar));
    }
    return found;
  }
  if (std::any_of(parts.begin(), parts.end(),
                  [](const Term& part) { return part->is(Code::slice); })) {
    if (!x->is(Code::gemm) || x->size() <= x->inputs[0]->size() + x->inputs[1]->size()) return {};
    if (are_disjoint_slices(parts)) {
      for (const Term& part : parts)
        found.push_back(
            gemm(x->inputs[0], slice(x->inputs[1], first_column_of(*part), part->cols)));
      return found;
    }
  }
  if (!are_worth_it(setting, x, parts)) return {};
  if (is_product) return through_union(setting, x, parts);
  for (const Term& part : parts) {
    found.push_back(values_of(setting.ctx, x, part->op->support()));
    if (!found.back()) return {};
  }
  return found;
}

}  // namespace spadix::detail
