// det and inv. A complex matrix goes to the determinant's kernels with its parts side by side.
#include <spadix/error.hpp>
#include <spadix/grad/rules/arithmetic.hpp>
#include <spadix/grad/rules/columns.hpp>
#include <spadix/grad/rules/determinants.hpp>
#include <spadix/grad/rules/expr_ops.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/products.hpp>
#include <spadix/grad/rules/reshapes.hpp>

namespace spadix::detail {
namespace term {
namespace {

Term left_half(const Term& x) { return slice(x, 0, x->cols / 2); }
Term right_half(const Term& x) { return slice(x, x->cols / 2, x->cols / 2); }

/// The inputs are the matrix and then the directions along which the cofactors are differentiated.
Term cofactors(Terms inputs);

struct OfSquare final : KernelOp {
  explicit OfSquare(SquareFunction its_function) : function(its_function) {}
  const char* name() const override {
    return function == SquareFunction::determinant ? "det"
           : function == SquareFunction::inverse   ? "inv"
                                                   : "cofactors";
  }
  bool takes_batch() const override { return true; }
  Attributes attributes() const override { return {static_cast<std::uint64_t>(function)}; }
  void run(const Context& ctx, const Arrays& in, const Array& out) const override {
    square_function(ctx, function, in, out);
  }

  Term adjoint(const Term& self, const Term& g, std::size_t input) const override {
    if (function == SquareFunction::determinant) return of_determinant(self->inputs[0], g);
    if (function == SquareFunction::cofactors) return of_cofactors(self->inputs, g, input);
    return gemm(gemm(transpose(self), scale(g, -1)), transpose(self));
  }

  static Term of_determinant(const Term& a, const Term& g) {
    const Term slopes = cofactors({a});
    const auto weighted = [&](const Term& weight, const Term& x) {
      return times(broadcast(weight, a->rows, a->rows), x);
    };
    if (g->cols == 1) return weighted(g, slopes);
    const Term parts[] = {
        weighted(left_half(g), left_half(slopes)), weighted(right_half(g), right_half(slopes)),
        weighted(right_half(g), left_half(slopes)), weighted(left_half(g), right_half(slopes))};
    const Term re = add(parts[0], parts[1]);
    return concat(re, subtract(parts[2], parts[3]));
  }

  /// A derivative of the determinant is symmetric in its directions, of which `g` is one more.
  static Term of_cofactors(Terms inputs, const Term& g, std::size_t input) {
    const auto conjugate = [](const Term& x) {
      return x->rows == x->cols ? x : concat(left_half(x), scale(right_half(x), -1));
    };
    (input == 0 ? inputs.emplace_back() : inputs[input]) = conjugate(g);
    if (static_cast<Offset>(inputs.size()) > g->rows) return filled_like(g, 0);
    if (g->rows == 2) inputs.erase(inputs.begin());  // the cofactors are then linear
    return conjugate(cofactors(std::move(inputs)));
  }

  SquareFunction function;
};

Term cofactors(Terms inputs) {
  if (inputs.size() > most_directions + 1)
    fail("det", "it has derivatives only up to order ", most_directions + 1);
  const Offset rows = inputs[0]->rows;
  const Offset cols = inputs[0]->cols;
  return make_term<OfSquare>(std::move(inputs), rows, cols, SquareFunction::cofactors);
}

Value determinant_value(const Value& a) {
  if (!a.imag) return {make_term<OfSquare>({a.term}, 1, 1, SquareFunction::determinant), {}};
  const Term both =
      make_term<OfSquare>({concat(a.term, a.imag)}, 1, 2, SquareFunction::determinant);
  return {left_half(both), {}, nullptr, nullptr, right_half(both)};
}

/// [re im; -im re] multiplies as re + i im does, so its inverse has the same form.
Value inverse_value(const Value& a) {
  const Offset n = a.term->rows;
  if (!a.imag) return {make_term<OfSquare>({a.term}, n, n, SquareFunction::inverse), {}};
  const Term top = transpose(concat(a.term, a.imag));
  const Term whole = transpose(concat(top, transpose(concat(scale(a.imag, -1), a.term))));
  const Term inverse = make_term<OfSquare>({whole}, 2 * n, 2 * n, SquareFunction::inverse);
  const Term both = transpose(left_half(transpose(inverse)));
  return {left_half(both), {}, nullptr, nullptr, right_half(both)};
}

}  // namespace

std::optional<SquareFunction> closed_form_in(const Term& x) {
  const auto* op = op_as<OfSquare>(x);
  if (op == nullptr) return std::nullopt;
  const Node& a = *x->inputs[0];
  if (a.rows != a.cols || !has_closed_form(a.rows, x->inputs.size())) return std::nullopt;
  return op->function;
}

}  // namespace term

namespace {

Expr of_square_expr(const char* op, const Expr& a, const Shape& result,
                    Value (*lower)(const Value&)) {
  const Shape& shape = shape_of(a);
  if (shape.rank < 2 || shape.rows != shape.cols) {
    fail(op, "the operand is ", to_string(shape),
         ", but must be a square matrix or a batch of them");
  }
  if (shape.rows > largest_order) {
    fail(op, "the operand is ", to_string(shape), ", but the order may be at most ", largest_order,
         ": for a larger system, or a sparse one, call solve()");
  }
  const auto checked = [op, lower](const Setting&, const Values& in) {
    if (in[0].support) {
      fail(op, "the operand is sparse: call solve() for a system, or write to_dense() if all its ",
           "elements are meant");
    }
    return lower(in[0]);
  };
  const auto formula = make_formula(op, batched(op, result, {a}), {a}, checked, Linearity::own);
  formula->is_complex = is_complex(a);
  return expr_of(formula);
}

}  // namespace

Expr det_expr(const Expr& a) {
  return folded(of_square_expr("det", a, {0, 1, 1}, term::determinant_value), 0);
}

Expr inv_expr(const Expr& a) {
  return of_square_expr("inv", a, shape_of(a).member(), term::inverse_value);
}

}  // namespace spadix::detail
