// Softmax over all the elements of each line, or over its stored entries, and cross-entropy.
#include <cmath>
#include <spadix/error.hpp>
#include <spadix/formats/structure/algebra.hpp>
#include <spadix/grad/ir/reach.hpp>
#include <spadix/grad/rules/arithmetic.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/expr_ops.hpp>
#include <spadix/grad/rules/extremes.hpp>
#include <spadix/grad/rules/indexing.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/members.hpp>
#include <spadix/grad/rules/reshapes.hpp>
#include <spadix/grad/rules/rewritten.hpp>
#include <spadix/grad/rules/row_softmax.hpp>
#include <spadix/grad/rules/shapes.hpp>
#include <spadix/grad/rules/softmax.hpp>
#include <spadix/grad/rules/sums.hpp>

namespace spadix {

using namespace detail;

namespace {

/// The inputs are the result and the logits.
struct Softmax final : term::Identity {
  Softmax(Support support, Axes its_axes, bool as_log)
      : entries(std::move(support)), axes(its_axes), is_log(as_log) {}
  bool has_derivative(std::size_t input) const override { return input == 1; }
  Attributes attributes() const override {
    return {number_of(entries), axes.rows, axes.cols, is_log};
  }

  Term adjoint(const Term& self, const Term& g, std::size_t) const override {
    using namespace term;
    const Term p = is_log ? exp(self) : self;
    const auto centred = [&](const Term& d) {
      const Value x{d, entries};
      return subtract(d, times_if_both(spread(x, sums_of(x, axes), axes), p));
    };
    // A line's slopes sum to 0. The second time, that recovers the slope of a probability that has
    // rounded to 1 from those of the others.
    return centred(centred(is_log ? g : times_if_both(g, p)));
  }
  void tell_reach(const Node& self, std::size_t, Reach& reach) const override {
    reach.name = "softmax";
    const Link lines = Link::to_lines(entries, self, axes);
    reach.via({lines, lines.inverse()});
  }

  Support entries;
  Axes axes;
  bool is_log;
};

}  // namespace

// A lone peak that is most of its total would round the others away.
Term detail::logs_of(const Term& totals, const Term& without_peaks) {
  using namespace term;
  const Term is_shared = greater(totals, filled_like(totals, 1.5));
  return log1p(add(keep_if(subtract(totals, filled_like(totals, 1)), is_shared),
                   keep_unless(without_peaks, is_shared)));
}

Value detail::normalized(const Value& x, Axes axes, bool as_log) {
  using namespace term;
  if (x.support && axes.rows != axes.cols && !as_log)
    return {term::row_softmax(axes.cols ? x.support : x.support.flipped(), x.term), x.support};
  // The shift keeps exp from overflowing and does not change the result. A line of -inf gets none,
  // and its total of 0 counts as 1. Every other total is at least 1.
  const auto total = [&](const Term& values) { return sums_of({values, x.support}, axes); };
  const Term peaks = peaks_of(x, axes);
  const Term shift = keep_if(peaks, greater(peaks, filled_like(peaks, -HUGE_VAL)));
  const Term shifted = subtract(x.term, spread(x, shift, axes));
  const Term powers = exp(shifted);
  const Term sums = total(powers);
  const Term y =
      as_log ? subtract(shifted, spread(x, logs_of(sums, total(keep_if(powers, shifted))), axes))
             : divide(powers, spread(x, add(sums, greater(filled_like(sums, 0.5), sums)), axes));
  return {make_term<Softmax>({y, x.term}, y->rows, y->cols, x.support, axes, as_log), x.support};
}

namespace {

Value softmax_of_stored(const Setting& setting, const Value& x, Axes axes, bool as_log) {
  const Support lines = axes.cols ? x.support : x.support.flipped();
  if (!lines || !is_hypersparse(lines)) return normalized(x, axes, as_log);
  const Value compact{x.term, {compact_rows(setting.ctx, lines).entries}};
  return Value{normalized(compact, {false, true}, as_log).term, x.support};
}

Expr softmax_expr(const char* op, const Expr& a, int axis, bool as_log) {
  const Axes axes = along(op, a, axis);
  return make_expr(op, shape_of(a), {a}, [=](const Setting& setting, const Values& in) {
    if (!axes.rows && !axes.cols) {
      const auto down = [as_log](const Term& lines) {
        return normalized({lines, {}}, {true, false}, as_log).term;
      };
      return Value{term::along_members(in[0].term, down), in[0].support};
    }
    const auto logits = unmasked_logits(setting, in[0]);
    const Value y = softmax_of_stored(setting, logits.value_or(in[0]), axes, as_log);
    return logits ? masked_softmax(in[0].term, *logits, y, axes, as_log) : y;
  });
}

/// The rows to average over. Throws unless the logits are a matrix or a batch.
double samples_of(const Shape& logits) {
  if (logits.rank < 2) {
    fail("cross_entropy", "the logits are ", to_string(logits), " but must be samples x classes");
  }
  return std::max(static_cast<double>(logits.members) * static_cast<double>(logits.rows), 1.0);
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
  check_real("cross_entropy", {logits});
  const char* op = "cross_entropy";
  const Shape& shape = shape_of(logits);
  const double samples = samples_of(shape);
  const Shape& given = labels.shape;
  const bool is_batch = shape.rank == 3;
  const bool are_own = is_batch && given == Shape{2, shape.members, shape.rows};
  if (!are_own && given != Shape{1, 1, shape.rows} &&
      !(is_batch && given == Shape{2, 1, shape.rows})) {
    fail(op, "the logits are ", to_string(shape), ", so the labels must be a vector of ",
         shape.rows, is_batch ? join(" or ", shape.members, " x ", shape.rows) : "", ", not ",
         to_string(given));
  }
  const Offset count = labels.integers.count;
  const Expr logs = log_softmax(are_own ? reshaped(logits, {2, count, shape.cols}) : logits);
  if (labels.integers.ignored) return 0 - mean_at_labels(op, logs, labels);
  IndexView column = labels;
  column.shape = {2, count, 1};
  return sum(gather_expr(op, logs, -1, column)) / -samples;
}

Expr cross_entropy(const Expr& logits, const Expr& targets) {
  check_real("cross_entropy", {logits, targets});
  const char* op = "cross_entropy";
  const Shape shape = batched(op, shape_of(logits), {logits, targets});
  const double samples = samples_of(shape);
  check_same_members(op, logits, targets);
  // A class of probability 0 adds nothing, even if its logit is -inf.
  const Expr terms =
      make_expr(op, shape, {targets, log_softmax(logits)}, [](const Setting&, const Values& in) {
        return Value{term::times(in[0].term, on_support_of(in[0], in[1])), in[0].support};
      });
  return sum(terms) / -samples;
}

}  // namespace spadix
