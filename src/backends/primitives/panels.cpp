#include <spadix/backends/primitives/panels.hpp>
#include <spadix/backends/primitives/spans.hpp>

namespace spadix::detail {
namespace {

template <Reduction reduction>
struct JoinParts {
  using Total = double;

  const double* partial;
  Offset parts;
  Offset count;
  double* totals;

  KOKKOS_FUNCTION static double join(double a, double b) { return joined(reduction, a, b); }
  KOKKOS_FUNCTION Span line(Offset /*k*/) const { return {0, parts}; }
  KOKKOS_FUNCTION double total(const Span& /*line*/, Offset k, Steps steps) const {
    double result = 0;
    for (Offset part = steps.begin; part < steps.end; part += steps.step)
      result = join(result, partial[part * count + k]);
    return result;
  }
  KOKKOS_FUNCTION void finish(Offset /*line*/, Offset k, double result) const {
    totals[k] = result;
  }
};

}  // namespace

void join_parts(const Context& ctx, const char* label, Reduction reduction, const double* partial,
                Offset parts, Offset count, double* totals) {
  if (reduction == Reduction::sum) {
    reduce_spans(ctx, label, 1, count, parts,
                 JoinParts<Reduction::sum>{partial, parts, count, totals});
  } else {
    reduce_spans(ctx, label, 1, count, parts,
                 JoinParts<Reduction::peak>{partial, parts, count, totals});
  }
}

}  // namespace spadix::detail
