#include <mutex>
#include <spadix/backends/primitives/search.hpp>
#include <spadix/formats/structure/reformat.hpp>
#include <spadix/grad/factorize.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/solves.hpp>
#include <spadix/grad/runtime/call.hpp>
#include <spadix/ops/solvers/batch_solver.hpp>

namespace spadix {

using namespace detail;

namespace {

/// Whoever keeps a set-up has many right-hand sides in mind.
constexpr Offset kept_columns = 16;

/// The value of `a`, `in_row_order`. It may share the caller's memory.
Operand evaluated_matrix(const Context& ctx, const char* op, const Expr& a) {
  const Shape& shape = shape_of(a);
  if (shape.rank < 2 || shape.rows != shape.cols)
    fail(op, "A is ", to_string(shape), ", but must be a square matrix, or a batch of them");
  const Expr stored = make_expr(
      op, shape, {a},
      [op](const Setting& setting, const Values& in) { return all_stored(setting, op, in[0]); },
      Linearity::linear);
  const Workspace workspace(ctx, {});
  try {
    // As in a function that returns containers, an enclosing transform's arguments are refused.
    const auto call = workspace.compile(op, {stored}, {Wanted()}, &workspace);
    const Operand value{call.values[0].support, std::any_cast<Array>(workspace.run(call)[0])};
    return in_row_order(ctx, value);
  } catch (...) {
    workspace.rethrow();
  }
}

struct PositionsDiffer {
  Positions first;
  Positions second;

  KOKKOS_FUNCTION bool operator()(Offset p) const { return first.key(p) != second.key(p); }
};

void require_same_pattern(const Context& ctx, const char* op, const StructurePtr& given,
                          const StructurePtr& own) {
  if (given == own) return;
  const char* remedy = ": new values must lie on the same pattern, so call factorize for this one";
  if (given->rows != own->rows || given->nnz != own->nnz) {
    fail(op, "A has ", given->rows, " rows and ", given->nnz, " entries, but had ", own->rows,
         " and ", own->nnz, remedy);
  }
  const PositionsDiffer differ{positions_of(ctx, given), positions_of(ctx, own)};
  if (find_first(ctx, "spadix::factorize::compare", own->nnz, differ) < own->nnz)
    fail(op, "A has as many entries as it had, but at other positions", remedy);
}

}  // namespace

class Factorization::State {
 public:
  State(const Context& its_ctx, SolveRequest its_request, const Operand& a, const Shape& its_shape)
      : ctx(its_ctx),
        request(std::move(its_request)),
        shape(its_shape),
        support(a.support),
        type(a.values.type) {}

  void set_up(const char* op, const Array& values) {
    if (request.options.report) *request.options.report = {};
    const auto before = solver();
    auto next =
        std::make_shared<const BatchSolver>(ctx, op, Operand{support, values}, request,
                                            PreparedSolver::Use{kept_columns, true}, before.get());
    const std::lock_guard lock(mutex_);
    solver_ = std::move(next);
    ++edition_;
  }

  std::uint64_t edition() const {
    const std::lock_guard lock(mutex_);
    return edition_;
  }

  std::shared_ptr<const BatchSolver> solver() const {
    const std::lock_guard lock(mutex_);
    return solver_;
  }

  const Context ctx;
  const SolveRequest request;
  const Shape shape;
  const Support support;
  const ScalarType type;

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<const BatchSolver> solver_;
  std::uint64_t edition_ = 0;
};

void Factorization::update(const Expr& a) {
  const char* op = "Factorization::update";
  const Region region("spadix::factorize::update");
  if (!state_) fail(op, "it is default-constructed or moved from: assign what factorize returns");
  const Operand matrix = evaluated_matrix(state_->ctx, op, a);
  if (matrix.values.type != state_->type)
    fail(op, "A holds ", name_of(matrix.values.type), ", but held ", name_of(state_->type));
  require_same_pattern(state_->ctx, op, matrix.support.structure, state_->support.structure);
  if (shape_of(a) != state_->shape)
    fail(op, "A is ", to_string(shape_of(a)), ", but was ", to_string(state_->shape));
  state_->set_up(op, matrix.values);
}

Factorization detail::factorize_with(const Context& ctx, const Expr& a,
                                     const SolveRequest& request) {
  const char* op = "factorize";
  const Region region("spadix::factorize::call");
  check_request(op, request);
  const Operand matrix = evaluated_matrix(ctx, op, a);
  Factorization result;
  result.state_ = std::make_shared<Factorization::State>(ctx, request, matrix, shape_of(a));
  result.state_->set_up(op, matrix.values);
  return result;
}

Expr detail::solve_factorized(const Factorization& matrix, const Expr& b, const Expr* guess) {
  const char* op = "solve";
  const auto state = matrix.state_;
  if (!state) {
    fail(op, "the Factorization is default-constructed or moved from: assign what factorize ",
         "returns");
  }
  // It stands for the matrix in the graph. The values are the solver's own.
  const ScalarType type = real_type(state->type);
  const auto pattern =
      make_formula(op, state->shape, {}, [=](const Setting& setting, const Values&) {
        if (setting.ctx.on_device() != state->ctx.on_device())
          fail(op, "the Factorization is in a memory space that the execution space cannot reach");
        const Term zeros = term::constant(0, type, 1, state->support.nnz());
        return Value{zeros, state->support, nullptr, nullptr,
                     is_complex(state->type) ? zeros : nullptr};
      });
  pattern->type = type;
  pattern->is_complex = is_complex(state->type);
  return solve_expr(op, expr_of(pattern), b, guess, [state, edition = state->edition()] {
    const auto inverse = [solver = state->solver(), request = state->request](
                             const Context& ctx, const SolveCall& call, const Array& x) {
      solver->solve(ctx, call.op(), request, call.is_adjoint, call.b, call.guess, x);
    };
    return SolveMethod{inverse, SetUpKey{address_of(state.get())}, state->request.options.report,
                       nullptr, edition};
  });
}

}  // namespace spadix
