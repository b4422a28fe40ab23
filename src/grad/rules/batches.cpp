#include <spadix/error.hpp>
#include <spadix/grad/ir/reach.hpp>
#include <spadix/grad/rules/arithmetic.hpp>
#include <spadix/grad/rules/batches.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/reshapes.hpp>

namespace spadix::detail::term {
namespace {

/// It has no kernel, since `flatten` always replaces it.
struct MemberSum final : KernelOp {
  MemberSum() : KernelOp(Code::member_sum) {}
  const char* name() const override { return "sum"; }
  Attributes attributes() const override { return {}; }
  void run(const Context&, const Arrays&, const Array&) const override {
    fail(name(), "the graph has not been flattened");
  }
  Term adjoint(const Term&, const Term& g, std::size_t) const override { return g; }
  void tell_reach(const Node& self, std::size_t, Reach& reach) const override {
    const Node& x = *self.inputs[0];
    reach.via({Link::to_lines(x.members, x.rows * x.cols, {true, false}).inverse()});
  }
};

}  // namespace

Term member_sum(const Term& x, Offset members) {
  if (members == 1) return x;
  if (x->is(Code::repeat)) return member_sum(x->inputs[0], members);
  if (x->is(Code::transpose)) return transpose(member_sum(x->inputs[0], members));
  if (x->is(Code::broadcast)) return broadcast(member_sum(x->inputs[0], members), x->rows, x->cols);
  if (const Support at = densified_support(x))
    return densify(at, member_sum(x->inputs[0], members));
  if (x->members == 1 && members > 0) return scale(x, static_cast<double>(members));
  return make_batch_term<MemberSum>({repeated(x, members)}, {x->scalar, x->rows, x->cols});
}

Term member_rows(const Term& x) { return regroup(x, 1, x->members, x->rows * x->cols); }

}  // namespace spadix::detail::term
