#ifdef SPADIX_HAS_MUMPS

#include <algorithm>
#include <cmath>
#include <spadix/io/memory.hpp>
#include <spadix/ops/solvers/direct.hpp>
#include <spadix/ops/solvers/direct_plan.hpp>
#include <spadix/ops/solvers/linear_system.hpp>

namespace spadix::detail {
namespace {

constexpr const char* remedy_for_size =
    "; use an iterative method, such as {Krylov::cg, Preconditioner::amg}, or more memory";

template <class... Parts>
[[noreturn]] void refuse_factors(const char* op, const Parts&... parts) {
  throw SolveFailure(join("spadix::", op, ": ", parts...));
}

[[noreturn]] void refuse_for_memory(const char* op) {
  refuse_factors(op, "the direct solver ran out of memory", remedy_for_size);
}

void require_success(const char* op, int code, std::optional<Index> row = std::nullopt) {
  if (code == 0) return;
  if (code == Mumps::singular_pattern) {
    refuse_factors(op, "the matrix is singular: its entries cannot give each row a column of its ",
                   "own; look for an unknown that is in no equation, or an equation that is empty");
  }
  if (code == Mumps::singular_values) {
    refuse_factors(op, "the matrix is singular: its factorization met a zero pivot",
                   row ? join(" in row ", *row) : "", "; fix an unknown, as a ",
                   "boundary condition does, or add a small multiple of the identity");
  }
  if (Mumps::means_no_memory(code)) refuse_for_memory(op);
  if (Mumps::means_overflow(code)) {
    refuse_factors(op, "the matrix is too large for the direct solver's 32-bit indices; use an ",
                   "iterative method");
  }
  refuse_factors(op, "MUMPS failed with the code ", code, "; use an iterative method");
}

}  // namespace

struct DirectFactor::State {
  State(const char* its_op, std::shared_ptr<const DirectPlan> its_plan, Use its_use)
      : op(its_op), plan(std::move(its_plan)), use(its_use) {}
  ~State() {
    if (is_reusable) plan->give_back(std::move(mumps));
  }
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  /// A pivot that is too small is put off, which takes room. Where that would take much, the values
  /// make a plan of their own. Nothing is remembered, so no call's result depends on another's.
  void factor(const std::vector<double>& values) {
    const ValueSurvey survey = plan->survey(values);
    if (!survey.is_finite) fail(op.c_str(), "the matrix holds NaN or infinity");
    const bool is_shuffled =
        survey.weak_share > 0.5 && plan->is_lopsided && !plan->quick_recipe.fills_diagonal;
    if (is_shuffled || !factor_by_pattern(values, survey)) factor_by_values(values);
    is_definite = mumps->is_positive_definite();
  }

  bool factor_by_pattern(const std::vector<double>& values, const ValueSurvey& survey) {
    int code = 0;
    std::tie(mumps, code) = plan->borrow(use.peers);
    require_success(op.c_str(), code);
    is_reusable = true;
    mumps->find_determinant(finds_determinant);
    if (survey.may_be_definite) {
      require_room(1.05);
      if (mumps->factor(values.data(), 1.05, false) == 0 && mumps->is_positive_definite()) {
        return true;
      }
    }
    if ((survey.weak_share < 0.05 && fits(values, 1.2)) || fits(values, 3)) return true;
    is_reusable = false;
    plan->give_back(std::move(mumps));
    return false;
  }

  void factor_by_values(const std::vector<double>& values) {
    const Region region("spadix::direct::plan_by_values");
    mumps = std::make_unique<Mumps>(plan->pattern);
    require_success(op.c_str(), mumps->plan(plan->quick_recipe, values.data()));
    mumps->find_determinant(finds_determinant);
    for (double room = 1.5; !fits(values, room);) room *= 3;  // until memory is refused
  }

  void require_room(double room) const {
    mumps->drop_factors();
    try {
      require_memory("the factorization", room * mumps->planned_bytes());
    } catch (const Error& error) {
      refuse_factors(op.c_str(), error.what(), finds_determinant ? "" : remedy_for_size);
    }
  }

  /// Factors with pivoting, and says whether the room was enough. Any other failure throws.
  bool fits(const std::vector<double>& values, double room) const {
    require_room(room);
    const int code = mumps->factor(values.data(), room);
    if (Mumps::means_no_room(code)) return false;
    std::optional<Index> row = code == Mumps::singular_values ? mumps->zero_pivot() : std::nullopt;
    if (row) *row /= use.parts;
    require_success(op.c_str(), code, row);
    return true;
  }

