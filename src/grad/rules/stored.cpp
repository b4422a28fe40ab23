// Reductions and maps over the stored entries alone.
#include <spadix/error.hpp>
#include <spadix/grad/rules/arithmetic.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/extremes.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/pointwise.hpp>
#include <spadix/grad/rules/products.hpp>
#include <spadix/grad/rules/shapes.hpp>
#include <spadix/grad/rules/sparse_products.hpp>
#include <spadix/grad/rules/stored.hpp>
#include <spadix/grad/rules/sums.hpp>

namespace spadix {

using namespace detail;

namespace {

/// Unlike a product with -1, this leaves 0 without a sign.
Term negated(const Term& x) { return term::subtract(term::filled_like(x, 0), x); }

Term least_of(const Value& x, Axes axes) {
  return negated(peaks_of({negated(x.term), x.support}, axes));
}

/// How many entries each line stores, but at least 1.
Term counts_of(const Value& x, Axes axes) {
  const Term counts = sums_of({term::filled_like(x.term, 1), x.support}, axes);
  return term::maximum(counts, term::filled_like(counts, 1));
}

Term means_of(const Value& x, Axes axes) {
  return term::divide(sums_of(x, axes), counts_of(x, axes));
}

}  // namespace

Value detail::stored_product(const Setting& setting, const Value& a, const Value& b,
                             Reduce reduce) {
  if (reduce == Reduce::sum) return product_value(setting, a, b);
  if (a.support && b.support) {
    fail("stored::matmul", "both operands are sparse, but a mean, max or min needs one dense");
  }
  if (b.support) {
    return transposed_value(
        stored_product(setting, transposed_value(b), transposed_value(a), reduce));
  }
  if (reduce == Reduce::mean) {
    const Term counts = term::broadcast(counts_of(a, {false, true}), a.rows(), b.cols());
    return {term::divide(product_value(setting, a, b).term, counts), {}};
  }
  const auto [entries, x] =
      over_read_rows(setting.ctx, all_stored(setting, "stored::matmul", a), b.term);
  if (reduce == Reduce::max) return {max_product_of(entries, x), {}};
  return {negated(max_product_of({negated(entries.term), entries.support}, x)), {}};
}

namespace stored {

Expr max(const Expr& a) { return reduction("stored::max", a, {true, true}, peaks_of); }
Expr min(const Expr& a) { return reduction("stored::min", a, {true, true}, least_of); }
Expr mean(const Expr& a) {
  return reduction("stored::mean", a, {true, true}, means_of, Linearity::linear);
}

Expr max(const Expr& a, int axis) {
  return reduction("stored::max", a, along("stored::max", a, axis), peaks_of);
}
Expr min(const Expr& a, int axis) {
  return reduction("stored::min", a, along("stored::min", a, axis), least_of);
}
Expr mean(const Expr& a, int axis) {
  return reduction("stored::mean", a, along("stored::mean", a, axis), means_of, Linearity::linear);
}

Expr map(const Expr& a, const std::function<Expr(const Expr&)>& function) {
  const char* op = "stored::map";
  if (!function) fail(op, "the function is empty");
  const Expr mapped = function(a);
  const Shape shape = broadcast_shape(op, {a, mapped});
  if (shape.member() != shape_of(a).member()) {
    fail(op, "the operand is ", to_string(shape_of(a)), " but the function returns ",
         to_string(shape_of(mapped)));
  }
  return make_expr(
      op, shape, {real_expr(a), mapped},
      [shape](const Setting&, const Values& in) {
        const Support& support = in[0].support;
        return Value{support
                         ? values_at(in[1], support)
                         : term::broadcast(dense_term(with_pattern(in[1])), shape.rows, shape.cols),
                     support};
      },
      Linearity::linear, 0b10);
}

Expr matmul(const Expr& a, const Expr& b, Reduce reduce) {
  if (reduce == Reduce::max || reduce == Reduce::min) check_real("stored::matmul", {a, b});
  return product_expr("stored::matmul", a, b,
                      [reduce](const Setting& setting, const Value& left, const Value& right) {
                        return stored_product(setting, left, right, reduce);
                      });
}

}  // namespace stored
}  // namespace spadix
