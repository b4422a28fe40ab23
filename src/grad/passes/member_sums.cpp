#include <spadix/grad/ir/rebuild.hpp>
#include <spadix/grad/passes/member_sums.hpp>
#include <spadix/grad/rules/batches.hpp>
#include <spadix/grad/rules/products.hpp>
#include <unordered_map>

namespace spadix::detail {
namespace {

Term summed_product(const Node& product) {
  if (product.is(Code::gemm)) {
    const Term& a = unrepeated(product.inputs[0]);
    const Term& b = unrepeated(product.inputs[1]);
    if (a->members == 1) return term::gemm(a, term::member_sum(b, product.members));
    if (b->members == 1) return term::gemm(term::member_sum(a, product.members), b);
    // The kernel may have to copy the factors.
    if (product.size() <= a->size() + b->size()) return nullptr;
  }
  if (dynamic_cast<const AddsMembers*>(product.op.get()) == nullptr) return nullptr;
  return std::make_shared<Node>(product.op, product.inputs,
                                TensorType{product.scalar, product.rows, product.cols});
}

}  // namespace

Terms fold_member_sums(const Terms& roots) {
  if (!contain(roots, codes(Code::member_sum))) return roots;
  std::unordered_map<const Node*, int> readers;
  for (const Term& root : roots) ++readers[root.get()];
  const Ordered<Node> graph(roots, [](const Node& x) { return !x.contains(codes(Code::batch)); });
  for (const Term& x : graph) {
    for (const Term& input : x->inputs) {
      if (input->members != 1) ++readers[input.get()];
    }
  }
  return rewrite(roots, codes(Code::member_sum), [&](const Term& x) -> Term {
    if (!x->is(Code::member_sum) || readers[x->inputs[0].get()] != 1) return nullptr;
    const Term sum = summed_product(*x->inputs[0]);
    if (sum) std::const_pointer_cast<Node>(sum)->take_age_of(*x->inputs[0]);
    return sum;
  });
}

}  // namespace spadix::detail
