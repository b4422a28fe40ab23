// A root claims its mutual neighbours if none of them is taken, and the nodes that are left join a
// neighbour. Roots that are chosen in the order of the rows pack a mesh best, so each thread does
// that within a run of rows. The roots that are still missing, which on a GPU are all, bid for
// their neighbours in rounds.
#include <spadix/ops/solvers/aggregation.hpp>

namespace spadix::detail {
namespace {

constexpr Index unclaimed = -1;

/// The strength of an entry is -value factor_i factor_j, so entries of the diagonal's sign have
/// none.
struct NodeGraph {
  Operand matrix;
  Array factors;
};

struct LinkStrengths {
  RowEntries rows;
  const double* values;
  const double* factors;

  KOKKOS_FORCEINLINE_FUNCTION float operator()(Offset i, Offset p) const {
    return static_cast<float>(-values[p] * (factors[i] * factors[rows.columns[p]]));
  }
};

NodeGraph graph_of_unknowns(const Context& ctx, const Grid& grid) {
  const char* label = "spadix::amg::graph";
  NodeGraph graph{grid.a, grid_array(ctx, grid.a.rows(), 1)};
  const double* scales = grid.scales.as<const double>();
  const double* candidate = grid.candidates.as<const double>();
  double* factors = graph.factors.as<double>();
  for_each(
      ctx, label, grid.a.rows(), KOKKOS_LAMBDA(Offset i) {
        factors[i] = candidate[i] > 0 ? scales[i] : candidate[i] < 0 ? -scales[i] : 0;
      });
  if (!grid.mirrored) return graph;
  graph.matrix.values = grid_array(ctx, 1, grid.a.support.nnz());
  const double* own = grid.a.values.as<const double>();
  const double* mirrored = grid.mirrored->as<const double>();
  double* larger = graph.matrix.values.as<double>();
  for_each(
      ctx, label, grid.a.support.nnz(), KOKKOS_LAMBDA(Offset p) {
        larger[p] = own[p] * mirrored[p] < 0 ? -math::fabs(own[p] - mirrored[p])
                    : math::fabs(own[p]) > math::fabs(mirrored[p]) ? own[p]
                                                                   : mirrored[p];
      });
  return graph;
}

/// The Frobenius norms of the scaled matrix's blocks, over the unknowns that have candidates.
NodeGraph graph_of_blocks(const Context& ctx, const Grid& grid) {
  const char* label = "spadix::amg::graph";
  const Offset n = grid.a.rows();
  const Offset block = grid.block;
  const Offset nodes = n / block;
  const RowEntries rows = row_entries(ctx, grid.a.support);
  const Operand squares{grid.a.support, grid_array(ctx, 1, grid.a.support.nnz())};
  const Operand spread{
      {from_keys(
          ctx, n, nodes, n, KOKKOS_LAMBDA(Offset i) { return i << 32 | i / block; })},
      grid_array(ctx, 1, n)};
  const double* own = grid.a.values.as<const double>();
  const double* mirrored = grid.mirrored.value_or(grid.a.values).as<const double>();
  const double* scales = grid.scales.as<const double>();
  const auto candidates = grid.candidates.strided<const double>();
  const Offset count = grid.candidates.cols;
  double* square = squares.values.as<double>();
  double* counts = spread.values.as<double>();
  for_each(
      ctx, label, n,
      KOKKOS_LAMBDA(Offset i) {
        counts[i] = 0;
        for (Offset c = 0; c < count; ++c) counts[i] = candidates(i, c) != 0 ? 1 : counts[i];
        for (Offset p = rows.offsets[i]; p < rows.offsets[i + 1]; ++p) {
          const double scale = scales[i] * scales[rows.columns[p]];
          square[p] =
              own[p] * scale * (own[p] * scale) + mirrored[p] * scale * (mirrored[p] * scale);
        }
      },
      4 * mean_length(grid.a.support));

  NodeGraph graph{grid_product(ctx, spread.transposed(), grid_product(ctx, squares, spread)),
                  grid_array(ctx, nodes, 1)};
  double* norms = graph.matrix.values.as<double>();
  for_each(
      ctx, label, graph.matrix.support.nnz(),
      KOKKOS_LAMBDA(Offset p) { norms[p] = -math::sqrt(norms[p]); });
  fill(ctx, graph.factors, 1);
  return graph;
}

/// A link is strong if it has over this share of its row's strongest. The diagonal is no measure,
/// since all the entries of a wide stencil are small beside it.
float strength_threshold(const Grid& grid) {
  if (!grid.is_scalar()) return 0.1F;
  // Stretched bilinear elements have links of a quarter across the direction that matters. The
  // links that smoothing makes on a coarse grid are small, but count.
  return grid.masses && !grid.mirrored ? 0.06F : 0.3F;
}

Buffer<char> classify_links(const Context& ctx, const LinkStrengths& strength, const Support& graph,
                            float threshold) {
  const char* label = "spadix::amg::links";
  const RowEntries rows = strength.rows;
  const Offset work = 4 * mean_length(graph);
  const Array thresholds = grid_array(ctx, rows.lines, 1, ScalarType::float32);
  float* least = thresholds.as<float>();
  for_each(
      ctx, label, rows.lines,
      KOKKOS_LAMBDA(Offset i) {
        float largest = 0;
        for (Offset p = rows.offsets[i]; p < rows.offsets[i + 1]; ++p) {
          const float link = rows.columns[p] != i ? strength(i, p) : 0;
          largest = link > largest ? link : largest;
        }
        least[i] = threshold * largest;
      },
      work);
  auto buffer = ctx.allocate<char>(label, graph.nnz());
  char* kinds = buffer.get();
  for_each(
      ctx, label, rows.lines,
      KOKKOS_LAMBDA(Offset i) {
        const float own = least[i];
        for (Offset p = rows.offsets[i], end = rows.offsets[i + 1]; p < end; ++p) {
          const Index j = rows.columns[p];
          const float link = strength(i, p);
          const int is_strong = static_cast<int>(j != i) & static_cast<int>(link > own);
          kinds[p] = static_cast<char>(is_strong << static_cast<int>(link > least[j]));
        }
      },
      work);
  return buffer;
}

struct RootClaims {
  NodeLinks links;
  Index* roots;
  /// Whether a root within a run, if it has over four neighbours, also takes their free ones.
  bool reaches_further;

