#include <cmath>
#include <spadix/backends/primitives/slices.hpp>
#include <spadix/backends/runtime/independent.hpp>
#include <spadix/ops/solvers/coarsening.hpp>
#include <spadix/ops/solvers/finest_grid.hpp>
#include <spadix/ops/solvers/linear_system.hpp>
#include <spadix/ops/solvers/multigrid.hpp>
#include <spadix/ops/solvers/multigrid_cycle.hpp>

namespace spadix::detail {
namespace {

/// A cycle in float errs by its epsilon times the root of the condition number in the norm that CG
/// works in, and on a level that is visited twice by that level's whole condition number. The other
/// methods go by residuals, in which the error is larger.
bool float_serves(Krylov method, const Grid& finest, double least_quotient) {
  return method == Krylov::cg && least_quotient > 1e-8 &&
         finest.largest_weight < 1e20 * finest.least_weight;
}

constexpr int cycle_panel = LevelMatrix::panel;

/// The upper half of the bits has the exponent, and is compared in vectors on any processor.
KOKKOS_FORCEINLINE_FUNCTION void raise_upper_bits(std::int32_t& most, double x) {
  const auto upper = static_cast<std::int32_t>(magnitude_bits(x) >> 32);
  most = upper > most ? upper : most;
}

template <class Scalar>
struct LargestScaled {
  Slices slices;
  const double* scales;
  Strided<const Scalar> r;
  Offset* largest;

  KOKKOS_FUNCTION void operator()(Offset slice, Offset j) const {
    std::int32_t most = 0;
    const auto note = [&](double x) { raise_upper_bits(most, x); };
    const Offset end = slices.end(slice);
    if (slices.step == 1 && r.row_stride == 1) {
      for (Offset i = slices.begin(slice); i < end; ++i) note(scales[i] * r.data[i]);
    } else {
      for (Offset i = slices.begin(slice); i < end; i += slices.step) note(scales[i] * r(i, j));
    }
    Kokkos::atomic_fetch_max(largest + j, Offset{most >> 20});
  }

  /// All the columns of a panel on a CPU, which lie side by side.
  KOKKOS_FUNCTION void operator()(Offset slice) const {
    std::int32_t most[cycle_panel] = {};
    for (Offset i = slices.begin(slice), end = slices.end(slice); i < end; ++i) {
      const Scalar* row = &r(i, 0);
      SPADIX_INDEPENDENT
      for (int j = 0; j < cycle_panel; ++j) raise_upper_bits(most[j], scales[i] * row[j]);
    }
    for (int j = 0; j < cycle_panel; ++j)
      Kokkos::atomic_fetch_max(largest + j, Offset{most[j] >> 20});
  }
};

/// to = scales from 2^(sign e), where e is a column's exponent. With it a float holds the column
/// whatever its size, and the result is that of a linear map.
template <class From, class To>
struct Rescale {
  const double* scales;
  Strided<const From> from;
  Strided<To> to;
  Offset cols;
  const Offset* exponents;  // with their bias
  int sign;

  KOKKOS_FORCEINLINE_FUNCTION double power_of(Offset j) const {
    constexpr Offset bias = 1023;
    const Offset e = exponents[j] - bias;
    return from_magnitude_bits((bias + sign * (e < -1000 ? -1000 : e > 1000 ? 1000 : e)) << 52);
  }

  KOKKOS_FORCEINLINE_FUNCTION void rescale_panel(Offset begin, Offset end) const {
    double powers[cycle_panel];
    for (int j = 0; j < cycle_panel; ++j) powers[j] = power_of(j);
    for (Offset i = begin; i < end; ++i) {
      const double factor = scales[i];
      const From* source = &from(i, 0);
      To* target = &to(i, 0);
      SPADIX_INDEPENDENT
      for (int j = 0; j < cycle_panel; ++j)
        target[j] = static_cast<To>(factor * source[j] * powers[j]);
    }
  }

  KOKKOS_FUNCTION void operator()(Offset begin, Offset end) const {
    if (cols == cycle_panel && from.col_stride == 1 && to.col_stride == 1)
      return rescale_panel(begin, end);
    for (Offset j = 0; j < cols; ++j) {
      const double power = power_of(j);
      const auto scaled = [&](Offset i, From x) { return static_cast<To>(scales[i] * x * power); };
      if (from.row_stride == 1 && to.row_stride == 1) {
        for (Offset i = begin; i < end; ++i) to.data[i] = scaled(i, from.data[i]);
      } else {
        for (Offset i = begin; i < end; ++i) to(i, j) = scaled(i, from(i, j));
      }
    }
  }
};

template <class From, class To>
void rescale(const Context& ctx, const Array& scales, const Array& from, const Array& to,
             const Offset* exponents, int sign) {
  const Offset run = ctx.schedule() == Schedule::tiles ? 512 : 1;
  const Rescale<From, To> body{scales.as<const double>(),
                               from.strided<const From>(),
                               to.strided<To>(),
                               to.cols,
                               exponents,
                               sign};
  for_each<true>(ctx, "spadix::amg::rescale", ceil_div(to.rows, run),
                 BlockBody<Rescale<From, To>>{body, to.rows, run}, 2 * run * to.cols);
}

template <class Outer, class Inner>
void run_cycle(const Context& ctx, const MultigridCycle& cycle, bool transposed,
               const Array& scales_in, const Array& scales_out, const Array& r, const Array& z) {
  const char* label = "spadix::amg::exponents";
  const Buffer<char> memory = ctx.scratch(label, r.cols * Offset{sizeof(Offset)});
  auto* exponents = reinterpret_cast<Offset*>(memory.get());
  const Slices slices(ctx, r.rows);
  set_numbers(ctx, label, exponents, r.cols, 0);
  const LargestScaled<Outer> largest{slices, scales_in.as<const double>(), r.strided<const Outer>(),
                                     exponents};
  if (ctx.schedule() == Schedule::tiles && r.cols == cycle_panel && r.col_stride == 1) {
    for_each<true>(ctx, label, slices.count, largest, 2 * slices.length * r.cols);
  } else {
    for_elements(ctx, label, slices.count, r.cols, largest, 2 * slices.length);
  }
  const Array b = cycle.right_hand_sides(ctx, r.rows, r.cols);
  rescale<Outer, Inner>(ctx, scales_in, r, b, exponents, -1);
  rescale<Inner, Outer>(ctx, scales_out, cycle.solve(ctx, transposed, b), z, exponents, 1);
}

}  // namespace

struct Multigrid::Hierarchy {
  /// It makes its own plans from the first level on that has no `kept` one to suit it.
  void build(const Context& ctx, const Operand& a, std::vector<Coarsening> kept);

