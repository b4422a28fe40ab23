// Softmax over all the elements of each line, or over its stored entries, and cross-entropy.
#include <cmath>
#include <spadix/error.hpp>
#include <spadix/formats/structure/algebra.hpp>
#include <spadix/grad/rules/arithmetic.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/expr_ops.hpp>
#include <spadix/grad/rules/extremes.hpp>
#include <spadix/grad/rules/indexing.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/sums.hpp>

namespace spadix {

using namespace detail;

namespace {

Value normalized(const Value& x, Axes axes, bool as_log) {
  // The shift keeps exp from overflowing and does not change the result. A line of -inf gets none,
  // and its total of 0 counts as 1. Every other total is at least 1.
  const Term peaks = term::stop_gradient(peaks_of(x, axes));
  const Term shift =
      term::keep_if(peaks, term::greater(peaks, term::filled_like(peaks, -HUGE_VAL)));
  const Term shifted = term::subtract(x.term, spread(x, shift, axes));
  const Term powers = term::exp(shifted);
  const Term sums = sums_of({powers, x.support}, axes);
  const Term totals = term::add(sums, term::greater(term::filled_like(sums, 0.5), sums));
  return {as_log ? term::subtract(shifted, spread(x, term::log(totals), axes))
                 : term::divide(powers, spread(x, totals, axes)),
          x.support};
}

Expr softmax_expr(const char* op, const Expr& a, int axis, bool as_log) {
  const Axes axes = along(op, a, axis);
  return make_expr(op, shape_of(a), {a}, [=](const Setting& setting, const Values& in) {
    const Value& x = in[0];
    const Support lines = axes.cols ? x.support : x.support.flipped();
    if (!lines || !is_hypersparse(lines)) return normalized(x, axes, as_log);
    const Value compact{x.term, {compact_rows(setting.ctx, lines).entries}};
    return Value{normalized(compact, {false, true}, as_log).term, x.support};
  });
}

/// The rows to average over. Throws unless `logits` is a matrix.
double samples_of(const Expr& logits) {
  const Shape& shape = shape_of(logits);
  if (shape.rank != 2) {
    fail("cross_entropy", "the logits are ", to_string(shape), " but must be samples x classes");
  }
  return std::max(static_cast<double>(shape.rows), 1.0);
}

}  // namespace

Expr softmax(const Expr& a, int axis) { return softmax_expr("softmax", to_dense(a), axis, false); }
Expr log_softmax(const Expr& a, int axis) {
  return softmax_expr("log_softmax", to_dense(a), axis, true);
}

Expr stored::softmax(const Expr& a, int axis) {
  return softmax_expr("stored::softmax", a, axis, false);
}
Expr stored::log_softmax(const Expr& a, int axis) {
  return softmax_expr("stored::log_softmax", a, axis, true);
}

Expr cross_entropy(const Expr& logits, const IndexView& labels) {
  const double samples = samples_of(logits);
  const Shape& shape = shape_of(logits);
  if (labels.shape != Shape{1, 1, shape.rows}) {
    fail("cross_entropy", "the logits are ", to_string(shape),
         ", so the labels must be a vector of ", shape.rows, ", not ", to_string(labels.shape));
  }
  IndexView column = labels;
  column.shape = {2, shape.rows, 1};
  return sum(gather_expr("cross_entropy", log_softmax(logits), 1, column)) / -samples;
}

Expr cross_entropy(const Expr& logits, const Expr& targets) {
  const double samples = samples_of(logits);
  check_same_shape("cross_entropy", logits, targets);
  // A class of probability 0 adds nothing, even if its logit is -inf.
  const Expr terms =
      make_expr("cross_entropy", shape_of(logits), {targets, log_softmax(logits)},
                [](const Setting&, const Values& in) {
                  return Value{term::times(in[0].term, on_support_of(in[0], in[1])), in[0].support};
                });
  return sum(terms) / -samples;
}

}  // namespace spadix
