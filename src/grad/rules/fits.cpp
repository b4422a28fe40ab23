// One real op serves every fit: x = A^+ b. A complex matrix becomes [[re, -im], [im, re]], and
// damping a multiple of the identity below a tall matrix, or beside a wide one.
//
// At any rank, db = A^+T dx. At full rank, dA is -db x^T on A's support, plus
//   (b - A x) (A^+ db)^T     for a tall matrix, from the residual;
//   (A^+T x) (dx - A^T db)^T for a wide one, from the null space.
#include <cmath>
#include <spadix/formats/structure/blocks.hpp>
#include <spadix/formats/structure/selection.hpp>
#include <spadix/grad/ir/reach.hpp>
#include <spadix/grad/rules/arithmetic.hpp>
#include <spadix/grad/rules/columns.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/fits.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/maps_columns.hpp>
#include <spadix/grad/rules/parts.hpp>
#include <spadix/grad/rules/products.hpp>
#include <spadix/grad/rules/reshapes.hpp>
#include <spadix/grad/rules/set_up.hpp>
#include <spadix/ops/implicit/least_squares.hpp>
#include <spadix/ops/solvers/failures.hpp>
#include <spadix/ops/solvers/report.hpp>

namespace spadix::detail {
namespace {

constexpr const char* lstsq_op = "lstsq";

/// What a fit and all its derivatives share.
struct FitForm {
  LstsqOptions options;
  /// Whether the columns of b are the parts of complex ones.
  SideLayout sides;
};

Array members_as_columns(const Array& vectors) {
  return vectors.transposed().exchanged().transposed();
}

/// Its inputs are the matrix's values, b and the set-up.
struct Fit final : SupportOp, MapsColumns {
  /// With `rank_check` it passes b on, if the rank is full. That is the same class of op, so that
  /// it shares the set-up.
  enum class Task { value, adjoint, rank_check };

  Fit(const Support& support, std::shared_ptr<const FitForm> its_form, Task its_task)
      : SupportOp(support), form(std::move(its_form)), task(its_task) {}
  const char* name() const override { return task == Task::rank_check ? "lstsq_rank" : lstsq_op; }
  bool calls_user() const override { return true; }
  bool takes_batch() const override { return true; }

  void run(const Context& ctx, const Arrays& in, const Array& out) const override {
    using SetUps = std::vector<std::optional<LeastSquares>>;
    if (out.size() == 0) return;
    const Reporter timer(form->options.report.get());
    const char* op = task == Task::value ? lstsq_op : "lstsq_adjoint";
    SetUpSlot& slot = slot_in(in[2]);
    if (!slot.set_up) slot.set_up = std::make_shared<SetUps>(in[0].members);
    SetUps& all = *static_cast<SetUps*>(slot.set_up.get());
    // Vectors that share their matrix go through it together.
    const bool lists_members = all.size() == 1 && out.cols == 1 && in[1].members > 1;
    const Array b = lists_members ? members_as_columns(in[1]) : in[1];
    const Array x = lists_members ? members_as_columns(out) : out;
    const auto fit_member = [&](Offset m) {
      std::optional<LeastSquares>& own = all[all.size() == 1 ? 0 : m];
      if (!own) {
        own.emplace(ctx, op, Operand{support(), in[0].member(m)}, form->options,
                    slot.outlives_call);
      }
      if (task == Task::rank_check) return own->require_full_rank(ctx, op);
      own->solve(ctx, op, support().transposed, b.member(m), x.member(m), task == Task::value);
    };
    with_callers_sides(lists_members ? SideLayout{1, 1, out.members} : form->sides, [&] {
      for (Offset m = 0; m < x.members; ++m) in_member(m, x.members, [&] { fit_member(m); });
    });
    if (task == Task::rank_check) copy(ctx, in[1], out);
  }

  bool has_derivative(std::size_t input) const override {
    return input == 1 || (input == 0 && task != Task::rank_check);
  }
  void tell_reach(const Node& /*self*/, std::size_t input, Reach& reach) const override {
    if (input == 1) reach.along({task != Task::rank_check, false});  // each column of b alone
  }
  Term prepared(const Term& self, const Term& g) const override {
    return task == Task::rank_check ? g : fitted(self, support().flipped(), g);
  }
  Term adjoint(const Term& self, const Term& db, std::size_t input) const override {
    if (input == 1) return db;
    const Support a = support();
    const Term& values = self->inputs[0];
    const Term x = make_term<Fit>({values, self, self->inputs[2]}, self->rows, self->cols, a, form,
                                  Task::rank_check);
    Term first = term::sddmm(a, term::scale(db, -1), x);
    if (a.rows() == a.cols()) return first;
    if (a.rows() > a.cols()) {
      const Term residual = term::subtract(self->inputs[1], term::spmm(a, values, x));
      return term::add(first, term::sddmm(a, residual, fitted(self, a, db)));
    }
    const Term outside = term::subtract(db->inputs[1], term::spmm(a.flipped(), values, db));
    return term::add(first, term::sddmm(a, fitted(self, a.flipped(), x), outside));
  }

  /// With the values and the set-up of `self`.
  Term fitted(const Term& self, const Support& a, const Term& b) const {
    return make_term<Fit>({self->inputs[0], b, self->inputs[2]}, a.cols(), b->cols, a, form,
                          Task::adjoint);
  }

