// Conversions within an expression. Csr and Coo are the same there: a support.
#include <set>
#include <spadix/formats/structure/algebra.hpp>
#include <spadix/grad/ir/pattern_memo.hpp>
#include <spadix/grad/ir/peers.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/formats.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/runtime/program.hpp>

namespace spadix {
namespace detail {
namespace {

/// Supports whose union holds every element of `x` that can be other than zero, if there are such.
std::optional<std::vector<Support>> bounds_of(const Context& ctx, const Term& x) {
  std::vector<Support> supports;
  std::set<std::pair<Term, bool>> seen;
  std::vector<std::pair<Term, bool>> pending{{x, false}};
  while (!pending.empty()) {
    const auto [next, flipped] = pending.back();
    pending.pop_back();
    if (!seen.emplace(next, flipped).second || term::constant_value(next) == 0.0) continue;
    const std::optional<Bound> bound = next->op->bound(ctx, *next);
    if (!bound) return std::nullopt;
    if (bound->support) supports.push_back(flipped ? bound->support.flipped() : bound->support);
    for (const Term& input : bound->inputs)
      pending.emplace_back(input, flipped != bound->transposed);
  }
  return supports;
}

Support union_of(const Context& ctx, const Support* supports, std::size_t count) {
  if (count == 1) return supports[0];
  return united(ctx, union_of(ctx, supports, count / 2),
                union_of(ctx, supports + count / 2, count - count / 2));
}

Value sparse_value(const Setting& setting, const char* op, const Value& x) {
  check_sparse_extents(op, x.rows(), x.cols());
  Value known = without_structural_zeros(setting, x);
  if (known.support) return known;
  Setting own = setting;  // a local conversion stays local, so that ranks may branch over it
  if (const Peers* peers = own.ctx.peers(); peers != nullptr && !peers->communicates(x.term)) {
    own.ctx = own.ctx.with_peers(nullptr);
  }
  Program program(own, {x.term});
  program.start();
  const Support support{nonzeros(own.ctx, program.run().front())};
  program.finish();
  return {values_at(x, support), support};
}

Expr sparse_expr(const char* op, const Expr& a) {
  return make_expr(op, shape_of(a), {a}, [op](const Setting& setting, const Values& in) {
    return sparse_value(setting, op, in[0]);
  });
}

}  // namespace

Value without_structural_zeros(const Setting& setting, const Value& x) {
  if (x.support) return x;
  const Context& ctx = setting.ctx;
  auto supports = bounds_of(ctx, x.term);
  if (!supports) return x;
  if (supports->empty()) {
    supports->push_back({setting.patterns->fixed({"empty", {x.rows(), x.cols()}}, [&] {
      return Structure::coordinates(ctx, x.rows(), x.cols(), 0, ramp(ctx, 0, 0), ramp(ctx, 0, 0));
    })});
  }
  const Support support = union_of(ctx, supports->data(), supports->size());
  return {values_at(x, support), support};
}

}  // namespace detail

using namespace detail;

Expr to_dense(const Expr& a) {
  return make_expr("to_dense", shape_of(a), {a}, [](const Setting&, const Values& in) {
    return Value{dense_term(in[0]), {}};
  });
}

Expr to_csr(const Expr& a) { return sparse_expr("to_csr", a); }
Expr to_coo(const Expr& a) { return sparse_expr("to_coo", a); }

Expr to_hybrid(const Expr& a) {
  return make_expr("to_hybrid", shape_of(a), {a}, [](const Setting& setting, const Values& in) {
    Value x = sparse_value(setting, "to_hybrid", in[0]);
    if (x.support.is_whole_rows() && !x.support.transposed) return x;
    const Support rows{enclosing_rows(setting.ctx, x.support, x.cols())};
    return Value{values_at(in[0], rows), rows};
  });
}

}  // namespace spadix
