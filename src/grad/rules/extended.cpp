#include <spadix/grad/ir/reach.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/extended.hpp>
#include <spadix/grad/rules/layout.hpp>

namespace spadix::detail::term {
namespace {

struct ExtendedArithmetic final : ConstantOp {
  explicit ExtendedArithmetic(Arithmetic which) : arithmetic(which) {}
  const char* name() const override { return "extended"; }
  bool takes_batch() const override { return true; }
  Attributes attributes() const override { return {static_cast<std::uint64_t>(arithmetic)}; }
  void run(const Context& ctx, const Arrays& in, const Array& out) const override {
    extended_arithmetic(ctx, arithmetic, in[0], in[1], out);
  }

  Arithmetic arithmetic;
};

struct ExtendedProduct final : ConstantOp {
  explicit ExtendedProduct(Support support) : entries(std::move(support)) {}
  const char* name() const override { return "extended_product"; }
  bool takes_batch() const override { return true; }
  Attributes attributes() const override { return {number_of(entries)}; }
  Support support() const override { return entries; }
  void run(const Context& ctx, const Arrays& in, const Array& out) const override {
    detail::extended_product(ctx, {entries, in[0]}, in[1], out);
  }

  Support entries;
};

struct Cast final : KernelOp {
  Cast() : KernelOp(Code::cast) {}
  const char* name() const override { return "cast"; }
  bool takes_batch() const override { return true; }
  Attributes attributes() const override { return {}; }
  void run(const Context& ctx, const Arrays& in, const Array& out) const override {
    detail::copy(ctx, in[0], out);
  }
  Term adjoint(const Term& self, const Term& g, std::size_t) const override {
    return converted(g, self->inputs[0]->scalar);
  }
  void tell_reach(const Node&, std::size_t, Reach& reach) const override { reach.same(); }
};

}  // namespace

Term cast(const Term& x, ScalarType scalar) {
  return make_typed_term<Cast>({x}, scalar, x->rows, x->cols);
}

Term converted(const Term& x, ScalarType scalar) {
  if (x->scalar == scalar) return x;
  if (const auto value = constant_value(x)) {
    const bool was_float = x->scalar == ScalarType::float32;
    return constant(was_float ? static_cast<float>(*value) : *value, scalar, x->rows, x->cols);
  }
  if (x->is(Code::transpose)) return transpose(converted(x->inputs[0], scalar));
  if (x->is(Code::broadcast)) return broadcast(converted(x->inputs[0], scalar), x->rows, x->cols);
  if (const Support at = densified_support(x)) return densify(at, converted(x->inputs[0], scalar));
  return cast(x, scalar);
}

Term extended(Arithmetic arithmetic, const Term& a, const Term& b) {
  return make_typed_term<ExtendedArithmetic>({a, b}, ScalarType::extended, a->rows, a->cols,
                                             arithmetic);
}

Term extended_product(const Support& support, const Term& a, const Term& x) {
  return make_typed_term<ExtendedProduct>({a, x}, ScalarType::extended,
                                          support ? support.rows() : a->rows, x->cols, support);
}

Term rounded(const Term& x, ScalarType scalar) {
  if (x->scalar == scalar) return x;
  return make_typed_term<ExtendedArithmetic>({x, constant(0, scalar, x->rows, x->cols)}, scalar,
                                             x->rows, x->cols, Arithmetic::add);
}

}  // namespace spadix::detail::term
