// On each aggregate the candidates are B = T R, with T orthonormal under the weights W. The rows of
// R are the coarse candidates, and P = (I - omega W^-1 A) T.
//
// A node's rows of P reach only the aggregates that it has strong links to. For a neighbour in any
// other, T is taken to be B R^-1 with the R of the node's own aggregate. So P reproduces the
// smoothed candidates whatever is left out, and for one constant this is the usual lumping.
#include <spadix/formats/structure/product.hpp>
#include <spadix/ops/solvers/coarsening.hpp>

namespace spadix::detail {
namespace {

/// The sizes of a node on the two levels, which are known at compile time if they are 1.
template <bool is_scalar>
struct NodeSizes {
  Index fine;
  Index coarse;

  KOKKOS_FORCEINLINE_FUNCTION Index node_of(Index i) const { return is_scalar ? i : i / fine; }
  KOKKOS_FORCEINLINE_FUNCTION Offset block() const { return is_scalar ? 1 : fine; }
  KOKKOS_FORCEINLINE_FUNCTION Offset count() const { return is_scalar ? 1 : coarse; }
};

/// Counts the entries of a node's rows of P or, given `columns`, lists them.
template <bool is_scalar>
struct ProlongatorRows {
  /// A hub that reaches more aggregates keeps to its own, or it would couple them all.
  static constexpr int most_reached = 32;

  NodeSizes<is_scalar> sizes;
  NodeLinks links;
  const Index* aggregates;
  bool smooths;
  Offset* offsets;
  Index* columns;

  KOKKOS_FUNCTION void operator()(Offset node) const {
    Index reached[most_reached + 1];  // ascending
    const Index own = reached[0] = aggregates[node];
    int size = own < 0 ? 0 : 1;
    const Span line = own >= 0 && smooths ? links.rows.line(node) : Span{0, 0};
    for (Offset p = line.begin; p < line.end && size <= most_reached; ++p) {
      const Index other = aggregates[links.rows.columns[p]];
      if (other == own || other < 0 || links.kinds[p] == NodeLinks::weak) continue;
      Index last = other;
      for (int k = 0; k < size && last >= 0; ++k) {
        const Index here = reached[k];
        reached[k] = here < last ? here : last;
        last = here == last ? -1 : here < last ? last : here;
      }
      if (last >= 0) reached[size++] = last;
    }
    if (size > most_reached) {
      reached[0] = own;
      size = 1;
    }
    const Offset count = sizes.count();
    for (Offset i = node * sizes.block(); i < (node + 1) * sizes.block(); ++i) {
      if (columns == nullptr) {
        offsets[i] = size * count;
        continue;
      }
      Index* next = columns + offsets[i];
      for (int k = 0; k < size; ++k) {
        for (Offset c = 0; c < count; ++c) *next++ = static_cast<Index>(reached[k] * count + c);
      }
    }
  }
};

template <bool is_scalar>
Support prolongator_support(const Context& ctx, const Grid& fine, const Aggregation& found,
                            bool smooths) {
  const char* label = "spadix::amg::prolongator";
  const Offset n = fine.a.rows();
  const Offset count = fine.candidates.cols;
  const Offset work = 8 * mean_length(found.graph);
  const auto offsets = ctx.allocate<Offset>(label, n + 1);
  ProlongatorRows<is_scalar> rows{{fine.block, static_cast<Index>(count)},
                                  {row_entries(ctx, found.graph), found.kinds.get()},
                                  found.aggregates.of_node.get(),
                                  smooths,
                                  offsets.get(),
                                  nullptr};
  for_each(ctx, label, n / fine.block, rows, work);
  exclusive_scan(ctx, label, offsets.get(), n);
  const Offset nnz = ctx.read(offsets.get() + n);
  const auto columns = ctx.allocate<Index>(label, nnz);
  rows.columns = columns.get();
  for_each(ctx, label, n / fine.block, rows, work);
  return {Structure::compressed(ctx, n, found.aggregates.count * count, nnz, offsets, columns)};
}

/// Whether P^T A and P^T A P stay sparse, as they do not on a graph in which all nodes are close.
bool stays_sparse(const Context& ctx, const Support& a, const Support& p) {
  struct FillsIn {};
  const auto at_most = [&](Offset times) {
    return [most = times * a.nnz() + 4096](Offset entries) {
      if (entries > most) throw FillsIn{};
    };
  };
  try {
    product_support(ctx, product_support(ctx, p.flipped(), a, at_most(6)), p, at_most(2));
  } catch (const FillsIn&) {
    return false;
  }
  return true;
}

/// R is the Cholesky factor of B^T W B. A candidate that depends on those before gets a row of
/// zeros, and so a coarse unknown that nothing is coupled to.
template <bool is_scalar>
struct FactorCandidates {
  NodeSizes<is_scalar> sizes;
  RowEntries restrictor;
  const Index* aggregates;
  const double* scales;
  const double* candidates;
  double* factors;