  std::shared_ptr<const FitForm> form;
  Task task;
};

/// The entries of `a`, and of `b` from that row and column on. They are not yet in order.
Value with_block(const Context& ctx, const Value& a, const Value& b, Offset top, Offset left) {
  return {term::concat(a.term, b.term),
          joined(ctx, {a.support, 0, 0}, {b.support, top, left}).support};
}

/// The real matrix whose undamped fit is the one that is asked for.
Value fitted_matrix(const Setting& setting, const Value& given, double damping) {
  const Context& ctx = setting.ctx;
  Value a = all_stored(setting, lstsq_op, part(given, 0));
  if (!given.imag && damping == 0) return a;
  if (given.imag) {
    const Value im = all_stored(setting, lstsq_op, part(given, 1));
    const Value upper = with_block(ctx, a, {term::scale(im.term, -1), im.support}, 0, a.cols());
    a = with_block(ctx, upper, with_block(ctx, im, a, 0, a.cols()), a.rows(), 0);
  }
  if (damping > 0) {
    const bool is_wide = a.rows() < a.cols();
    const Offset n = is_wide ? a.rows() : a.cols();
    const Support diagonal{
        *a.support.structure->cached(ctx, [&] { return diagonal_positions(ctx, n, n); })};
    a = with_block(ctx, a, {term::constant(damping, a.term->scalar, 1, n), diagonal},
                   is_wide ? 0 : a.rows(), is_wide ? a.cols() : 0);
  }
  return scattered(ctx, a.term, a.support);
}

void check_fit(const Expr& a, const Shape& b, const LstsqOptions& options) {
  const Shape& matrix = shape_of(a);
  if (matrix.rank < 2 || b.rank == 0 || (b.rank == 1 ? b.cols : b.rows) != matrix.rows) {
    const bool may_list_members = matrix.rank == 3 && b == Shape{2, matrix.members, matrix.rows};
    fail(lstsq_op, "A is ", to_string(matrix), " and b is ", to_string(b),
         ", but A must be a matrix and b have as many rows",
         may_list_members ? join(". For a vector in each member, write reshape(b, {", b.rows, ", ",
                                 b.cols, ", 1})")
                          : "");
  }
  const Offset parts = is_complex(a) ? 2 : 1;
  const Offset added = options.damping > 0 ? std::min(matrix.rows, matrix.cols) : 0;
  check_sparse_extents(lstsq_op, parts * std::min(matrix.rows, matrix.cols),
                       parts * (std::max(matrix.rows, matrix.cols) + added));
  if (!(options.damping >= 0 && std::isfinite(options.damping)))
    fail(lstsq_op, "the damping is ", options.damping, ", but must be finite and at least 0");
  if (!(options.tolerance >= 0 && options.tolerance < 1))
    fail(lstsq_op, "the tolerance is ", options.tolerance, ", but must be at least 0 and below 1");
  if (options.max_iterations < 1)
    fail(lstsq_op, "max_iterations is ", options.max_iterations, ", but must be at least 1");
}

}  // namespace

Expr lstsq_expr(const Expr& a, const Expr& b, const LstsqOptions& options) {
  const Shape shape = shape_of(b);
  check_fit(a, shape, options);
  const bool is_vector = shape.rank == 1;
  const Offset unknowns = shape_of(a).cols;
  const Offset count = is_vector ? 1 : shape.cols;
  const Shape member = is_vector ? Shape{1, 1, unknowns} : Shape{2, unknowns, count};
  const bool stacks_parts = is_complex(a);
  const bool lists_parts = is_complex(b) && !stacks_parts;
  const auto form =
      std::make_shared<const FitForm>(FitForm{options, {count, lists_parts ? 2 : 1, 1}});

  const auto lower = [=](const Setting& setting, const Values& in) {
    const Value matrix = fitted_matrix(setting, in[0], options.damping);
    // Rows are joined and cut as the columns of a transpose, which a vector is already.
    const auto flat = [&](const Term& x) { return is_vector ? x : term::transpose(x); };
    Term sides = flat(dense_term(part(in[1], 0)));
    if (in[1].imag) {
      const Term im = flat(dense_term(part(in[1], 1)));
      sides = stacks_parts
                  ? term::concat(sides, im)
                  : term::transpose(term::concat(term::transpose(sides), term::transpose(im)));
    }
    sides = term::transpose(term::padded(sides, 0, matrix.rows()));

    const SetUpKey key{bits_of(options.damping), bits_of(options.tolerance),
                       static_cast<std::uint64_t>(options.max_iterations),
                       address_of(options.report.get())};
    const Term x =
        make_term<Fit>({matrix.term, sides, term::set_up(sides->scalar, key, options.report)},
                       matrix.cols(), sides->cols, matrix.support, form, Fit::Task::value);
    const auto part_of_x = [&](Offset k) {
      const Term own = lists_parts ? term::slice(x, k * count, count) : x;
      return flat(term::slice(term::transpose(own), stacks_parts ? k * unknowns : 0, unknowns));
    };
    return Value{
        part_of_x(0), {}, nullptr, nullptr, stacks_parts || lists_parts ? part_of_x(1) : nullptr};
  };
  return folded(
      make_expr(lstsq_op, batched(lstsq_op, member, {a, b}), {a, b}, lower, Linearity::own),
      member.rank);
}

}  // namespace spadix::detail
