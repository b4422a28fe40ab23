#include <spadix/error.hpp>
#include <spadix/formats/structure/algebra.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/expr_ops.hpp>
#include <spadix/grad/rules/given.hpp>
#include <spadix/grad/rules/layout.hpp>

namespace spadix {
namespace detail {

Expr assembled(const Support& given, const Expr& values) {
  const auto formula = make_formula(
      "with_values", {2, given.rows(), given.cols()}, {values},
      [given](const Setting& setting, const Values& in) {
        if (!setting.ctx.can_access(given.structure->access)) {
          fail("Expr", "an operand is in a memory space that the execution space cannot reach");
        }
        return scattered(setting.ctx, dense_term(in[0]), given);
      });
  formula->given = given;
  formula->data = given.structure.get();
  formula->bytes = given.nnz() * Offset{sizeof(Index)};
  return expr_of(formula);
}

Expr variable_of(const Expr& x) {
  const Formula& formula = *formula_of(x);
  return formula.given ? expr_of(formula.inputs[0]) : x;
}

Expr variable_on(const Support& given, const Expr& x) {
  if (!given) return x;
  if (formula_of(x)->given == given) return variable_of(x);
  // The matrix of zeros is an input so that its pattern is checked, counted and made canonical.
  const Shape shape{1, 1, given.nnz()};
  const Expr zeros = make_expr("values", shape, {}, [shape](const Setting& setting, const Values&) {
    return Value{term::constant(0, setting.type, 1, shape.cols), {}};
  });
  return make_expr(
      "values", shape, {x, assembled(given, zeros)},
      [given](const Setting& setting, const Values& in) {
        const Term sums = values_at(in[0], in[1].support);
        return Value{term::distribute(first_entries(setting.ctx, given.structure), sums), {}};
      },
      0b01);
}

Expr with_repeats_once(const Expr& gradient) {
  const Support given = formula_of(gradient)->given;
  if (!given) return gradient;
  return make_expr("values", shape_of(gradient), {gradient, variable_of(gradient)},
                   [given](const Setting& setting, const Values& in) {
                     return Value{
                         term::collect(first_entries(setting.ctx, given.structure), in[1].term),
                         in[0].support};
                   });
}

Expr from_variable(const Support& given, const Expr& variable) {
  return given ? assembled(given, variable) : variable;
}

namespace {

Expr reshaped(const Expr& x, const Shape& shape) {
  if (shape_of(x) == shape) return x;
  return make_expr("reshape", shape, {x}, [shape](const Setting&, const Values& in) {
    return Value{term::reshape(dense_term(in[0]), shape.rows, shape.cols), {}};
  });
}

Shape values_shape(const Support& given) {
  const Structure& s = *given.structure;
  return s.row_list ? Shape{2, s.row_list->nnz, s.cols} : Shape{1, 1, s.nnz};
}

/// For a `like` that is not assembled, which must then turn out to be dense.
Expr all_elements(const char* op, const Expr& x, const Expr& like) {
  check_same_shape(op, x, like);
  return make_expr(op, shape_of(x), {x, like}, [op](const Setting&, const Values& in) {
    if (in[1].support) {
      fail(op, "a computed sparse expression has no order of entries: name a Csr, a Coo or a ",
           "Hybrid for the pattern, as in values(expression, A)");
    }
    return Value{dense_term(in[0]), {}};
  });
}

}  // namespace
}  // namespace detail

using namespace detail;

Expr values(const Expr& like) { return values(like, like); }

Expr values(const Expr& a, const Expr& like) {
  const Support& given = formula_of(like)->given;
  if (!given) return all_elements("values", a, like);
  check_same_shape("values", a, like);
  return reshaped(variable_on(given, a), values_shape(given));
}

Expr assemble(const Expr& like, const Expr& contributions) {
  const Support& given = formula_of(like)->given;
  const Shape& shape = shape_of(contributions);
  const Shape flat = given ? Shape{1, 1, given.nnz()} : shape_of(like);
  if (shape.rows * shape.cols != flat.rows * flat.cols) {
    fail("assemble", "the contributions are ", to_string(shape), " but the pattern has ",
         flat.rows * flat.cols, " entries");
  }
  const Expr values = reshaped(contributions, flat);
  return given ? assembled(given, values) : all_elements("assemble", values, like);
}

Expr with_values(const Expr& like, const Expr& values) {
  const Support& given = formula_of(like)->given;
  if (!given) return all_elements("with_values", values, like);
  if (shape_of(values) != values_shape(given)) {
    fail("with_values", "the values are ", to_string(shape_of(values)), " but the pattern needs ",
         to_string(values_shape(given)));
  }
  return assembled(given, reshaped(values, {1, 1, given.nnz()}));
}

}  // namespace spadix