  KOKKOS_FUNCTION void operator()(Offset aggregate) const {
    constexpr double dependent = 1e-13;
    const Offset k = sizes.count();
    const Span near = restrictor.line(aggregate * k);
    double* r = factors + aggregate * k * k;
    for (Offset c = 0; c < k * k; ++c) r[c] = 0;
    for (Offset p = near.begin; p < near.end; ++p) {
      const Index i = restrictor.columns[p];
      const double weight =
          (aggregates[sizes.node_of(i)] == aggregate ? 1 : 0) / (scales[i] * scales[i]);
      const double* b = candidates + i * k;
      for (Offset c = 0; c < k; ++c) {
        for (Offset d = c; d < k; ++d) r[c * k + d] += weight * b[c] * b[d];
      }
    }
    for (Offset c = 0; c < k; ++c) {
      const double whole = r[c * k + c];
      for (Offset e = 0; e < c; ++e) {
        for (Offset d = c; d < k; ++d) r[c * k + d] -= r[e * k + c] * r[e * k + d];
      }
      const double scale = r[c * k + c] > dependent * whole ? 1 / math::sqrt(r[c * k + c]) : 0;
      for (Offset d = c; d < k; ++d) r[c * k + d] *= scale;
    }
  }
};

template <bool is_scalar>
struct SmoothProlongator {
  NodeSizes<is_scalar> sizes;
  RowEntries a;
  RowEntries prolongator;
  const double* values;
  const double* mirrored;
  const Index* aggregates;
  const double* scales;
  const double* candidates;
  const double* factors;
  double omega;
  double* out;

