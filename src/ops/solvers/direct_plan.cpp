#ifdef SPADIX_HAS_MUMPS

#include <algorithm>
#include <cmath>
#include <spadix/ops/solvers/direct_plan.hpp>
#include <spadix/ops/solvers/dissection.hpp>

namespace spadix::detail {
namespace {

/// Past this many flops for each entry, a nested dissection saves about the time that it takes.
constexpr double flops_worth_dissecting = 3e4;
/// What is worth paying, for each unknown, to have fewer fronts.
constexpr double flops_for_a_front = 5e3;

/// Such rows would make the usual greedy ordering quadratic.
bool has_dense_rows(const MumpsPattern& pattern) {
  std::vector<Offset> degrees(pattern.order + std::size_t{1});
  for (const Index i : pattern.rows) ++degrees[i];
  for (const Index j : pattern.columns) ++degrees[j];
  const Offset most = *std::max_element(degrees.begin(), degrees.end());
  return static_cast<double>(most) > std::max(1000.0, 10 * std::sqrt(pattern.order));
}

/// The share of the entries whose mirror image is stored too.
double mirrored_share(const std::vector<Offset>& offsets, const std::vector<Index>& columns) {
  Offset count = 0;
  for (Index i = 0; i + std::size_t{1} < offsets.size(); ++i) {
    for (Offset p = offsets[i]; p < offsets[i + 1]; ++p) {
      const Index j = columns[p];
      if (std::binary_search(columns.begin() + offsets[j], columns.begin() + offsets[j + 1], i)) {
        ++count;
      }
    }
  }
  return static_cast<double>(count) / static_cast<double>(columns.size());
}

}  // namespace

std::shared_ptr<const DirectPlan> DirectPlan::of(const Context& ctx, const Operand& a,
                                                 bool is_symmetric) {
  const bool has_pairs = is_complex(a.values.type);
  const auto build = [&] {
    return std::make_shared<DirectPlan>(ctx, a.support, is_symmetric, has_pairs);
  };
  return *a.support.structure->cached(ctx, build, nullptr,
                                      {is_symmetric ? 1 : 0, has_pairs ? 1 : 0});
}

DirectPlan::DirectPlan(const Context& ctx, const Support& support, bool is_symmetric,
                       bool is_complex) {
  const Region region("spadix::direct::plan");
  const auto groups = row_groups(ctx, support);
  const std::vector<Offset> offsets = ctx.read(groups->offsets.get(), groups->rows + 1);
  const std::vector<Index> columns = ctx.read(groups->columns.get(), groups->entries);
  pattern.order = static_cast<Index>(groups->rows);
  pattern.is_symmetric = is_symmetric;
  pattern.is_complex = is_complex;
  std::vector<Offset> taken;
  Index on_diagonal = 0;
  for (Index i = 0; i < pattern.order; ++i) {
    for (Offset p = offsets[i]; p < offsets[i + 1]; ++p) {
      if (is_symmetric && columns[p] > i) continue;
      if (is_symmetric) taken.push_back(p);
      pattern.rows.push_back(i + 1);
      pattern.columns.push_back(columns[p] + 1);
      on_diagonal += columns[p] == i ? 1 : 0;
    }
  }
  if (is_symmetric) {
    triangle_.sources = groups->entries;
    triangle_.targets = static_cast<Offset>(taken.size());
    triangle_.source = ctx.allocate<Offset>("spadix::direct::triangle", triangle_.targets);
    ctx.upload(triangle_.source.get(), taken.data(), triangle_.targets * Offset{sizeof(Offset)});
  }
  if (pattern.rows.empty()) {
    code = Mumps::singular_pattern;
    return;
  }

  quick_recipe.has_dense_rows = has_dense_rows(pattern);
  is_lopsided = !is_symmetric && mirrored_share(offsets, columns) < 0.8;
  // A saddle point finds its pivots among its neighbours, and an exchange would only add fill.
  quick_recipe.fills_diagonal = is_lopsided && on_diagonal < pattern.order;
  auto mumps = std::make_unique<Mumps>(pattern);
  code = mumps->plan(quick_recipe);
  if (Mumps::means_no_memory(code)) throw std::bad_alloc();  // so that it is not kept
  if (code != 0) return;
  flops = mumps->planned_flops();
  bytes = mumps->planned_bytes();
  idle_[0] = std::move(mumps);
}

std::vector<double> DirectPlan::values_of(const Context& ctx, const Operand& a) const {
  Array values = a.values;
  if (pattern.is_symmetric) {
    values = scratch_array(ctx, "spadix::direct::values", values.type, 1, triangle_.targets);
    for (int k = 0; k < (pattern.is_complex ? 2 : 1); ++k) {
      const auto part = [&](const Array& all) { return pattern.is_complex ? all.part(k) : all; };
      collect(ctx, triangle_, part(a.values), part(values));
    }
  }
  if (pattern.is_complex) values = values.as_reals();
  values = values.type == ScalarType::float64 ? contiguous(ctx, values) : in_double(ctx, values);
  return ctx.read(values.as<const double>(), values.size());
}

std::vector<double> DirectPlan::triangle_of(const Context& ctx,
                                            const std::vector<double>& values) const {
  std::vector<double> taken;
  taken.reserve(pattern.rows.size());
  for (const Offset p : ctx.read(triangle_.source.get(), triangle_.targets))
    taken.push_back(values[p]);
  return taken;
}

ValueSurvey DirectPlan::survey(const std::vector<double>& values) const {
  Index strong = 0;
  Index positive = 0;
  double total = 0;
  double magnitude = 0;
  ValueSurvey found;
  const std::size_t count = pattern.rows.size();
  for (std::size_t p = 0; p < count;) {
    double largest = 0;
    double sum = 0;
    double diagonal = 0;
    for (const Index i = pattern.rows[p]; p < count && pattern.rows[p] == i; ++p) {
      const double value = pattern.is_complex
                               ? std::abs(values[2 * p]) / 2 + std::abs(values[2 * p + 1]) / 2
                               : values[p];
      if (!std::isfinite(value)) found.is_finite = false;
      largest = std::max(largest, std::abs(value));
      sum += value;
      if (pattern.columns[p] == i) diagonal = value;
    }
    strong += std::abs(diagonal) > 0.1 * largest ? 1 : 0;
    positive += diagonal > 0 ? 1 : 0;
    total += 2 * sum - diagonal;
    magnitude += largest;
  }
  found.weak_share = static_cast<double>(pattern.order - strong) / pattern.order;
  // The total is x^T A x for an x of ones, which a Helmholtz operator makes negative.
  found.may_be_definite = pattern.is_symmetric && !pattern.is_complex &&
                          positive == pattern.order && total > -1e-6 * magnitude;
  return found;
}

void DirectPlan::choose_recipe() const {
  recipe_ = quick_recipe;
  const auto adopt_if_under = [&](MumpsRecipe recipe, double most_flops) {
    auto mumps = std::make_unique<Mumps>(pattern);
    const int failure = mumps->plan(recipe);
    if (Mumps::means_no_memory(failure)) throw std::bad_alloc();  // a later call chooses again
    if (failure != 0 || mumps->planned_flops() >= most_flops) return;
    recipe_ = std::move(recipe);
    idle_[0] = std::move(mumps);
  };
  const auto entries = static_cast<double>(pattern.rows.size());
  MumpsRecipe other = quick_recipe;
  if (flops >= flops_worth_dissecting * entries) {
    if (other.fills_diagonal) return;  // MUMPS exchanges no columns under a given ordering
    const Region region("spadix::direct::dissect");
    other.turns = nested_dissection(pattern);
    if (!other.turns.empty()) adopt_if_under(std::move(other), flops);
  } else if (!other.has_dense_rows) {
    // Each front has a fixed cost, which is half the time for a five-point stencil. Longer rows
    // make larger fronts by themselves.
    const bool has_short_rows = entries <= (pattern.is_symmetric ? 5.0 : 10.0) * pattern.order;
    other.merging = has_short_rows ? 12 : 8;
    adopt_if_under(std::move(other), 1.5 * flops + flops_for_a_front * pattern.order);
  }
}

std::pair<std::unique_ptr<Mumps>, int> DirectPlan::borrow(Offset peers) const {
  if (code != 0) return {nullptr, code};
  const std::lock_guard lock(mutex_);
  idle_.resize(std::max(idle_.size(), static_cast<std::size_t>(peers)));
  if (!has_chosen_) choose_recipe();
  has_chosen_ = true;
  for (auto& mumps : idle_) {
    if (mumps) return {std::move(mumps), 0};
  }
  const Region region("spadix::direct::plan");
  auto mumps = std::make_unique<Mumps>(pattern);
  const int failure = mumps->plan(recipe_);
  return {failure == 0 ? std::move(mumps) : nullptr, failure};
}

void DirectPlan::give_back(std::unique_ptr<Mumps> mumps) const noexcept {
  mumps->drop_factors();
  const std::lock_guard lock(mutex_);
  const auto slot = std::find(idle_.begin(), idle_.end(), nullptr);
  if (slot != idle_.end()) *slot = std::move(mumps);
}

}  // namespace spadix::detail

#endif
