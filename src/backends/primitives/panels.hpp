// One pass over the elements of a few columns, contiguous and row-major, that can update several
// such panels and reduce several numbers for each column. A kernel derives from PanelKernel, and
// has
//
//   void prepare(int j, Scalar* factors) const;   // those of column j, if there are any
//   void operator()(Offset k, Factors<Scalar> factors, Totals totals) const;   // at element k
//   alone
//
// The totals stay in the instance's memory, where the next kernel can read them without a wait.
// The order of their terms does not depend on the threads.
#pragma once

#include <spadix/backends/primitives/loops.hpp>
#include <spadix/backends/runtime/independent.hpp>
#include <spadix/backends/runtime/strided.hpp>

namespace spadix::detail {

inline constexpr int most_panel_columns = 16;

template <class Scalar>
using Factors = StridedRow<const Scalar>;
using Totals = StridedRow<double>;

/// Totals start at 0. A peak is NaN if any of its terms is.
enum class Reduction { sum, peak };

KOKKOS_FORCEINLINE_FUNCTION double joined(Reduction reduction, double a, double b) {
  return reduction == Reduction::sum ? a + b : (b > a) | (b != b) ? b : a;
}

KOKKOS_FORCEINLINE_FUNCTION void raise_peak(double& peak, double value) {
  peak = joined(Reduction::peak, peak, value < 0 ? -value : value);
}

template <class ItsScalar, int its_factors, int its_totals,
          Reduction its_reduction = Reduction::sum>
struct PanelKernel {
  using Scalar = ItsScalar;
  static constexpr int factor_count = its_factors;
  static constexpr int total_count = its_totals;
  static constexpr Reduction reduction = its_reduction;

  KOKKOS_FUNCTION void prepare(int /*j*/, Scalar* /*factors*/) const {}
};

/// A CPU takes a few rows at a time as one vector, whose lanes each keep to one column.
template <class Kernel>
struct PanelSlices {
  static constexpr int most_lanes = 64;
  static constexpr int steps = 64;  // of a slice

  Kernel kernel;
  Offset size;
  int width;
  int lanes;  // the width times a power of two
  double* partial;

  void operator()(Offset first_slice, Offset last_slice) const {
    using Scalar = typename Kernel::Scalar;
    const Kernel local = kernel;
    alignas(cache_line) Scalar factors[(Kernel::factor_count + 1) * most_lanes];
    for (int j = 0; j < width; ++j) {
      Scalar own[Kernel::factor_count + 1] = {};
      local.prepare(j, own);
      for (int m = 0; m < Kernel::factor_count; ++m) {
        for (int c = j; c < lanes; c += width) factors[m * most_lanes + c] = own[m];
      }
    }
    for (Offset slice = first_slice; slice < last_slice; ++slice) {
      alignas(cache_line) double totals[Kernel::total_count * most_lanes + 1] = {};
      const Offset end = std::min(size, (slice + 1) * steps * lanes);
      for (Offset k = slice * steps * lanes; k < end; k += lanes) {
        const Offset count = std::min<Offset>(lanes, end - k);
        SPADIX_INDEPENDENT
        for (Offset c = 0; c < count; ++c)
          local(k + c, {factors + c, most_lanes},
                {totals + (Kernel::total_count > 0 ? c : 0), most_lanes});
      }
      for (int m = 0; m < Kernel::total_count; ++m) {
        double* own = totals + Offset{m} * most_lanes;
        for (int half = lanes / 2; half >= width; half /= 2) {
          for (int c = 0; c < half; ++c) own[c] = joined(Kernel::reduction, own[c], own[c + half]);
        }
        std::copy_n(own, width, partial + (slice * Kernel::total_count + m) * width);
      }
    }
  }
};

template <class Kernel>
struct PanelTeams {
  Kernel kernel;
  Offset rows;
  int width;
  int lanes;  // the power of two that reaches the width
  Offset teams;
  double* partial;

  KOKKOS_FUNCTION double* scratch(TeamMemory& memory, int threads) const {
    return memory.take<double>(Kernel::total_count * threads);
  }
  template <class Team>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(const Team& team, double* shared) const {
    constexpr int count = Kernel::total_count;
    const int height = team.threads / lanes;
    team.each([&](int thread) {
      const int j = thread % lanes;
      typename Kernel::Scalar factors[Kernel::factor_count + 1] = {};
      double totals[count + 1] = {};
      if (j < width) {
        kernel.prepare(j, factors);
        for (Offset i = team.index * height + thread / lanes; i < rows; i += teams * height)
          kernel(i * width + j, {factors, 1}, {totals, 1});
      }
      for (int m = 0; m < count; ++m) shared[m * team.threads + thread] = totals[m];
    });
    for (int m = 0; m < count; ++m) {
      fold_values(team, shared + Offset{m} * team.threads, height, lanes,
                  [](double a, double b) { return joined(Kernel::reduction, a, b); });
    }
    team.each([&](int thread) {
      for (int m = 0; m < count && thread < width; ++m)
        partial[(team.index * count + m) * width + thread] = shared[m * team.threads + thread];
    });
  }
};

/// totals[k] joins partial[part * count + k] of all the parts.
void join_parts(const Context& ctx, const char* label, Reduction reduction, const double* partial,
                Offset parts, Offset count, double* totals);

/// Total m of column j goes to totals[m * width + j], which `prepare` may not read.
template <class Kernel>
void for_panel(const Context& ctx, const char* label, Offset rows, Offset columns,
               const Kernel& kernel, double* totals = nullptr) {
  using OnCpu = PanelSlices<Kernel>;
  constexpr Offset most_teams = 1024;
  const int width = static_cast<int>(columns);
  const bool by_teams = ctx.schedule() == Schedule::teams;
  const int team_lanes = lanes_for(width);
  const int height =
      by_teams ? lanes_for(rows, most_team_threads / team_lanes) : OnCpu::most_lanes / team_lanes;
  const Offset parts = by_teams ? std::min(most_teams, ceil_div(rows, Offset{4} * height))
                                : ceil_div(rows, Offset{OnCpu::steps} * height);
  const Offset count = Kernel::total_count * columns;
  const bool joins = count > 0 && parts != 1;
  const Buffer<char> memory =
      joins ? ctx.scratch(label, parts * count * Offset{sizeof(double)}) : nullptr;
  double* partial = joins ? reinterpret_cast<double*>(memory.get()) : totals;
  if (by_teams) {
    for_teams(ctx, label, parts, height * team_lanes,
              PanelTeams<Kernel>{kernel, rows, width, team_lanes, parts, partial});
  } else {
    const OnCpu slices{kernel, rows * width, width, height * width, partial};
    for_ranges(ctx, label, parts, Offset{2} * OnCpu::steps * slices.lanes,
               [&](Offset begin, Offset end) { vectorised(ctx, [&] { slices(begin, end); }); });
  }
  if (joins) join_parts(ctx, label, Kernel::reduction, partial, parts, count, totals);
}

}  // namespace spadix::detail