  KOKKOS_FUNCTION void operator()(Offset i) const {
    const Offset k = sizes.count();
    const Span row = prolongator.line(i);
    if (row.size() == 0) return;
    const auto place_of = [&](Index aggregate, Offset otherwise) {
      for (Offset q = row.begin; q < row.end; q += k) {
        if (prolongator.columns[q] == aggregate * k) return q;
      }
      return otherwise;
    };
    const auto add = [&](Offset q, double factor, Offset j) {
      for (Offset c = 0; c < k; ++c) out[q + c] += factor * candidates[j * k + c];
    };
    const Offset own = place_of(aggregates[sizes.node_of(static_cast<Index>(i))], 0);
    add(own, 1, i);
    const double step = -omega * scales[i] * scales[i];
    for (Offset p = a.offsets[i]; p < a.offsets[i + 1]; ++p) {
      const Index j = a.columns[p];
      double shared = step * values[p];
      // Only diffusion smooths. With convection too, the coarse matrices would be those of central
      // differences, on which the smoother diverges.
      if (mirrored != nullptr) {
        const double other = step * mirrored[p];
        const double whole = shared;
        shared = whole * other <= 0 ? 0 : math::fabs(other) < math::fabs(whole) ? other : whole;
        add(own, whole - shared, j);
      }
      add(place_of(aggregates[sizes.node_of(j)], own), shared, j);
    }
    for (Offset q = row.begin; q < row.end; q += k) {
      const double* r = factors + prolongator.columns[q] * k;
      for (Offset c = 0; c < k; ++c) {
        double rest = out[q + c];
        for (Offset e = 0; e < c; ++e) rest -= out[q + e] * r[e * k + c];
        out[q + c] = r[c * k + c] > 0 ? rest / r[c * k + c] : 0;
      }
    }
  }
};

template <bool is_scalar>
void interpolate(const Context& ctx, const Grid& fine, const Coarsening& plan, const Array& values,
                 const Array& factors) {
  const NodeSizes<is_scalar> sizes{fine.block, static_cast<Index>(factors.cols)};
  const Index* aggregates = plan.aggregates.of_node.get();
  const double* scales = fine.scales.as<const double>();
  const double* candidates = fine.candidates.as<const double>();
  for_each(ctx, "spadix::amg::candidates", plan.aggregates.count,
           FactorCandidates<is_scalar>{sizes, row_entries(ctx, plan.prolongator.flipped()),
                                       aggregates, scales, candidates, factors.as<double>()},
           4 * mean_length(plan.prolongator.flipped()) * factors.cols * factors.cols);
  fill(ctx, values, 0);
  for_each(ctx, "spadix::amg::smooth", fine.a.rows(),
           SmoothProlongator<is_scalar>{
               sizes, row_entries(ctx, fine.a.support), row_entries(ctx, plan.prolongator),
               fine.a.values.as<const double>(),
               fine.mirrored ? fine.mirrored->as<const double>() : nullptr, aggregates, scales,
               candidates, factors.as<const double>(), 1.5 / fine.radius, values.as<double>()},
           8 * mean_length(fine.a.support) * factors.cols);
}

Array coarse_masses(const Context& ctx, const Grid& fine, const Operand& prolongator) {
  const RowEntries columns = row_entries(ctx, prolongator.support.flipped());
  Array result = grid_array(ctx, prolongator.cols(), 1);
  const double* values = prolongator.values.as<const double>();
  const double* scales = fine.scales.as<const double>();
  const double* masses = fine.masses ? fine.masses->as<const double>() : nullptr;
  double* coarse = result.as<double>();
  for_each(
      ctx, "spadix::amg::masses", result.rows,
      KOKKOS_LAMBDA(Offset j) {
        const Span column = columns.row(j);
        double sum = 0;
        for (Offset p = column.begin; p < column.end; ++p) {
          const Index i = columns.columns[p];
          const double value = values[columns.entry(p)];
          sum += masses != nullptr ? value * masses[i] * value
                                   : value / scales[i] * (value / scales[i]);
        }
        coarse[j] = sum > 0 ? sum : 1;
      },
      4 * mean_length(prolongator.support.flipped()));
  return result;
}

/// The unknowns that the smoother cannot solve alone, and that have no aggregate at or beside them.
Offset count_left_out(const Context& ctx, const Grid& fine, const Aggregates& aggregates) {
  const RowEntries rows = row_entries(ctx, fine.a.support);
  const double* values = fine.a.values.as<const double>();
  const Index* of_node = aggregates.of_node.get();
  const auto candidates = fine.candidates.strided<const double>();
  const Offset count = fine.candidates.cols;
  const Index block = fine.block;
  const auto is_left_out = KOKKOS_LAMBDA(Offset i) {
    if (of_node[static_cast<Index>(i) / block] >= 0) return false;
    bool is_coupled = false;
    for (Offset p = rows.offsets[i]; p < rows.offsets[i + 1]; ++p) {
      const Index j = rows.columns[p];
      if (of_node[j / block] >= 0) return false;
      for (Offset c = 0; c < count; ++c)
        is_coupled |= values[p] * candidates(i, c) * candidates(j, c) < 0;
    }
    return is_coupled;
  };
  return find_all(ctx, "spadix::amg::left_out", rows.lines, is_left_out).count;
}

}  // namespace

std::optional<Coarsening> plan_coarsening(const Context& ctx, const Grid& fine) {
  const Aggregation found = aggregate(ctx, fine);
  const Offset coarse = found.aggregates.count * fine.candidates.cols;
  if (coarse == 0 || 10 * coarse > 9 * fine.a.rows()) return std::nullopt;
  const auto support = fine.is_scalar() ? prolongator_support<true> : prolongator_support<false>;
  Support p = support(ctx, fine, found, true);
  if (!stays_sparse(ctx, fine.a.support, p)) p = support(ctx, fine, found, false);
  return Coarsening{found.aggregates, p, count_left_out(ctx, fine, found.aggregates)};
}

bool still_covers(const Context& ctx, const Coarsening& plan, const Grid& fine) {
  const Offset few = fine.masses ? 10 : 100;  // a patch that the smoother still copes with
  return count_left_out(ctx, fine, plan.aggregates) <= plan.left_out + few;
}

Coarsened coarsen(const Context& ctx, const Grid& fine, const Coarsening& plan) {
  const Offset count = fine.candidates.cols;
  const Operand p{plan.prolongator, grid_array(ctx, 1, plan.prolongator.nnz())};
  Grid coarse;
  coarse.block = static_cast<int>(count);
  coarse.noise = fine.noise;
  coarse.candidates = grid_array(ctx, p.cols(), count);
  (fine.is_scalar() ? interpolate<true> : interpolate<false>)(ctx, fine, plan, p.values,
                                                              coarse.candidates);
  coarse.masses = coarse_masses(ctx, fine, p);
  coarse.a = grid_product(ctx, grid_product(ctx, p.transposed(), fine.a), p);
  if (fine.mirrored) coarse.mirrored = mirrored_values(ctx, coarse.a);
  return {p, coarse};
}

}  // namespace spadix::detail
