#include <spadix/error.hpp>
#include <spadix/grad/ir/formula.hpp>
#include <spadix/grad/rules/arithmetic.hpp>
#include <spadix/grad/rules/dropout.hpp>
#include <spadix/grad/rules/expr_ops.hpp>
#include <spadix/ops/pointwise/dropout.hpp>

namespace spadix {

using namespace detail;

namespace {

/// The factors of a whole matrix, or those at a support.
struct Factors final : ConstantOp {
  Factors(double its_rate, std::shared_ptr<std::uint64_t> its_seed, Support where)
      : ConstantOp(where ? Code::other : Code::dropout),
        rate(its_rate),
        seed(std::move(its_seed)),
        at(std::move(where)) {}
  const char* name() const override { return "dropout"; }
  Attributes attributes() const override { return {bits_of(rate), *seed, number_of(at)}; }
  Support support() const override { return at; }
  bool takes_batch() const override { return true; }
  void run(const Context& ctx, const Arrays&, const Array& out) const override {
    dropout_factors(ctx, rate, *seed, {at, out});
  }

  double rate;
  std::shared_ptr<std::uint64_t> seed;  // shared with the restrictions of these factors
  Support at;
};

}  // namespace

Term term::dropout_factors_at(const Node& factors, const Support& support) {
  const auto& op = static_cast<const Factors&>(*factors.op);
  return make_batch_term<Factors>({}, {factors.scalar, 1, support.nnz(), factors.members}, op.rate,
                                  op.seed, support);
}

std::uint64_t* term::seed_of(const Term& x) {
  const Factors* op = x->inputs.empty() && !x->is_view() ? op_as<Factors>(x) : nullptr;
  return op != nullptr ? op->seed.get() : nullptr;
}

Term term::with_own_seed(const Term& factors) {
  const Factors& op = *op_as<Factors>(factors);
  const auto node = std::make_shared<Node>(
      std::make_shared<Factors>(op.rate, std::make_shared<std::uint64_t>(*op.seed), op.at), Terms(),
      static_cast<const TensorType&>(*factors));
  node->take_age_of(*factors);
  return node;
}

Expr dropout(const Expr& a, double rate, std::uint64_t seed) {
  if (!(rate >= 0 && rate <= 1)) fail("dropout", "the rate is ", rate, " but must be from 0 to 1");
  if (rate == 0) return a;
  return make_expr(
      "dropout", shape_of(a), {a},
      [=](const Setting&, const Values& in) {
        const Value& x = in[0];
        const Term factors =
            make_batch_term<Factors>({}, static_cast<const TensorType&>(*x.term), rate,
                                     std::make_shared<std::uint64_t>(seed), x.support);
        return Value{term::times_if_both(x.term, factors), x.support};
      },
      Linearity::linear);
}

}  // namespace spadix
