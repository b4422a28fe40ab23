#include <spadix/grad/rules/complex_products.hpp>
#include <spadix/ops/products/complex_parts.hpp>
#include <spadix/ops/products/complex_products.hpp>

namespace spadix::detail::term {
namespace {

/// The inputs are the parts of the operands. Whether those lie interleaved is found when it runs,
/// since a kept plan may meet other addresses.
struct ComplexProduct final : SupportOp {
  ComplexProduct(const Node& like, double its_factor, bool a_conjugated, bool b_conjugated)
      : SupportOp(like.op->support()),
        is_sampled(like.is(Code::sddmm)),
        factor(its_factor),
        conjugates_a(a_conjugated),
        conjugates_b(b_conjugated) {}
  const char* name() const override { return is_sampled ? "complex_sddmm" : "complex_spmm"; }

  void run(const Context& ctx, const Arrays& in, const Array& out) const override {
    const Array a = in.size() == 4 ? joined_parts(ctx, in[0], in[1]) : in[0];
    const Operand b{{}, joined_parts(ctx, in[in.size() - 2], in.back()), 2, conjugates_b};
    if (is_sampled) {
      complex_sddmm(ctx, factor, {{}, a, 2, conjugates_a}, b, 0, {support(), out});
    } else {
      complex_spmm(ctx, factor, {support(), a, 2, conjugates_a}, b, 0, out);
    }
  }
  bool has_derivative(std::size_t) const override { return false; }
  Term adjoint(const Term&, const Term&, std::size_t) const override { return nullptr; }

  bool is_sampled;
  double factor;
  bool conjugates_a;
  bool conjugates_b;
};

struct PartView final : ViewOp {
  explicit PartView(int its_index) : index(its_index) {}
  const char* name() const override { return index == 0 ? "real" : "imag"; }
  Array view(const Node&, const Arrays& in) const override { return in[0].part(index); }
  bool has_derivative(std::size_t) const override { return false; }
  Term adjoint(const Term&, const Term&, std::size_t) const override { return nullptr; }

  int index;
};

}  // namespace

Term complex_product(const Node& like, double factor, const ComplexOperand& a,
                     const ComplexOperand& b) {
  Terms inputs = a.im ? Terms{a.re, a.im, b.re, b.im} : Terms{a.re, b.re, b.im};
  const auto node = std::make_shared<Node>(
      std::make_shared<ComplexProduct>(like, factor, a.conjugated, b.conjugated), std::move(inputs),
      TensorType{complex_type(like.scalar), like.rows, like.cols});
  node->take_age_of(like);
  return node;
}

Term complex_part(const Term& z, int index) {
  return make_typed_term<PartView>({z}, real_type(z->scalar), z->rows, z->cols, index);
}

}  // namespace spadix::detail::term
