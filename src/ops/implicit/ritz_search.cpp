#include <algorithm>
#include <cmath>
#include <iomanip>
#include <spadix/formats/structure/entries.hpp>
#include <spadix/ops/implicit/ritz_search.hpp>

namespace spadix::detail {
namespace {

constexpr double ritz_epsilon = epsilon_of(ScalarType::float64);

double spread_of(const Reals& values, Offset count) {
  const auto [least, most] = std::minmax_element(values.begin(), values.begin() + count);
  return *most - *least;
}

SmallMatrix dense_copy(const Context& ctx, const Operand& a) {
  const Array elements = tall_block(ctx, a.rows(), a.rows());
  densify(ctx, a.support, a.values, elements);
  return downloaded(ctx, elements);
}

}  // namespace

Offset EigenTask::block_width() const {
  const Offset parts = pencil.parts;
  return centre ? wanted + std::max(6 * parts, wanted / 2)
                : in_whole_panels(wanted + std::max(2 * parts, wanted / 4));
}

void EigenTask::fail(const std::string& cause, const std::string& remedy) const {
  fail_eigen(op, cause, " (", method, ", ", iterations, " iterations, relative residual ",
             std::setprecision(3), residual, "). ", remedy);
}

void RitzJudge::assess(const Context& ctx, const RitzPairs& pairs, bool is_final) {
  const SpectrumBounds& bounds = task_.pencil.bounds;
  const Reals& w = pairs.values;
  const Reals& r = pairs.residuals;
  const Offset wanted = task_.wanted;
  const Offset count = std::min(wanted + 1, pairs.vectors.cols);
  const double spread = spread_of(w, static_cast<Offset>(w.size()));
  const double size_of_zero = 1e-3 * std::min(spread_of(w, count), bounds.median_size);
  const auto size = [&](Offset i) { return std::max(std::abs(w[i]), size_of_zero); };

  Reals goals(count);
  bool may_be_rounding = is_final || has_stalled(4);
  for (Offset i = 0; i < count; ++i) {
    if (!std::isfinite(r[i])) task_.fail("the iteration overflows", "Scale the rows and columns");
    goals[i] = task_.tolerance * std::min(size(i), spread);
    if (i == wanted)
      goals[i] = std::max(goals[i], 0.05 * (task_.distance(w[i]) - task_.distance(w[i - 1])));
    may_be_rounding |=
        r[i] > goals[i] && r[i] <= 8 * ritz_epsilon * (bounds.largest_size + size(i));
  }
  Reals roundings(count);
  if (may_be_rounding) {
    const Reals values(w.begin(), w.begin() + count);
    roundings = task_.pencil.term_sizes(ctx, pairs.vectors.columns(0, count), values).lengths;
  }

  settled = count;
  excess = task_.residual = 0;
  bool is_acceptable = true;
  for (Offset i = count - 1; i >= 0; --i) {
    const double rounding = ritz_epsilon * (roundings[i] + bounds.least_size);
    const double goal = std::max(goals[i], 4 * rounding);
    if (r[i] > goal) settled = i;
    excess = std::max(excess, r[i] / goal);
    // Values that differ only by the rounding of float input need not be told apart.
    const double blur = epsilon_of(task_.pencil.precision) * roundings[i];
    const double noise = std::max(256 * rounding, spread <= blur ? blur / 4 : 0);
    is_acceptable &= r[i] <= std::max({goal, task_.tolerance * size(i), noise});
    if (i < wanted && r[i] > 0) {
      const double relative = r[i] / size(i);
      task_.residual =
          std::max(task_.residual, r[i] <= noise ? std::min(relative, task_.tolerance) : relative);
    }
  }
  least_excesses_.push_back(least_excesses_.empty() ? excess
                                                    : std::min(excess, least_excesses_.back()));
  const bool is_over = is_final || has_stalled(8) || task_.iterations >= task_.most_iterations;
  is_done = settled == count || (is_acceptable && is_over);
}

bool RitzJudge::has_stalled(Offset iterations) const {
  const auto last = static_cast<Offset>(least_excesses_.size()) - 1;
  return last >= iterations && least_excesses_[last] > least_excesses_[last - iterations] / 2;
}

double RitzJudge::iterations_to_go() const {
  const auto last = static_cast<Offset>(least_excesses_.size()) - 1;
  const Offset steps = std::min<Offset>(last, 3);
  const double gain = std::log(least_excesses_[last - steps] / least_excesses_[last]);
  return gain > 0 ? static_cast<double>(steps) * std::log(excess) / gain : INFINITY;
}

SearchSpace::SearchSpace(const Context& ctx, const Pencil& its_pencil, Offset its_width)
    : pencil(its_pencil),
      width(its_width),
      all(tall_block(ctx, pencil.rows(), 3 * width)),
      room(tall_block(ctx, pencil.rows(), 3 * width)) {}

Offset SearchSpace::widen(const Context& ctx, Offset wanted) {
  const Offset wider = std::min(width + std::max<Offset>(4, width / 2), pencil.rows() / 3);
  if (wider <= width) return wanted;
  const Array kept = block();
  width = wider;
  room = {};
  all = tall_block(ctx, pencil.rows(), 3 * width);
  copy(ctx, kept, all.columns(0, kept.cols));
  room = tall_block(ctx, pencil.rows(), 3 * width);
  return kept.cols;
}

void SearchSpace::draw(const Context& ctx, const Array& x) {
  fill_scrambled(ctx, x, drawn, pencil.weights);
  drawn += x.cols;
}

Offset SearchSpace::orthonormalize(const Context& ctx, Offset fixed, Offset used,
                                   double growth) const {
  constexpr int most_passes = 4;
  for (int pass = 1; pass <= most_passes && used > fixed; ++pass) {
    const Array x = all.columns(0, used);
    const GramBasis basis =
        gram_basis(inner_products(ctx, x, pencil.times_mass(ctx, x, room)).symmetric(),
                   pass < most_passes - 1);
    if (basis.c.cols <= fixed) return fixed;
    recombine(ctx, x, basis.c.part(0, fixed, used, basis.c.cols - fixed), fixed, room);
    used = basis.c.cols;
    if (basis.growth <= growth) break;
  }
  return used;
}

SmallEigen ritz_step(const SmallMatrix& a, const GramBasis& basis, Offset width) {
  const SmallMatrix h = congruent(a, basis.c);
  double least = INFINITY;
  double most = 0;
  for (Offset i = 0; i < h.rows; ++i) {
    if (i < width) least = std::min(least, std::abs(h(i, i)));
    most = std::max(most, std::abs(h(i, i)));
  }
  return symmetric_eigen(h, h.rows <= 32 || most > 1e5 * least);
}

SmallMatrix block_and_steps(const SmallEigen& pairs, const GramBasis& basis, Offset width,
                            Offset first) {
  const SmallMatrix& z = pairs.vectors;
  const Offset rest = z.rows - width;
  // What each new vector has outside the old block, in terms of the Ritz vectors that are dropped.
  const SmallMatrix steps = product_of(z.part(width, width, rest, rest).transposed(),
                                       z.part(width, first, rest, width - first));
  const SmallMatrix turned = product_of(z.part(0, width, z.rows, rest), orthonormal_columns(steps));
  return product_of(basis.c, z.part(0, 0, z.rows, width).beside(turned));
}

bool has_missed_some(const Context& ctx, const EigenTask& task, const InverseMaker& maker,
                     const RitzPairs& pairs) {
  const Pencil& pencil = task.pencil;
  const Offset count = task.wanted + 1;
  const Reals values(pairs.values.begin(), pairs.values.begin() + count);
  const Reals energies = pencil.term_sizes(ctx, pairs.vectors.columns(0, count), values).energies;
  const auto reach = [&](Offset i, double sign) {
    const double rounding = (4096 * ritz_epsilon + epsilon_of(pencil.precision)) *
                            (energies[i] + pencil.bounds.least_size);
    return task.distance(values[i]) + sign * (2 * pairs.residuals[i] + rounding);
  };
  // The count is taken in the last gap: after the wanted ones, or before a cluster that they cut.
  Offset inside = task.wanted;
  double low = 0;
  double high = reach(inside, -1);
  for (;; high = std::min(high, reach(--inside, -1))) {
    low = -HUGE_VAL;
    for (Offset i = 0; i < inside; ++i) low = std::max(low, reach(i, 1));
    if (low < high) break;
  }
  const double radius = inside == task.wanted ? low + (high - low) / 128 : high;
  if (task.centre && radius <= 0) return false;
  const auto below = [&](double shift) {
    const auto inverse = maker.factored(ctx, shift);
    return inverse ? std::optional(inverse->factor->negative_pivots()) : std::nullopt;
  };
  const auto upper = below(task.centre.value_or(0) + radius);
  const auto lower = task.centre ? below(*task.centre - radius) : std::optional<Offset>(0);
  return !upper || !lower || *upper - *lower > inside;
}

RitzPairs all_pairs(const Context& ctx, EigenTask& task) {
  const Pencil& pencil = task.pencil;
  const Offset n = pencil.rows();
  const SmallMatrix a = dense_copy(ctx, pencil.a);
  const SmallMatrix m = pencil.m ? dense_copy(ctx, *pencil.m) : SmallMatrix::identity(n);
  SmallMatrix basis = SmallMatrix::identity(n);
  // Each further pass starts from the vectors of the last, and resolves the small values.
  for (int pass = 0; pass < 4; ++pass) {
    if (pencil.m || pass > 0) basis = product_of(basis, gram_basis(congruent(m, basis), true).c);
    const SmallMatrix h = congruent(a, basis);
    if (h.rows < n || !h.is_finite()) break;
    const SmallEigen found = symmetric_eigen(h, pass > 0 || n <= 32);
    // From far outside, all distances would round to one.
    if (task.centre)
      task.centre = std::clamp(*task.centre, found.values.front(), found.values.back());
    Reals distances = found.values;
    for (double& value : distances) value = task.distance(value);
    const SmallEigen sorted = found.chosen(order_by(distances));
    basis = product_of(basis, sorted.vectors);

    const Offset count = std::min(n, task.wanted + 1);
    RitzPairs pairs{uploaded(ctx, basis), sorted.values, {}};
    pairs.residuals = pencil.residuals(ctx, pairs.vectors.columns(0, count),
                                       {sorted.values.begin(), sorted.values.begin() + count});
    RitzJudge judge(task);
    judge.assess(ctx, pairs, true);
    if (judge.is_done) return pairs;
  }
  task.fail("the pairs cannot be found to the tolerance",
            "Scale the rows and columns, or raise the tolerance");
}

}  // namespace spadix::detail