  Krylov method = Krylov::gmres;
  int block = 1;
  std::optional<Array> candidates;

  std::vector<Coarsening> plans;
  std::vector<Size> sizes;
  Array row_scales;
  Array column_scales;
  std::optional<MultigridCycle> cycle;
  bool is_definite = true;
};

void Multigrid::Hierarchy::build(const Context& ctx, const Operand& a,
                                 std::vector<Coarsening> kept) {
  constexpr std::size_t most_levels = 25;
  const Region region("spadix::amg::setup");
  if (a.rows() == 0) return;
  const bool is_symmetric = method == Krylov::cg || method == Krylov::minres;
  std::vector<Grid> grids;
  {
    const FinestGrid finest = finest_grid(ctx, a, is_symmetric, block, candidates);
    grids.push_back(finest.grid);
    column_scales = finest.grid.scales;
    // MINRES needs a positive definite preconditioner for a negative definite matrix too.
    row_scales = method == Krylov::minres ? column_scales : finest.signed_scales;
  }

  std::vector<Operand> prolongators;
  while (grids.back().a.rows() > CoarsestInverse::most_rows && grids.size() < most_levels) {
    Grid& fine = grids.back();
    const std::size_t depth = plans.size();
    if (depth < kept.size() && !still_covers(ctx, kept[depth], fine)) kept.clear();
    const std::optional<Coarsening> plan =
        depth < kept.size() ? std::optional(kept[depth]) : plan_coarsening(ctx, fine);
    if (!plan) break;
    Coarsened next = coarsen(ctx, fine, *plan);
    weigh(ctx, next.grid);
    if (!std::isfinite(next.grid.radius)) {
      throw SolveFailure(join("spadix::solve: multigrid overflows on level ", grids.size(),
                              ", so the matrix needs another preconditioner or a direct solve"));
    }
    fine.candidates = {};
    plans.push_back(*plan);
    prolongators.push_back(std::move(next.prolongator));
    grids.push_back(std::move(next.grid));
  }

  std::optional<CoarsestInverse> coarsest;
  if (grids.back().a.rows() <= CoarsestInverse::most_rows) coarsest.emplace(ctx, grids.back());
  is_definite = !coarsest || coarsest->is_definite;
  double least_quotient = coarsest ? coarsest->least_quotient : 1;
  for (const Grid& grid : grids) {
    least_quotient = std::min(least_quotient, grid.least_quotient);
    sizes.push_back({grid.a.rows(), grid.a.support.nnz()});
  }
  // A matrix that is inverted whole keeps the accuracy of that.
  const bool narrows = !plans.empty() && float_serves(method, grids.front(), least_quotient);
  cycle.emplace(ctx, narrows ? ScalarType::float32 : a.values.type, std::move(grids),
                std::move(prolongators), std::move(coarsest));
  ctx.fence();  // another instance may be the next to use it
}

Multigrid::Multigrid(const Context& ctx, const Operand& a, const SolveOptions& options, int parts) {
  const auto own = std::make_shared<Hierarchy>();
  own->method = options.method;
  own->candidates = checked_candidates(ctx, a.rows() / parts, parts, options);
  own->block = parts * options.block_size;
  own->build(ctx, a, {});
  hierarchy_ = own;
}

Multigrid::Multigrid(const Context& ctx, const Operand& a, const Multigrid& before) {
  const Hierarchy& old = *before.hierarchy_;
  if (a.rows() != old.row_scales.rows) {
    fail("solve", "the new matrix has ", a.rows(), " rows, but the multigrid was set up for ",
         old.row_scales.rows);
  }
  const auto own = std::make_shared<Hierarchy>();
  own->method = old.method;
  own->block = old.block;
  own->candidates = old.candidates;
  own->build(ctx, a, old.plans);
  hierarchy_ = own;
}

void Multigrid::apply(const Context& ctx, bool transposed, const Array& r, const Array& z) const {
  const Hierarchy& own = *hierarchy_;
  if (!own.cycle || r.size() == 0) return;
  const auto run = r.type == ScalarType::float32              ? run_cycle<float, float>
                   : own.cycle->type() == ScalarType::float32 ? run_cycle<double, float>
                                                              : run_cycle<double, double>;
  run(ctx, *own.cycle, transposed, transposed ? own.column_scales : own.row_scales,
      transposed ? own.row_scales : own.column_scales, r, z);
}

const std::vector<Multigrid::Size>& Multigrid::sizes() const { return hierarchy_->sizes; }

bool Multigrid::is_definite() const { return hierarchy_->is_definite; }

}  // namespace spadix::detail