  std::string op;
  std::shared_ptr<const DirectPlan> plan;
  Use use;
  std::unique_ptr<Mumps> mumps;
  bool is_reusable = false;
  bool is_definite = false;
  bool finds_determinant = false;
  double log_determinant = 0;
  mutable std::mutex solving;
};

bool has_direct_solver() { return true; }

bool has_complex_factors() { return Mumps::takes_complex(); }

DirectCost direct_cost(const Context& ctx, const Operand& a, bool is_symmetric) {
  if (a.rows() == 0) return {};
  try {
    const auto plan = DirectPlan::of(ctx, a, is_symmetric);
    if (plan->code == 0) return {(plan->pattern.is_complex ? 4 : 1) * plan->flops, plan->bytes};
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch)
  }
  return {INFINITY, INFINITY};
}

std::vector<Index> pivot_turns(const Context& ctx, const char* op, const Support& support) {
  const auto plan = DirectPlan::of(ctx, {support, {}}, true);
  auto [mumps, code] = plan->borrow();
  require_success(op, code);
  std::vector<Index> turns = mumps->planned_turns();
  plan->give_back(std::move(mumps));
  return turns;
}

DirectFactor::DirectFactor(const Context& ctx, const Operand& a, bool is_symmetric, const char* op,
                           Use use) {
  if (a.rows() == 0) return;
  try {
    auto state = std::make_shared<State>(op, DirectPlan::of(ctx, a, is_symmetric), use);
    const Region region("spadix::direct::factor");
    state->factor(state->plan->values_of(ctx, a));
    state_ = std::move(state);
  } catch (const std::bad_alloc&) {
    refuse_for_memory(op);
  }
}

DirectFactor::DirectFactor(const Context& ctx, const Support& support,
                           const std::vector<double>& values, bool is_symmetric, const char* op,
                           Use use) {
  auto state = std::make_shared<State>(op, DirectPlan::of(ctx, {support, {}}, is_symmetric), use);
  const Region region("spadix::direct::factor");
  state->finds_determinant = true;
  state->factor(is_symmetric ? state->plan->triangle_of(ctx, values) : values);
  state->log_determinant = state->mumps->log_determinant();
  state_ = std::move(state);
}

void DirectFactor::solve(const Context& ctx, bool transposed, const Array& b,
                         const Array& x) const {
  if (b.size() == 0) return;
  const Region region("spadix::direct::solve");
  const Array staged =
      scratch_array(ctx, "spadix::direct::columns", ScalarType::float64, b.cols, b.rows);
  copy(ctx, b.transposed(), staged);
  std::vector<double> columns = ctx.read(staged.as<const double>(), staged.size());
  // A^-H b is the conjugate of A^-T conj(b).
  const auto conjugate = [&] {
    if (!transposed || !state_->plan->pattern.is_complex) return;
    for (std::size_t k = 1; k < columns.size(); k += 2) columns[k] = -columns[k];
  };
  conjugate();
  solve_on_host(transposed, columns.data(), b.cols);
  conjugate();
  ctx.upload(staged.data, columns.data(), staged.bytes());
  copy(ctx, staged.transposed(), x);
}

void DirectFactor::solve_on_host(bool transposed, double* columns, Offset count) const {
  const MumpsPattern& pattern = state_->plan->pattern;
  const Offset length = Offset{pattern.order} * (pattern.is_complex ? 2 : 1);
  const Offset at_once = std::max<Offset>(1, max_extent / length);
  for (Offset j = 0; j < count; j += at_once) {
    const std::lock_guard lock(state_->solving);
    const auto some = static_cast<Index>(std::min(at_once, count - j));
    require_success(state_->op.c_str(),
                    state_->mumps->solve(transposed, columns + j * length, some));
  }
}

double DirectFactor::log_determinant() const { return state_->log_determinant; }

std::vector<double> DirectFactor::inverse_entries(const std::vector<Offset>& offsets,
                                                  const std::vector<Index>& columns) const {
  const Region region("spadix::direct::invert");
  const char* op = state_->op.c_str();
  if (offsets.back() >= max_extent)
    refuse_factors(op, "the matrix has too many entries for the direct solver's 32-bit indices");
  const auto from_one = [](const auto& indices) {
    std::vector<Index> shifted(indices.begin(), indices.end());
    for (Index& index : shifted) ++index;
    return shifted;
  };
  std::vector<double> entries(columns.size());
  const std::lock_guard lock(state_->solving);
  require_success(op, state_->mumps->invert(from_one(offsets), from_one(columns), entries.data()));
  return entries;
}

const char* DirectFactor::method() const {
  if (!state_ || state_->is_definite) return "cholesky";
  return state_->plan->pattern.is_symmetric ? "ldlt" : "lu";
}

Offset DirectFactor::negative_pivots() const {
  if (!state_) return 0;
  const MumpsPattern& pattern = state_->plan->pattern;
  if (!pattern.is_symmetric || pattern.is_complex)
    fail(state_->op.c_str(), "only the factors of a real symmetric matrix count its eigenvalues");
  return state_->mumps->negative_pivots() / state_->use.parts;
}

}  // namespace spadix::detail

#endif
