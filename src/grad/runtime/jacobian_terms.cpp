#include <algorithm>
#include <spadix/error.hpp>
#include <spadix/formats/structure/algebra.hpp>
#include <spadix/formats/structure/colour_groups.hpp>
#include <spadix/grad/ir/coordinator.hpp>
#include <spadix/grad/passes/closure.hpp>
#include <spadix/grad/passes/dependence.hpp>
#include <spadix/grad/passes/directions.hpp>
#include <spadix/grad/passes/rounds.hpp>
#include <spadix/grad/rules/arithmetic.hpp>
#include <spadix/grad/rules/custom_terms.hpp>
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

/// A row for each colour of a group. Those of all the groups may be too many to keep.
struct GroupSeeds final : ConstantOp {
  GroupSeeds(LineColours its_side, Offset its_first)
      : side(std::move(its_side)), first(its_first) {}
  const char* name() const override { return "seeds"; }
  void run(const Context& ctx, const Arrays&, const Array& out) const override {
    write_seeds(ctx, side, first, out);
  }

  LineColours side;
  Offset first;
};

/// The entries that `picks` collects from the images of the directions.
Term entries_along(const LinearImage& map, const Term& directions, const EntryMapPtr& picks) {
  const Term products = along_each(map.image, map.direction, directions);
  return term::collect(picks, term::regroup(products, 1, 1, picks->sources));
}

/// The entries that one side's colours give.
Term swept(const Setting& setting, const Term& y, const Term& x, const Support& pattern,
           const LineColours& side, bool by_rows) {
  const LinearImage map = linearized(setting, y, x, by_rows);
  const Offset width = colours_at_once(setting, map, side.count, pattern.nnz());
  if (width == side.count) {
    const Array seeds = seeds_of(setting.ctx, pattern.structure, side, x->scalar);
    return entries_along(map, term::input(seeds.exchanged()), side.entries);
  }

  const auto groups = colour_groups(setting.ctx, pattern.structure, side, width);
  std::vector<term::PlacedTerm> parts;
  Offset done = 0;
  for (Offset first = 0; first < side.count; first += width) {
    const EntryMapPtr& picks = groups->parts[first / width];
    if (picks->targets == 0) continue;  // a Hessian has them by symmetry
    const Offset count = std::min(width, side.count - first);
    const Term seeds = make_typed_term<GroupSeeds>({}, x->scalar, count, side.lines, side, first);
    const Term directions = term::regroup(seeds, count, 1, side.lines);
    // Each group has ops of its own, since `reuse` knows a value by its op.
    parts.push_back(
        {entries_along(linearized(setting, y, x, by_rows), directions, picks), 0, done});
    done += picks->targets;
  }
  return term::collect(groups->entries, term::mosaic(parts, 1, done));
}

/// Whether a CustomOp leaves only reverse mode.
bool lacks_forward_mode(const Setting& setting, const Term& y, const Term& x) {
  const auto any_in = [](const Term& root, const auto& is_sought) {
    const Ordered<Node> graph(Terms(1, root));
    return std::any_of(graph.begin(), graph.end(), is_sought);
  };
  return any_in(y, [](const Term& step) { return step->op->calls_user(); }) &&
         any_in(linearized(setting, y, x, false).image, is_missing_tangent);
}

void guard_sweep(const Setting& setting, const char* op, const Support& pattern, Offset colours,
                 bool only_rows) {
  const double values =
      static_cast<double>(colours) * static_cast<double>(std::max(pattern.rows(), pattern.cols()));
  if (!setting.refuses_values(values)) return;
  setting.refuse(op,
                 join("a sweep of at least ", colours, " colours for a matrix of ", pattern.rows(),
                      " x ", pattern.cols(), " with ", pattern.nnz(), " entries, ",
                      only_rows ? "whose long columns need a CustomOp's `tangent`, which is not set"
                                : "which has many long rows and columns"),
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

  const bool only_rows = !is_symmetric && lacks_forward_mode(setting, y, x);
  const auto guard = [&](Offset colours) { guard_sweep(setting, op, pattern, colours, only_rows); };
  const auto colours = colouring_of(ctx, pattern.structure, is_symmetric, guard, only_rows);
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
