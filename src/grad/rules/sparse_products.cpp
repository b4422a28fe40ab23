// With its adjoints, the sparse product at a support is one op in three roles.
#include <spadix/error.hpp>
#include <spadix/formats/structure/algebra.hpp>
#include <spadix/formats/structure/product.hpp>
#include <spadix/grad/ir/reach.hpp>
#include <spadix/grad/rules/batches.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/sparse_products.hpp>
#include <spadix/ops/products/spgemm.hpp>

namespace spadix::detail {
namespace {

using Supports = std::array<Support, 3>;

Term spgemm_term(const Supports& supports, const std::array<Term, 3>& values, std::size_t target);

/// The inputs are the values of the two matrices after the target, cyclically.
struct Spgemm final : KernelOp, AddsMembers {
  Spgemm(Supports all, std::size_t its_target) : supports(std::move(all)), target(its_target) {}
  const char* name() const override { return target == 2 ? "spgemm" : "spgemm_adjoint"; }
  bool takes_batch() const override { return true; }
  Attributes attributes() const override {
    return {number_of(supports[0]), number_of(supports[1]), number_of(supports[2]), target};
  }
  Support support() const override { return supports[target]; }

  void run(const Context& ctx, const Arrays& in, const Array& out) const override {
    const auto values = in_roles(target, out, in[0], in[1]);
    spgemm(ctx, {{{supports[0], values[0]}, {supports[1], values[1]}, {supports[2], values[2]}}},
           target);
  }
  Term adjoint(const Term& self, const Term& g, std::size_t input) const override {
    return spgemm_term(supports, in_roles(target, g, self->inputs[0], self->inputs[1]),
                       (target + 1 + input) % 3);
  }
  void tell_reach(const Node&, std::size_t input, Reach& reach) const override {
    // As a_ik, b_kj and c_ji, each matrix has the rows of the next as its columns.
    const Supports ring{supports[0], supports[1], supports[2].flipped()};
    const Support& own = ring[target];
    const Support& next = ring[(target + 1) % 3];
    const Support& last = ring[(target + 2) % 3];
    reach.via({input == 0 ? Link::to_partners(own.flipped(), last.flipped(), next)
                          : Link::to_partners(own, next, last.flipped())});
  }

  Supports supports;
  std::size_t target;
};

Term spgemm_term(const Supports& supports, const std::array<Term, 3>& values, std::size_t target) {
  return make_term<Spgemm>({values[(target + 1) % 3], values[(target + 2) % 3]}, 1,
                           supports[target].nnz(), supports, target);
}

/// It has no kernel, since `simplify` always replaces it.
struct SparseProduct final : KernelOp {
  SparseProduct(Support left, Support right)
      : KernelOp(Code::sparse_product), a(std::move(left)), b(std::move(right)) {}
  const char* name() const override { return "matmul"; }
  Attributes attributes() const override { return {number_of(a), number_of(b)}; }
  void run(const Context&, const Arrays&, const Array&) const override { unrestricted(); }
  Term adjoint(const Term&, const Term&, std::size_t) const override { unrestricted(); }

  [[noreturn]] void unrestricted() const { fail(name(), "the graph has not been simplified"); }

  Support a;
  Support b;
};

Support guarded_support(const Setting& setting, const Support& a, const Support& b) {
  return product_support(setting.ctx, a, b, [&](Offset entries) {
    const double bytes = static_cast<double>(entries) * static_cast<double>(size_of(setting.type));
    if (!setting.refuses(bytes)) return;
    setting.refuse("matmul",
                   join("a sparse product of ", a.rows(), " x ", b.cols(), " with at least ",
                        entries, " entries"),
                   bytes);
  });
}

/// The product of two patterns of ones counts the terms at each entry of the mask.
StructurePtr entries_with_terms(const Context& ctx, const Support& a, const Support& b,
                                const Support& mask) {
  const auto ones = [&](const Support& on) {
    return Operand{on, constant_array(ctx, ScalarType::float64, 1, on.nnz(), 1)};
  };
  const Array counts =
      scratch_array(ctx, "spadix::spgemm::counts", ScalarType::float64, 1, mask.nnz());
  spgemm(ctx, {ones(a), ones(b), Operand{mask, counts}}, 2);
  return nonzero_entries(ctx, mask.structure, counts);
}

}  // namespace

Term term::sparse_product_at(const Term& product, const Support& support) {
  const auto& op = static_cast<const SparseProduct&>(*product->op);
  return spgemm_term({op.a, op.b, support}, {product->inputs[0], product->inputs[1]}, 2);
}

Term term::sparse_product_whole(const Setting& setting, const Term& product) {
  const auto& op = static_cast<const SparseProduct&>(*product->op);
  const Support support = guarded_support(setting, op.a, op.b);
  return densify(support, sparse_product_at(product, support));
}

Value sparse_product(const Setting& setting, const Value& a, const Value& b) {
  Value result{make_term<SparseProduct>({a.term, b.term}, a.rows(), b.cols(), a.support, b.support),
               {},
               nullptr,
               std::make_shared<ProductPattern>(ProductPattern{setting, a.support, b.support})};
  if (setting.options.rewrite) return result;
  result.support = guarded_support(setting, a.support, b.support);
  result.term = term::sparse_product_at(result.term, result.support);
  return result;
}

std::shared_ptr<const ProductPattern> same_pattern(const ProductPattern& pattern, bool flip) {
  return std::make_shared<ProductPattern>(
      ProductPattern{pattern.setting, pattern.a, pattern.b, pattern.transposed != flip, false});
}

Value with_pattern(const Value& x) {
  if (!x.is_deferred()) return {x.term, x.support, x.parts, nullptr, x.imag};
  const ProductPattern& pattern = *x.product;
  Support support = guarded_support(pattern.setting, pattern.a, pattern.b);
  if (pattern.transposed) support = support.flipped();
  return {term::restrict_to(x.term, support), support, nullptr, nullptr,
          x.imag ? term::restrict_to(x.imag, support) : nullptr};
}

Support within_product(const ProductPattern& pattern, const Support& support) {
  const Context& ctx = pattern.setting.ctx;
  const Support& a = pattern.a;
  const Support& b = pattern.b;
  const Support mask = pattern.transposed ? support.flipped() : support;
  // A structure keeps a result for one partner, so an empty one stands for the two factors.
  const StructurePtr factors =
      *a.structure->cached(ctx, [] { return StructurePtr(std::make_shared<Structure>()); },
                           b.structure, {a.transposed, b.transposed});
  const StructurePtr kept = *mask.structure->cached(
      ctx, [&] { return entries_with_terms(ctx, a, b, mask); }, factors, {mask.transposed});
  return kept ? Support{kept, support.transposed} : support;
}

}  // namespace spadix::detail
