// |x| = s |x / s|, where s is a power of two near the sum of the magnitudes. The scaling is exact,
// and keeps the squares in range.
#include <spadix/grad/ir/reach.hpp>
#include <spadix/grad/rules/arithmetic.hpp>
#include <spadix/grad/rules/expr_ops.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/moduli.hpp>
#include <spadix/grad/rules/norms.hpp>
#include <spadix/grad/rules/rewritten.hpp>
#include <spadix/grad/rules/sums.hpp>

namespace spadix {
namespace detail {
namespace {

/// The inputs are the norm, x, x / s and |x / s|. The chain rule would multiply the cotangent by s
/// and divide it again, which could leave the range.
struct Norm final : term::Identity {
  Norm(Support support, Axes its_axes) : entries(std::move(support)), axes(its_axes) {}
  bool has_derivative(std::size_t input) const override { return input == 1; }
  Attributes attributes() const override { return {number_of(entries), axes.rows, axes.cols}; }
  Term adjoint(const Term& self, const Term& g, std::size_t) const override {
    using namespace term;
    const Value scaled{self->inputs[2], entries};
    const Term& root = self->inputs[3];
    const Term divisor = add(root, keep_unless(filled_like(root, 1), root));
    return times(spread(scaled, keep_if(g, root), axes),
                 over(scaled.term, spread(scaled, divisor, axes)));
  }
  void tell_reach(const Node& self, std::size_t, Reach& reach) const override {
    reach.name = "norm";
    reach.via({Link::to_lines(entries, *self.inputs[1], axes).inverse()});
  }

  Support entries;
  Axes axes;
};

Term norms_of(const Value& x, Axes axes) {
  const auto total = [&](const Term& values) { return sums_of({values, x.support}, axes); };
  const Term scale = term::binade(total(term::abs(x.term)));
  const Term scaled = term::divide(x.term, spread(x, scale, axes));
  const Term root = term::sqrt(total(term::square(scaled)));
  return make_term<Norm>({term::multiply(root, scale), x.term, scaled, root}, root->rows,
                         root->cols, x.support, axes);
}

Term norms_within_mask(const Value& x, Axes axes) { return reduced_within_mask(x, axes, norms_of); }

Expr squares_over(const Expr& a, Axes axes) {
  return reduction("norm", square_of_modulus(a), axes, sums_of);
}

/// The hypotenuse h of the norms of the two parts. A part that is all zeros has no derivatives as a
/// norm, so it enters through its squares S instead, as in h sqrt(1 + S / h^2).
Expr norm_of_parts(const Expr& z, Axes axes) {
  Exprs operands;
  for (const Expr& own : {real_expr(z), imag_expr(z)}) {
    operands.push_back(reduction("norm", own, axes, norms_within_mask));
    operands.push_back(squares_over(own, axes));
  }
  return make_expr("norm", shape_of(operands[0]), operands, [](const Setting&, const Values& in) {
    using namespace term;
    const Term h = hypot(in[0].term, in[2].term);
    const Term hidden =
        add(keep_unless(in[1].term, in[0].term), keep_unless(in[3].term, in[2].term));
    const Term factor = sqrt(add(filled_like(h, 1), over(over(hidden, h), h)));
    return Value{multiply(h, factor), in[0].support};
  });
}

Expr norm_over(const Expr& a, Axes axes) {
  const char* name = axes.rows ? (axes.cols ? "norm" : "norm of columns")
                               : (axes.cols ? "norm of rows" : "norm across members");
  const Expr norms =
      is_complex(a) ? norm_of_parts(a, axes) : reduction("norm", a, axes, norms_within_mask);
  return as_modulus(norms, a, name, [axes](const Expr& x) { return squares_over(x, axes); });
}

}  // namespace

Term operand_of_norm(const Term& x) {
  const Norm* op = x->inputs.size() == 4 ? op_as<Norm>(x) : nullptr;
  return op != nullptr && !op->entries && x->size() == 1 ? x->inputs[1] : nullptr;
}

}  // namespace detail

Expr norm(const Expr& a) { return detail::norm_over(a, {true, true}); }
Expr norm(const Expr& a, int axis) { return detail::norm_over(a, detail::along("norm", a, axis)); }

}  // namespace spadix
