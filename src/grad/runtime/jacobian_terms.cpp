#include <spadix/error.hpp>
#include <spadix/formats/structure/algebra.hpp>
#include <spadix/formats/structure/colouring.hpp>
#include <spadix/grad/ir/coordinator.hpp>
#include <spadix/grad/passes/dependence.hpp>
#include <spadix/grad/passes/directions.hpp>
#include <spadix/grad/passes/excerpt.hpp>
#include <spadix/grad/passes/rounds.hpp>
#include <spadix/grad/rules/arithmetic.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/pullback.hpp>
#include <spadix/grad/rules/reshapes.hpp>
#include <spadix/grad/runtime/jacobian_terms.hpp>

namespace spadix::detail {
namespace {

/// y as it runs, but with all that its derivative needs: the passes keep that beside a request.
Term ready_function(const Setting& setting, const Term& y, const Term& x) {
  const Term answered = differentiated(setting, {y})[0];
  return simplified(setting, {answered, term::pullback({answered}, {term::hole(*y)}, {x})[0]})[0];
}

/// The Jacobian or its transpose, times a hole.
struct LinearImage {
  Term direction;
  Term image;
};

LinearImage linearized(const Setting& setting, const Term& y, const Term& x, bool by_rows) {
  const Term seed = term::hole(*y);
  const Terms gradient = term::pullback({y}, {seed}, {x});
  if (by_rows) return {seed, differentiated(setting, gradient)[0]};
  const Term tangent = term::hole(*x);
  return {tangent, differentiated(setting, term::pullback(gradient, {tangent}, {seed}))[0]};
}

/// The entries that one side's colours give. They go in one sweep, unless the guard would refuse an
/// array of that.
Term swept(const Setting& setting, const Term& y, const Term& x, const Support& pattern,
           const LineColours& side, bool by_rows) {
  LinearImage map = linearized(setting, y, x, by_rows);
  const double bytes = bytes_per_direction(map.image, map.direction);
  Offset width = side.count;
  while (width > 1 && setting.refuses(bytes * static_cast<double>(width))) width = (width + 1) / 2;

  Term total;
  const auto groups = colour_groups(setting.ctx, pattern.structure, side, x->scalar, width);
  for (const ColourGroup& group : *groups) {
    if (total) map = linearized(setting, y, x, by_rows);  // `reuse` knows a value by its op
    const Term products = along_each(map.image, map.direction, term::input(group.seeds));
    const Term own =
        term::collect(group.entries, term::regroup(products, 1, 1, group.entries->sources));
    total = total ? term::add(total, own) : own;
  }
  return total;
}

/// A sweep is in proportion if it is so to the inputs or to the entries that it finds.
void guard_sweep(Setting setting, const char* op, const Support& pattern, Offset colours) {
  const auto size = static_cast<double>(size_of(setting.type));
  const double bytes = size * static_cast<double>(colours) *
                       static_cast<double>(std::max(pattern.rows(), pattern.cols()));
  const double inputs = setting.input_bytes;
  setting.input_bytes += size * static_cast<double>(pattern.nnz());
  if (!setting.refuses(bytes)) return;
  setting.input_bytes = inputs;
  setting.refuse(
      op,
      join("a sweep of at least ", colours, " colours for a matrix of ", pattern.rows(), " x ",
           pattern.cols(), " whose ", pattern.nnz(), " entries lie in many long rows and columns"),
      bytes);
}

Value derivative_matrix(const Setting& of_call, const char* op, const Term& given_y,
                        const Term& given_x, bool is_symmetric) {
  const Excerpt function(given_y, given_x);
  const Coordinator* coordinator = of_call.ctx.coordinator();
  if (coordinator != nullptr && function.result()->contains(codes(Code::collective)))
    coordinator->refuse(op);
  Setting setting = of_call;
  setting.ctx = of_call.ctx.with_coordinator(nullptr);
  const Context& ctx = setting.ctx;

  const Term& x = function.variable();
  const Term y = ready_function(setting, function.result(), x);
  Support pattern = dependence_of(setting, op, y, x);
  if (is_symmetric) pattern = {united(ctx, pattern, pattern.flipped()).structure};
  if (pattern.nnz() == 0) return {term::constant(0, x->scalar, 1, 0), pattern};

  const auto guard = [&](Offset colours) { guard_sweep(setting, op, pattern, colours); };
  const auto colours = colouring_of(ctx, pattern.structure, is_symmetric, guard);
  guard(colours->count());

  Term values;
  if (colours->columns.count > 0) values = swept(setting, y, x, pattern, colours->columns, false);
  if (colours->rows.count > 0) {
    const Term of_rows = swept(setting, y, x, pattern, colours->rows, true);
    values = values ? term::add(values, of_rows) : of_rows;
  }
  return {function.restored(term::distribute(colours->mirror, values)), pattern};
}

}  // namespace

Value jacobian_value(const Setting& setting, const char* op, const Term& y, const Term& x) {
  return derivative_matrix(setting, op, y, x, false);
}

Value hessian_value(const Setting& setting, const char* op, const Term& y, const Term& x) {
  return derivative_matrix(setting, op, y, x, true);
}

}  // namespace spadix::detail
