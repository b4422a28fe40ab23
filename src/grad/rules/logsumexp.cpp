// log(sum(exp(x))) = m + log(sum(exp(x - m))) for the peak m. Its slope is the softmax.
#include <cmath>
#include <spadix/grad/ir/reach.hpp>
#include <spadix/grad/rules/arithmetic.hpp>
#include <spadix/grad/rules/batches.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/expr_ops.hpp>
#include <spadix/grad/rules/extremes.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/logsumexp.hpp>
#include <spadix/grad/rules/members.hpp>
#include <spadix/grad/rules/rewritten.hpp>
#include <spadix/grad/rules/softmax.hpp>
#include <spadix/grad/rules/sums.hpp>

namespace spadix::detail {
namespace {

/// The inputs are the result and x.
struct LogSumExp final : term::Identity {
  LogSumExp(Support support, Axes its_axes) : entries(std::move(support)), axes(its_axes) {}
  Attributes attributes() const override { return {number_of(entries), axes.rows, axes.cols}; }
  bool has_derivative(std::size_t input) const override { return input == 1; }
  Term adjoint(const Term& self, const Term& g, std::size_t) const override {
    const Value x{self->inputs[1], entries};
    return term::times_if_both(spread(x, g, axes), normalized(x, axes, false).term);
  }
  void tell_reach(const Node& self, std::size_t, Reach& reach) const override {
    reach.name = "logsumexp";
    reach.via({Link::to_lines(entries, *self.inputs[1], axes).inverse()});
  }

  Support entries;
  Axes axes;
};

Term logsumexp_of_stored(const Value& x, Axes axes) {
  using namespace term;
  const auto total = [&](const Term& values) { return sums_of({values, x.support}, axes); };
  const Term peaks = peaks_of(x, axes);
  const Term shift = keep_if(peaks, greater(peaks, filled_like(peaks, -HUGE_VAL)));
  const Term shifted = subtract(x.term, spread(x, shift, axes));
  const Term powers = exp(shifted);
  const Term sums = total(powers);
  const Term logs = logs_of(sums, total(keep_if(powers, shifted)));
  // A peak of +inf is the answer, and a sum of 0 has none but -inf.
  const Term finite_logs = keep_if(logs, greater(filled_like(shift, HUGE_VAL), shift));
  const Term y = add(add(shift, finite_logs), keep_unless(filled_like(sums, -HUGE_VAL), sums));
  return with_slope_of_logsumexp(y, x, axes);
}

/// Each of a line's n absent entries adds exp(0), which gives log(exp(y) + n) for the logsumexp y
/// of the others.
Term with_absent(const Term& y, const Term& absent) {
  using namespace term;
  const Term of_absent = log(maximum(absent, filled_like(y, 1)));
  const Term both = add(of_absent, softplus(subtract(y, of_absent)));
  return add(keep_if(both, absent), keep_unless(y, absent));
}

Term logsumexp_of_all(const Value& x, Axes axes) {
  using namespace term;
  Term y = logsumexp_of_stored(x, axes);
  if (!x.support) return y;
  const double length =
      static_cast<double>(axes.rows ? x.rows() : 1) * static_cast<double>(axes.cols ? x.cols() : 1);
  return with_absent(y, axes.rows && axes.cols
                            ? filled_like(y, length - static_cast<double>(x.support.nnz()))
                            : subtract(filled_like(y, length),
                                       sums_of({filled_like(x.term, 1), x.support}, axes)));
}

Term logsumexp_of_stored_in_batch(const Value& x, Axes axes) {
  return logsumexp_of_stored({term::member_rows(x.term), {}}, axes);
}

Term logsumexp_of_batch(const Setting& setting, const Value& x, bool of_stored) {
  constexpr Axes all{true, true};
  if (const auto logits = unmasked_logits(setting, x))
    return reduced_at(x.term, *logits, all, logsumexp_of_stored_in_batch);
  Term y = logsumexp_of_stored_in_batch(x, all);
  if (of_stored || !x.support) return y;
  const auto absent = static_cast<double>(x.rows() * x.cols() - x.support.nnz());
  return with_absent(y, term::filled_like(y, absent * static_cast<double>(x.term->members)));
}

/// Where one member has no entry, none has.
Term logsumexp_along_members(const Value& x, bool of_stored) {
  using namespace term;
  Term y = along_members(x.term, [](const Term& lines) {
    return logsumexp_of_stored({lines, {}}, {true, false});
  });
  if (!x.support) return y;
  const Term inside = densify(x.support, y);
  const double outside = of_stored ? -HUGE_VAL : std::log(static_cast<double>(x.term->members));
  return add(inside,
             keep_unless(filled_like(inside, outside), densify(x.support, filled_like(y, 1))));
}

}  // namespace

Term with_slope_of_logsumexp(const Term& value, const Value& x, Axes axes) {
  return make_term<LogSumExp>({value, x.term}, value->rows, value->cols, x.support, axes);
}

Expr logsumexp_expr(const Expr& a, const int* axis, bool of_stored) {
  const char* op = of_stored ? "stored::logsumexp" : "logsumexp";
  const Axes all = axis != nullptr ? along(op, a, *axis) : Axes{true, true};
  if (a.rank() == 3 && all.rows == all.cols) {
    const auto lower = [=](const Setting& setting, const Values& in) {
      return Value{all.rows ? logsumexp_of_batch(setting, in[0], of_stored)
                            : logsumexp_along_members(in[0], of_stored),
                   {}};
    };
    return make_expr(op, all.rows ? Shape{0, 1, 1} : shape_of(a).member(), {a}, lower);
  }
  return reduction(op, a, all, [=](const Setting& setting, const Value& x, Axes axes) {
    if (const auto logits = unmasked_logits(setting, x))
      return reduced_at(x.term, *logits, axes, logsumexp_of_stored);
    return of_stored ? logsumexp_of_stored(x, axes) : logsumexp_of_all(x, axes);
  });
}

}  // namespace spadix::detail