  /// Whether node i has mutual neighbours, and it and all of them are such.
  template <class Such>
  KOKKOS_FORCEINLINE_FUNCTION bool all_around(Offset i, const Such& such) const {
    if (!such(i)) return false;
    bool has_any = false;
    for (Offset p = links.rows.offsets[i]; p < links.rows.offsets[i + 1]; ++p) {
      if (links.kinds[p] != NodeLinks::mutual) continue;
      if (!such(links.rows.columns[p])) return false;
      has_any = true;
    }
    return has_any;
  }
  template <class Visit>
  KOKKOS_FORCEINLINE_FUNCTION void each_around(Offset i, const Visit& visit) const {
    visit(i);
    for (Offset p = links.rows.offsets[i]; p < links.rows.offsets[i + 1]; ++p) {
      if (links.kinds[p] == NodeLinks::mutual) visit(links.rows.columns[p]);
    }
  }
  KOKKOS_FORCEINLINE_FUNCTION bool is_open(Offset i) const {
    return all_around(i, [&](Offset j) { return roots[j] == unclaimed; });
  }
  KOKKOS_FORCEINLINE_FUNCTION void claim(Offset i) const {
    each_around(i, [&](Offset j) { roots[j] = static_cast<Index>(i); });
  }

  /// Within a run of rows, whose claims it also starts.
  KOKKOS_FUNCTION void operator()(Offset begin, Offset end) const {
    for (Offset i = begin; i < end; ++i) roots[i] = unclaimed;
    const auto is_free = [&](Offset j) { return j >= begin && j < end && roots[j] == unclaimed; };
    for (Offset i = begin; i < end; ++i) {
      if (!all_around(i, is_free)) continue;
      claim(i);
      int claimed = 0;
      each_around(i, [&](Offset) { ++claimed; });
      if (!reaches_further || claimed <= 5) continue;
      each_around(i, [&](Offset j) {
        each_around(j, [&](Offset k) {
          if (is_free(k)) roots[k] = static_cast<Index>(i);
        });
      });
    }
  }
};

/// The highest bid of a round always wins, and about as many others as there is room for.
struct RootBids {
  enum Step { withdraw, place, collect };

  RootClaims claims;
  const Offset* bidders;
  Offset* bids;
  Step step;

