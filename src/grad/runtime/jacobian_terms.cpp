#include <algorithm>
#include <spadix/error.hpp>
#include <spadix/formats/structure/algebra.hpp>
#include <spadix/formats/structure/colouring.hpp>
#include <spadix/grad/ir/coordinator.hpp>
#include <spadix/grad/passes/closure.hpp>
#include <spadix/grad/passes/dependence.hpp>
#include <spadix/grad/passes/directions.hpp>
#include <spadix/grad/passes/rounds.hpp>
#include <spadix/grad/rules/arithmetic.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/mosaic.hpp>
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

/// All the colours, unless an array of theirs would far outgrow the entries.
Offset colours_at_once(const Setting& setting, const LinearImage& map, Offset colours, Offset nnz) {
  constexpr double always_fits = 1 << 26;
  const double most = std::max(
      always_fits, 8 * static_cast<double>(nnz) * static_cast<double>(size_of(setting.type)));
  const double bytes = bytes_per_direction(map.image, map.direction);
  const auto fits = [&](Offset count) {
    const double all = bytes * static_cast<double>(count);
    return all <= most && !setting.refuses(all);
  };
  if (fits(colours)) return colours;
  // For a single one, a CPU fuses the algebra on small members, and stores none of it.
  if (setting.ctx.schedule() == Schedule::tiles && map.image->contains(codes(Code::batch)) &&
      map.image->contains(codes(Code::gemm))) {
    return 1;
  }
  Offset count = colours;
  while (count > 1 && !fits(count)) count = (count + 1) / 2;
  return count;
}

/// The entries that one side's colours give.
Term swept(const Setting& setting, const Term& y, const Term& x, const Support& pattern,
           const LineColours& side, bool by_rows) {
  LinearImage map = linearized(setting, y, x, by_rows);
  const Offset width = colours_at_once(setting, map, side.count, pattern.nnz());
  const Array seeds = seeds_of(setting.ctx, pattern.structure, side, x->scalar).transposed();
  const Offset total = side.entries->sources;
  const Offset length = total / side.count;

  std::vector<term::PlacedTerm> parts;
  for (Offset first = 0; first < side.count; first += width) {
    if (first > 0) map = linearized(setting, y, x, by_rows);  // `reuse` knows a value by its op
    const Offset count = std::min(width, side.count - first);
    const Term directions = term::input(seeds.columns(first, count).transposed().exchanged());
    const Term products = along_each(map.image, map.direction, directions);
    parts.push_back({term::regroup(products, 1, 1, count * length), 0, first * length});
  }
  return term::collect(side.entries,
                       parts.size() == 1 ? parts[0].term : term::mosaic(parts, 1, total));
}

void guard_sweep(const Setting& setting, const char* op, const Support& pattern, Offset colours) {
  const double values =
      static_cast<double>(colours) * static_cast<double>(std::max(pattern.rows(), pattern.cols()));
  if (!setting.refuses_values(values)) return;
  setting.refuse(op,
                 join("a sweep of at least ", colours, " colours for a matrix of ", pattern.rows(),
                      " x ", pattern.cols(), " with ", pattern.nnz(),
                      " entries, which has many long rows and columns"),
                 values * static_cast<double>(size_of(setting.type)));
}

Value derivative_matrix(const Setting& of_call, const char* op, const Term& given_y,
                        const Term& given_x, bool is_symmetric) {
  const Term x = term::hole(*given_x);
  // A leaf may have been put into a graph that is older.
  const std::int64_t since = given_x->is(Code::mark) ? given_x->created : 0;
  Closure function = closure_of({given_y}, {{given_x, x}}, since);
  function.originals[x] = given_x;
  const Coordinator* coordinator = of_call.ctx.coordinator();
  const auto require_local = [&](const Term& graph) {
    if (coordinator != nullptr && graph->contains(codes(Code::collective))) coordinator->refuse(op);
  };
  require_local(function.results[0]);
  Setting setting = of_call;
  setting.ctx = of_call.ctx.with_coordinator(nullptr);
  const Context& ctx = setting.ctx;

  const Term y = ready_function(setting, function.results[0], x);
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
  require_local(values);  // an adjoint may be a collective where its op is none
  return {substitute({term::distribute(colours->mirror, values)}, function.originals)[0], pattern};
}

}  // namespace

Value jacobian_value(const Setting& setting, const char* op, const Term& y, const Term& x) {
  return derivative_matrix(setting, op, y, x, false);
}

Value hessian_value(const Setting& setting, const char* op, const Term& y, const Term& x) {
  return derivative_matrix(setting, op, y, x, true);
}

}  // namespace spadix::detail
