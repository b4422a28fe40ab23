#include <spadix/error.hpp>
#include <spadix/formats/structure/algebra.hpp>
#include <spadix/formats/structure/selection.hpp>
#include <spadix/grad/ir/pattern_memo.hpp>
#include <spadix/grad/ir/reach.hpp>
#include <spadix/grad/rules/arithmetic.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/sparse_products.hpp>

namespace spadix::detail {
namespace term {
namespace {

struct Restrict final : SupportOp {
  explicit Restrict(const Support& support) : SupportOp(support, Code::restriction) {}
  const char* name() const override { return "restrict"; }
  bool takes_batch() const override { return true; }
  Attributes attributes() const override { return {number_of(support())}; }
  void run(const Context& ctx, const Arrays& in, const Array& out) const override {
    sample(ctx, support(), in[0], out);
  }
  Term adjoint(const Term&, const Term& g, std::size_t) const override {
    return densify(support(), g);
  }
  void tell_reach(const Node&, std::size_t, Reach& reach) const override {
    reach.via({Link::to_elements(support())});
  }
};

/// The values of one support at another. The map is found, or recalled, when it runs.
struct Lookup final : SupportOp {
  Lookup(Support from, const Support& to) : SupportOp(to), source(std::move(from)) {}
  const char* name() const override { return "lookup"; }
  bool takes_batch() const override { return true; }
  Attributes attributes() const override { return {number_of(source), number_of(support())}; }
  void run(const Context& ctx, const Arrays& in, const Array& out) const override {
    const Support to = support();
    if (!source.is_whole_rows() || !to.is_whole_rows() || source.transposed != to.transposed)
      return detail::collect(ctx, *lookup(ctx, source, to), in[0], out);
    EntryMap by_rows = *lookup(ctx, {source.structure->row_list}, {to.structure->row_list});
    by_rows.width = to.structure->cols;
    detail::collect(ctx, by_rows, in[0], out);
  }
  Term adjoint(const Term&, const Term& g, std::size_t) const override {
    return make_term<Lookup>({g}, 1, source.nnz(), support(), source);
  }
  void tell_reach(const Node&, std::size_t, Reach& reach) const override {
    reach.via({Link::to_same_positions(support(), source)});
  }

  Support source;
};

struct Densify final : SupportOp {
  explicit Densify(const Support& support) : SupportOp(support, Code::densify) {}
  const char* name() const override { return "densify"; }
  bool takes_batch() const override { return true; }
  Attributes attributes() const override { return {number_of(support())}; }
  void run(const Context& ctx, const Arrays& in, const Array& out) const override {
    detail::densify(ctx, support(), in[0], out);
  }
  Term adjoint(const Term&, const Term& g, std::size_t) const override {
    return restrict_to(g, support());
  }
  void tell_reach(const Node&, std::size_t, Reach& reach) const override {
    reach.via({Link::to_elements(support()).inverse()});
  }
};

struct Remap final : KernelOp {
  Remap(EntryMapPtr entry_map, bool collects) : map(std::move(entry_map)), collecting(collects) {}
  const char* name() const override { return collecting ? "collect" : "distribute"; }
  bool takes_batch() const override { return true; }
  Attributes attributes() const override { return {address_of(map.get()), collecting ? 1U : 0U}; }
  void run(const Context& ctx, const Arrays& in, const Array& out) const override {
    (collecting ? detail::collect : detail::distribute)(ctx, *map, in[0], out);
  }
  Term adjoint(const Term&, const Term& g, std::size_t) const override {
    return collecting ? distribute(map, g) : collect(map, g);
  }
  void tell_reach(const Node&, std::size_t, Reach& reach) const override {
    reach.via({collecting ? Link::to_sources(map) : Link::to_sources(map).inverse()});
  }

  EntryMapPtr map;
  bool collecting;
};

}  // namespace

Term moved(const Support& from, const Term& values, const Support& to) {
  return from == to ? values : make_term<Lookup>({values}, 1, to.nnz(), from, to);
}

Term restrict_to(const Term& x, const Support& support) {
  return make_term<Restrict>({x}, 1, support.nnz(), support);
}

Term densify(const Support& support, const Term& values) {
  return make_term<Densify>({values}, support.rows(), support.cols(), support);
}

Support densified_support(const Term& x) {
  return x->is(Code::densify) ? x->op->support() : Support{};
}

Term collect(const EntryMapPtr& map, const Term& sources) {
  return map ? make_term<Remap>({sources}, 1, map->targets * map->width, map, true) : sources;
}

Term distribute(const EntryMapPtr& map, const Term& targets) {
  return map ? make_term<Remap>({targets}, 1, map->sources * map->width, map, false) : targets;
}

EntryMapPtr map_of(const Term& x, bool collecting) {
  const auto* op = op_as<Remap>(x);
  return op != nullptr && op->collecting == collecting ? op->map : nullptr;
}

}  // namespace term

Term dense_term(const Value& x) { return x.support ? term::densify(x.support, x.term) : x.term; }

Term values_at(const Value& x, const Support& support) {
  if (x.is_deferred()) {
    if (x.rows() != support.rows() || x.cols() != support.cols())
      return values_at(with_pattern(x), support);
    const Support present = is_sparse_product(x) ? support : within_product(*x.product, support);
    return term::moved(present, term::restrict_to(x.term, present), support);
  }
  if (x.support && x.rows() == support.rows() && x.cols() == support.cols()) {
    return term::moved(x.support, x.term, support);
  }
  const Term whole = dense_term(x);
  if (const auto value = term::constant_value(whole))
    return term::constant(*value, whole->scalar, 1, support.nnz());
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

Support union_of(const Context& ctx, const Support* supports, std::size_t count) {
  if (count == 1) return supports[0];
  return united(ctx, union_of(ctx, supports, count / 2),
                union_of(ctx, supports + count / 2, count - count / 2));
}

Value all_stored(const Setting& setting, const char* op, const Value& x) {
  if (x.support) return x;
  const Offset rows = x.rows();
  const Offset cols = x.cols();
  check_sparse_extents(op, rows, cols);
  setting.guard(op, "a dense array", rows, cols, x.term->size());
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