  KOKKOS_FUNCTION void operator()(Offset k) const {
    const Offset i = bidders[k];
    const Offset bid = Offset{scrambled(i) >> 1} << 32 | i;
    if (step == withdraw) {
      claims.each_around(i, [&](Offset j) { Kokkos::atomic_exchange(bids + j, Offset{0}); });
    } else if (step == place) {
      claims.each_around(i, [&](Offset j) { Kokkos::atomic_fetch_max(bids + j, bid); });
    } else if (claims.all_around(i, [&](Offset j) { return bids[j] == bid; })) {
      claims.claim(i);
    }
  }
};

void choose_roots(const Context& ctx, const RootClaims& claims, Offset work) {
  const char* label = "spadix::amg::roots";
  const Offset nodes = claims.links.rows.lines;
  const Offset run = ctx.schedule() == Schedule::tiles ? Offset{1} << 18 : 1;
  for_each(ctx, label, ceil_div(nodes, run), BlockBody<RootClaims>{claims, nodes, run}, run * work);

  const auto bids = ctx.allocate<Offset>(label, nodes);
  Matches open = find_all(
      ctx, label, nodes, KOKKOS_LAMBDA(Offset i) { return claims.is_open(i); });
  while (open.count > 0) {
    const Offset* bidders = open.items.get();
    for (const auto step : {RootBids::withdraw, RootBids::place, RootBids::collect})
      for_each(ctx, label, open.count, RootBids{claims, bidders, bids.get(), step}, 4 * work);
    const Matches still = find_all(
        ctx, label, open.count, KOKKOS_LAMBDA(Offset k) { return claims.is_open(bidders[k]); });
    Offset* items = still.items.get();
    for_each(
        ctx, label, still.count, KOKKOS_LAMBDA(Offset k) { items[k] = bidders[items[k]]; });
    open = still;
  }
}

/// Each unclaimed node follows its strongest link to a claimed one. On the last try, one that has
/// strong links but none such becomes a root.
void join_neighbours(const Context& ctx, const NodeLinks& links, const LinkStrengths& strength,
                     const Index* from, Index* to, bool is_last) {
  for_each(
      ctx, "spadix::amg::join", links.rows.lines,
      KOKKOS_LAMBDA(Offset i) {
        to[i] = from[i];
        if (from[i] != unclaimed) return;
        float best = 0;
        for (Offset p = links.rows.offsets[i]; p < links.rows.offsets[i + 1]; ++p) {
          if (links.kinds[p] == NodeLinks::weak) continue;
          if (is_last && best == 0) to[i] = static_cast<Index>(i);
          const Index root = from[links.rows.columns[p]];
          // Links that are nearly equal count as equal, which keeps a mesh's aggregates alike.
          if (root == unclaimed || strength(i, p) <= 1.1F * best) continue;
          best = strength(i, p);
          to[i] = root;
        }
      },
      16);
}

/// Replaces each root by its place among the roots, and returns their count.
Offset number_roots(const Context& ctx, Index* roots, Offset nodes, Index* numbers) {
  const char* label = "spadix::amg::number";
  const Matches found = find_all(
      ctx, label, nodes, KOKKOS_LAMBDA(Offset i) { return roots[i] == i; });
  const Offset* items = found.items.get();
  for_each(
      ctx, label, found.count,
      KOKKOS_LAMBDA(Offset k) { numbers[items[k]] = static_cast<Index>(k); });
  for_each(
      ctx, label, nodes, KOKKOS_LAMBDA(Offset i) {
        if (roots[i] != unclaimed) roots[i] = numbers[roots[i]];
      });
  return found.count;
}

}  // namespace

Aggregation aggregate(const Context& ctx, const Grid& grid) {
  const bool is_scalar = grid.is_scalar();
  const NodeGraph graph = is_scalar ? graph_of_unknowns(ctx, grid) : graph_of_blocks(ctx, grid);
  const Support& support = graph.matrix.support;
  const Offset nodes = support.rows();
  const LinkStrengths strength{row_entries(ctx, support), graph.matrix.values.as<const double>(),
                               graph.factors.as<const double>()};
  const auto kinds = classify_links(ctx, strength, support, strength_threshold(grid));
  const NodeLinks links{strength.rows, kinds.get()};

  const auto roots = ctx.allocate<Index>("spadix::amg::aggregates", nodes);
  const auto spare = ctx.allocate<Index>("spadix::amg::aggregates", nodes);
  // Seven points in space give aggregates that are small for the number that they touch, and the
  // products would take most of the time.
  const bool reaches_further =
      is_scalar && !grid.masses && !grid.mirrored && mean_length(support) <= 7;
  choose_roots(ctx, {links, roots.get(), reaches_further}, 4 + mean_length(support));
  join_neighbours(ctx, links, strength, roots.get(), spare.get(), false);
  join_neighbours(ctx, links, strength, spare.get(), roots.get(), true);
  return {{number_roots(ctx, roots.get(), nodes, spare.get()), roots}, support, kinds};
}

}  // namespace spadix::detail
