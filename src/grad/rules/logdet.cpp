// log |det A|. That of a complex matrix is half that of its real form.
#include <spadix/error.hpp>
#include <spadix/grad/rules/arithmetic.hpp>
#include <spadix/grad/rules/columns.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/logdet.hpp>
#include <spadix/grad/rules/parts.hpp>
#include <spadix/grad/rules/products.hpp>
#include <spadix/grad/rules/reshapes.hpp>
#include <spadix/grad/rules/set_up.hpp>
#include <spadix/ops/implicit/log_determinant.hpp>
#include <spadix/ops/products/determinants.hpp>

namespace spadix::detail {
namespace term {
namespace {

/// log |det A| or, as a chain, (A^-1 G1 A^-1 ... Gk A^-1)^T on A's support. The inputs are A's
/// values, those of each G, and the set-up. One class serves both, so that they share the factors.
struct SparseLogDet final : SupportOp {
  SparseLogDet(const Support& support, int its_parts, bool as_chain)
      : SupportOp(support), parts(its_parts), is_chain(as_chain) {}
  const char* name() const override { return is_chain ? "selected_inverse" : "logdet"; }
  bool calls_user() const override { return true; }  // as a solve: it throws for a wrong guess
  bool takes_batch() const override { return true; }
  void run(const Context& ctx, const Arrays& in, const Array& out) const override {
    if (out.size() == 0) return;
    SetUpSlot& slot = slot_in(in.back());
    if (!slot.set_up)
      slot.set_up = std::make_shared<LogDeterminant>(ctx, Operand{support(), in[0]}, parts);
    const auto& factors = *static_cast<const LogDeterminant*>(slot.set_up.get());
    if (!is_chain) return factors.write_value(ctx, out);
    factors.write_chain(ctx, Arrays(in.begin() + 1, in.end() - 1), out);
  }

  /// Against a cotangent H, a chain is the trace of the ring H A^-1 G1 ... Gk A^-1. Its derivative
  /// for one G is the rest of the ring, and for A minus the ring cut open at each A^-1.
  Term adjoint(const Term& self, const Term& g, std::size_t input) const override {
    const Term& a = self->inputs[0];
    Terms ring(self->inputs.begin(), self->inputs.end() - 1);
    ring[0] = g;
    const auto chain = [&](std::size_t first, std::size_t count) {
      Terms inputs{a};
      for (std::size_t k = 0; k < count; ++k) inputs.push_back(ring[(first + k) % ring.size()]);
      inputs.push_back(self->inputs.back());
      return make_term<SparseLogDet>(std::move(inputs), 1, a->cols, support(), parts, true);
    };
    if (!is_chain) return times(broadcast(g, 1, a->cols), chain(0, 0));
    if (input > 0) return chain(input + 1, ring.size() - 1);
    Term total = chain(0, ring.size());
    for (std::size_t k = 1; k < ring.size(); ++k) total = add(total, chain(k, ring.size()));
    return scale(total, -1);
  }

  int parts;
  bool is_chain;
};

/// log |det A|, or the inverse for its derivatives, by the kernels of `det` and `inv`.
struct SmallLogDet final : KernelOp {
  explicit SmallLogDet(SquareFunction its_function) : function(its_function) {}
  const char* name() const override {
    return function == SquareFunction::inverse ? "inv" : "logdet";
  }
  bool takes_batch() const override { return true; }
  Attributes attributes() const override { return {static_cast<std::uint64_t>(function)}; }
  void run(const Context& ctx, const Arrays& in, const Array& out) const override {
    square_function(ctx, function, in, out);
  }
  Term adjoint(const Term& self, const Term& g, std::size_t /*input*/) const override {
    if (function == SquareFunction::inverse)
      return gemm(gemm(transpose(self), scale(g, -1)), transpose(self));
    const Offset n = self->inputs[0]->rows;
    return times(broadcast(g, n, n),
                 transpose(make_term<SmallLogDet>(self->inputs, n, n, SquareFunction::inverse)));
  }

  SquareFunction function;
};

Term small_logdet(const Value& a) {
  Term whole = a.term;
  if (a.imag) {
    whole = concat(transpose(concat(a.term, a.imag)), transpose(concat(scale(a.imag, -1), a.term)));
  }
  return make_term<SmallLogDet>({whole}, 1, 1, SquareFunction::log_determinant);
}

Term sparse_logdet(const Setting& setting, const Value& a) {
  const char* op = "logdet";
  Value real = all_stored(setting, op, part(a, 0));
  if constexpr (has_complex) {
    if (a.imag) {
      check_sparse_extents(op, 2 * a.rows(), 2 * a.cols());
      const Term im = all_stored(setting, op, part(a, 1)).term;
      real = scattered(setting.ctx, concat(concat(real.term, scale(im, -1)), concat(im, real.term)),
                       real_form_positions(setting.ctx, real.support.structure));
    }
  }
  // A transpose has the same determinant.
  return make_term<SparseLogDet>({real.term, set_up(real.term->scalar, {}, nullptr)}, 1, 1,
                                 real.support.structure, a.imag ? 2 : 1, false);
}

Value logdet_value(const Setting& setting, const Values& in) {
  const Value& a = in[0];
  const Offset members = std::max(a.term->members, a.imag ? a.imag->members : 0);
  if (a.rows() == 0) return {repeated(constant(0, a.term->scalar, 1, 1), members), {}};
  const bool is_small = !a.support && a.rows() <= largest_order;
  const Term value = is_small ? small_logdet(a) : sparse_logdet(setting, a);
  return {a.imag ? scale(value, 0.5) : value, {}};
}

}  // namespace
}  // namespace term

Expr logdet_expr(const Expr& a) {
  const char* op = "logdet";
  const Shape& shape = shape_of(a);
  if (shape.rank < 2 || shape.rows != shape.cols) {
    fail(op, "the operand is ", to_string(shape),
         ", but must be a square matrix or a batch of them");
  }
  const auto formula =
      make_formula(op, batched(op, {0, 1, 1}, {a}), {a}, term::logdet_value, Linearity::own);
  formula->is_complex = false;
  return folded(expr_of(formula), 0);
}

}  // namespace spadix::detail
