#include <spadix/error.hpp>
#include <spadix/formats/structure/algebra.hpp>
#include <spadix/formats/structure/selection.hpp>
#include <spadix/grad/ir/pattern_memo.hpp>
#include <spadix/grad/passes/rewriter.hpp>
#include <spadix/grad/rules/arithmetic.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/sums.hpp>

namespace spadix::detail {
namespace term {
namespace {

struct Restrict final : SupportOp {
  using SupportOp::SupportOp;
  const char* name() const override { return "restrict"; }
  void run(const Context& ctx, const Arrays& in, const Array& out) const override {
    sample(ctx, support(), in[0], out);
  }
  Term adjoint(const Term&, const Term& g, std::size_t) const override {
    return densify(support(), g);
  }
  bool rewrites() const override { return true; }
  Term rewritten(const Term& self, Rewriter& rewriter) const override {
    const Term& x = self->inputs[0];
    Term shared = rewriter.restrict_to(x, support(), self);
    if (shared != self) return shared;
    return rewriter.should_push(x, support()) ? x->op->restricted(x, support(), rewriter) : nullptr;
  }
};

/// The values of one support at another. The map is found, or recalled, when it runs.
struct Lookup final : SupportOp {
  Lookup(Support from, const Support& to) : SupportOp(to), source(std::move(from)) {}
  const char* name() const override { return "lookup"; }
  void run(const Context& ctx, const Arrays& in, const Array& out) const override {
    detail::collect(ctx, *lookup(ctx, source, support()), in[0], out);
  }
  Term adjoint(const Term&, const Term& g, std::size_t) const override {
    return make_term<Lookup>({g}, 1, source.nnz(), support(), source);
  }

  Support source;
};

Term moved(const Support& from, const Term& values, const Support& to) {
  return from == to ? values : make_term<Lookup>({values}, 1, to.nnz(), from, to);
}

struct Densify final : SupportOp {
  using SupportOp::SupportOp;
  const char* name() const override { return "densify"; }
  void run(const Context& ctx, const Arrays& in, const Array& out) const override {
    detail::densify(ctx, support(), in[0], out);
  }
  Term adjoint(const Term&, const Term& g, std::size_t) const override {
    return restrict_to(g, support());
  }
  std::optional<Bound> bound(const Context&, const Node&) const override {
    return Bound{support(), {}};
  }
  Term restricted(const Term& self, const Support& to, Rewriter&) const override {
    return moved(support(), self->inputs[0], to);
  }
  Term summed(const Term& self, Axes axes, Rewriter&) const override {
    return sum_entries(support(), self->inputs[0], axes);
  }
  bool is_factored(const Node&) const override { return true; }
};

struct Remap final : KernelOp {
  Remap(EntryMapPtr entry_map, bool collects) : map(std::move(entry_map)), collecting(collects) {}
  const char* name() const override { return collecting ? "collect" : "distribute"; }
  void run(const Context& ctx, const Arrays& in, const Array& out) const override {
    (collecting ? detail::collect : detail::distribute)(ctx, *map, in[0], out);
  }
  Term adjoint(const Term&, const Term& g, std::size_t) const override {
    return collecting ? distribute(map, g) : collect(map, g);
  }

  EntryMapPtr map;
  bool collecting;
};

}  // namespace

Term restrict_to(const Term& x, const Support& support) {
  return make_term<Restrict>({x}, 1, support.nnz(), support);
}

Term densify(const Support& support, const Term& values) {
  return make_term<Densify>({values}, support.rows(), support.cols(), support);
}

Support densified_support(const Term& x) {
  return op_as<Densify>(x) != nullptr ? x->op->support() : Support{};
}

Term collect(const EntryMapPtr& map, const Term& sources) {
  return map ? make_term<Remap>({sources}, 1, map->targets * map->width, map, true) : sources;
}

Term distribute(const EntryMapPtr& map, const Term& targets) {
  return map ? make_term<Remap>({targets}, 1, map->sources * map->width, map, false) : targets;
}

}  // namespace term

Term dense_term(const Value& x) { return x.support ? term::densify(x.support, x.term) : x.term; }

Term values_at(const Value& x, const Support& support) {
  if (x.lazy) {
    const bool fits = x.lazy->rows == support.rows() && x.lazy->cols == support.cols();
    return fits ? x.lazy->at(support) : values_at(forced(x), support);
  }
  if (x.support && x.rows() == support.rows() && x.cols() == support.cols()) {
    return term::moved(x.support, x.term, support);
  }
  const Term whole = dense_term(x);
  if (const auto value = term::constant_value(whole))
    return term::constant(*value, 1, support.nnz());
  return term::restrict_to(term::broadcast(whole, support.rows(), support.cols()), support);
}

Term on_support_of(const Value& like, const Value& x) {
  return like.support ? values_at(x, like.support) : dense_term(x);
}

Term gathered(const Context& ctx, const Value& x, const Support& positions) {
  const Mapped canonical = coalesced(ctx, positions.structure);
  return term::distribute(canonical.map, values_at(x, {canonical.structure, positions.transposed}));
}

Value scattered(const Context& ctx, const Term& values, const Support& positions) {
  const Mapped canonical = coalesced(ctx, positions.structure);
  return {term::collect(canonical.map, values), {canonical.structure, positions.transposed}};
}

Value sparse_sum(const Context& ctx, const Value& a, const Value& b) {
  const Support both = united(ctx, a.support, b.support);
  return {term::add(values_at(a, both), values_at(b, both)), both};
}

Value all_stored(const Setting& setting, const char* op, const Value& x) {
  if (x.support) return x;
  const Offset rows = x.rows();
  const Offset cols = x.cols();
  check_sparse_extents(op, rows, cols);
  const Support all{setting.patterns->fixed(
      {"all", {rows, cols}}, [&] { return all_positions(setting.ctx, rows, cols); })};
  return {term::reshape(x.term, 1, all.nnz()), all};
}

Value stretched(const Setting& setting, const char* op, const Value& x, Offset rows, Offset cols) {
  if (!x.support) return {term::broadcast(x.term, rows, cols), {}};
  if (x.rows() == rows && x.cols() == cols) return x;

  const double entries = static_cast<double>(x.support.nnz()) *
                         static_cast<double>(x.rows() == rows ? 1 : rows) *
                         static_cast<double>(x.cols() == cols ? 1 : cols);
  const double bytes = entries * static_cast<double>(size_of(setting.type));
  const std::string what = join("a sparse operand broadcast to ", rows, " x ", cols);
  if (rows > max_extent || cols > max_extent) fail(op, what, " has an extent above ", max_extent);
  if (setting.refuses(bytes)) setting.refuse(op, what, bytes);

  const bool flip = x.support.transposed;
  const Mapped wide =
      repeated(setting.ctx, x.support.structure, flip ? cols : rows, flip ? rows : cols);
  return {term::distribute(wide.map, x.term), {wide.structure, flip}};
}

}  // namespace spadix::detail
