#include <spadix/formats/structure/algebra.hpp>
#include <spadix/formats/structure/lookups.hpp>
#include <spadix/formats/structure/row_moves.hpp>
#include <spadix/formats/structure/selection.hpp>
#include <spadix/grad/ir/reach.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/lookups.hpp>
#include <spadix/grad/rules/products.hpp>
#include <spadix/ops/products/batched.hpp>

namespace spadix::detail {
namespace term {
namespace {

/// What a lookup reads of its table.
struct Reading {
  StructurePtr positions;
  /// Whole rows that the table's cotangent stores even where they are not read, or null.
  StructurePtr within = nullptr;
  /// If the rows are weighted and summed: the matrix that does so to the table, and the one that
  /// would to the rows as they are read.
  StructurePtr product = nullptr;
  StructurePtr spread = nullptr;

  Offset count() const { return positions->row_list ? positions->row_list->nnz : positions->nnz; }
  Offset width() const { return positions->row_list ? positions->cols : 1; }
  /// For a lookup in its result.
  const StructurePtr& all_rows() const { return within ? within : positions; }
};

/// The inputs are those of `Take`, with the result's cotangent in place of the table.
struct TakeAdjoint final : Identity {
  explicit TakeAdjoint(Reading its_reading) : reading(std::move(its_reading)) {}
  Reading reading;
};

/// The inputs are the table and, for a product, the weights.
struct Take final : KernelOp {
  explicit Take(Reading its_reading) : reading(std::move(its_reading)) {}
  const char* name() const override { return reading.product ? "take+spmm" : "take"; }
  bool takes_batch() const override { return true; }
  Support support() const override { return reading.product ? reading.product : reading.positions; }
  Attributes attributes() const override {
    return {number_of(reading.positions), number_of(reading.within), number_of(reading.product)};
  }

  void run(const Context& ctx, const Arrays& in, const Array& out) const override {
    if (reading.product) return batched_spmm(ctx, 1, {support(), in[1]}, in[0], 0, out);
    if (const StructurePtr& list = reading.positions->row_list)
      return copy_listed_rows(ctx, "spadix::take::rows", list->row_indices.get(), in[0], out);
    const Offset count = reading.count();
    if (out.is_contiguous()) return sample(ctx, support(), in[0], out.reshaped(1, count));
    const Array flat =
        scratch_array(ctx, "spadix::take::elements", out.type, 1, count, out.members);
    sample(ctx, support(), in[0], flat);
    detail::copy(ctx, flat.reshaped(out.rows, out.cols), out);
  }

  Term adjoint(const Term& self, const Term& g, std::size_t input) const override {
    const Term& table = self->inputs[0];
    if (input == 1) {
      const Term rows = make_term<Take>({table}, reading.count(), table->cols,
                                        Reading{reading.positions, reading.within});
      return sddmm(reading.spread, g, rows);
    }
    Terms inputs = self->inputs;
    inputs[0] = g;
    return make_term<TakeAdjoint>(std::move(inputs), table->rows, table->cols, reading);
  }
  void tell_reach(const Node&, std::size_t input, Reach& reach) const override {
    if (reading.product) return reach.product(support(), 2, 1 - input);
    reach.via({Link::to_elements(support())});
  }

  Reading reading;
};

/// The values of the sum of several lookups' adjoints. The inputs are theirs, one after another.
struct Accumulate final : KernelOp {
  struct Part {
    Reading reading;
    std::size_t input;
    Offset first;  // among the map's sources
    const Index* lines;
  };

  Accumulate(EntryMapPtr its_map, std::vector<Part> its_parts)
      : map(std::move(its_map)), parts(std::move(its_parts)) {}
  const char* name() const override { return "collect"; }
  bool takes_batch() const override { return true; }

  void run(const Context& ctx, const Arrays& in, const Array& out) const override {
    std::vector<SourceRows> sources;
    sources.reserve(parts.size());
    for (const Part& part : parts) {
      const Array& g = in[part.input];
      const Offset count = part.reading.count();
      if (part.reading.product) {
        sources.push_back({count, g, part.lines, in[part.input + 1]});
      } else {
        const bool is_shaped = g.rows == count && g.cols == map->width;
        sources.push_back({count, is_shaped ? g : contiguous(ctx, g).reshaped(count, map->width)});
      }
    }
    collect_rows(ctx, *map, sources, out);
  }

  const Part& part_of_input(std::size_t input) const {
    return *std::partition_point(parts.rbegin(), parts.rend(),
                                 [&](const Part& other) { return other.input > input; });
  }
  Term prepared(const Term&, const Term& g) const override { return distribute(map, g); }
  Term adjoint(const Term& self, const Term& all, std::size_t input) const override {
    const Part& part = part_of_input(input);
    const Reading& reading = part.reading;
    const Term own = slice(all, part.first * map->width, reading.count() * map->width);
    const Term& g = self->inputs[part.input];
    if (!reading.product) return reshape(own, g->rows, g->cols);
    const Term rows = reshape(own, reading.count(), map->width);
    return input == part.input ? spmm(reading.spread, self->inputs[input + 1], rows)
                               : sddmm(reading.spread, g, rows);
  }
  void tell_reach(const Node&, std::size_t input, Reach& reach) const override {
    const Part& part = part_of_input(input);
    const Offset count = part.reading.count();
    const Offset width = map->width;
    std::vector<Link> links{
        Link::to_sources(map),
        Link::strided(1, count, {map->sources, part.first, 0, 1}).inverse().widened(width)};
    if (part.reading.product) {
      links.push_back(input == part.input ? Link::to_rows(part.reading.spread).widened(width)
                                          : Link::to_lines(count, width, {false, true}));
    }
    reach.via(std::move(links));
  }

  EntryMapPtr map;
  std::vector<Part> parts;
};

}  // namespace
}  // namespace term

namespace {

using term::Reading;
using term::Take;

/// Halving keeps the cost of n lists at log n copies of each.
StructurePtr stacked_range(const Context& ctx, const StructurePtr* lists, std::size_t count) {
  if (count == 1) return lists[0];
  const StructurePtr first = stacked_range(ctx, lists, count / 2);
  return stacked(ctx, first, stacked_range(ctx, lists + count / 2, count - count / 2));
}

struct LookupAdjoint {
  Reading reading;
  Terms inputs;
};

Value sum_of_lookups(const Context& ctx, const std::vector<LookupAdjoint>& adjoints) {
  std::vector<StructurePtr> lists;
  std::vector<term::Accumulate::Part> parts;
  Terms inputs;
  Offset first = 0;
  for (const auto& [reading, own] : adjoints) {
    lists.push_back(reading.positions);
    const Index* lines = reading.spread ? positions_of(ctx, reading.spread).rows : nullptr;
    parts.push_back({reading, inputs.size(), first, lines});
    inputs.insert(inputs.end(), own.begin(), own.end());
    first += reading.count();
  }
  for (const LookupAdjoint& adjoint : adjoints) {
    const StructurePtr& within = adjoint.reading.within;
    if (within && std::find(lists.rbegin(), lists.rend(), within) == lists.rend())
      lists.push_back(within);
  }
  const Mapped merged = coalesced(ctx, stacked_range(ctx, lists.data(), lists.size()));
  const Offset nnz = merged.structure->nnz;
  if (merged.map) {
    return {make_term<term::Accumulate>(std::move(inputs), 1, nnz, merged.map, std::move(parts)),
            merged.structure};
  }
  // It is a single lookup, whose indices ascend.
  const Reading& only = adjoints[0].reading;
  const Term rows =
      only.product ? term::spmm(Support(only.spread).flipped(), inputs[1], inputs[0]) : inputs[0];
  return {term::reshape(rows, 1, nnz), merged.structure};
}

}  // namespace

bool is_stored_table(const Term& x) {
  const Term* table = &x;
  while ((*table)->is(Code::transpose) || (*table)->is(Code::mark)) table = &(*table)->inputs[0];
  return term::is_source(*table) || (*table)->is(Code::regroup) || (*table)->is(Code::exchange);
}

bool is_rows_of_table(const Setting& setting, const Term& x) {
  const auto* take = op_as<Take>(x);
  return setting.options.rewrite && take != nullptr && take->reading.positions->row_list &&
         !take->reading.product;
}

StructurePtr list_of_lookup(const Term& x) {
  const auto* take = op_as<Take>(x);
  return take != nullptr && !take->reading.product ? take->reading.positions->row_list : nullptr;
}

EntryMapPtr map_of_lookup_adjoint(const Term& x) {
  const auto* op = op_as<term::Accumulate>(x);
  if (op == nullptr || x->inputs.size() != 1) return nullptr;
  return op->parts[0].reading.count() == op->map->sources ? op->map : nullptr;
}

Term looked_up(const Setting& setting, const Value& x, const StructurePtr& positions, Offset rows,
               Offset cols) {
  if (x.support || x.product) return term::reshape(gathered(setting.ctx, x, positions), rows, cols);
  if (is_stored_table(x.term)) return make_term<Take>({x.term}, rows, cols, Reading{positions});
  if (positions->row_list && is_rows_of_table(setting, x.term)) {
    const Reading& outer = op_as<Take>(x.term)->reading;
    const StructurePtr chosen = relisted(setting.ctx, outer.positions, positions->row_list);
    return make_term<Take>(x.term->inputs, rows, cols, Reading{chosen, outer.all_rows()});
  }
  return term::reshape(gathered(setting.ctx, x, positions), rows, cols);
}

Value sparse_rows_of(const Context& ctx, const Value& x, const StructurePtr& list) {
  if (x.support.nnz() > max_extent) {  // the entries cannot be numbered as columns
    const Selection selection = selected_rows(ctx, x.support, list);
    return {gathered(ctx, x, selection.from), selection.to};
  }
  const PickedRows picked = picked_rows(ctx, x.support, list);
  return {make_term<Take>({x.term}, 1, picked.rows->nnz, Reading{picked.entries}), picked.rows};
}

Value rows_of(const Setting& setting, const Value& x, const StructurePtr& rows) {
  if (x.support) return sparse_rows_of(setting.ctx, x, rows->row_list);
  return {looked_up(setting, x, rows, rows->row_list->nnz, rows->cols), {}};
}

Term product_through_rows(const Setting& setting, const Value& a, const Term& x) {
  // The adjoint of a lookup cannot be summed over members, as that of a table they share would be.
  if (!a.support || a.support.transposed || a.support.is_whole_rows() ||
      (a.term->members != 1 && x->members == 1) || !is_rows_of_table(setting, x)) {
    return nullptr;
  }
  // Rows that are read many times are better read from a compact array, and a product with many
  // more rows may be needed only in part.
  if (std::max(a.support.nnz(), a.rows()) > std::min(2 * x->rows, max_extent)) return nullptr;
  const Reading& outer = op_as<Take>(x)->reading;
  const ThroughRows through = through_rows(setting.ctx, a.support.structure, outer.positions);
  const Reading reading{through.reads ? through.reads : outer.positions,
                        through.reads ? outer.all_rows() : outer.within, through.product,
                        through.spread ? through.spread : a.support.structure};
  return make_term<Take>({x->inputs[0], a.term}, a.rows(), x->cols, reading);
}

Support bound_of_product_through_rows(const Context& ctx, const Node& x) {
  const Op& op = *x.op;
  if (typeid(op) != typeid(Take)) return {};
  const StructurePtr& spread = static_cast<const Take&>(op).reading.spread;
  return spread ? enclosing_rows(ctx, spread, x.cols) : nullptr;
}

bool is_lookup_adjoint(const Term& x) { return op_as<term::TakeAdjoint>(x) != nullptr; }

Values merged_lookups(const Context& ctx, const Terms& adjoints, const Values& others) {
  std::vector<LookupAdjoint> of_rows;
  std::vector<LookupAdjoint> of_elements;
  for (const Term& adjoint : adjoints) {
    const Reading& reading = op_as<term::TakeAdjoint>(adjoint)->reading;
    (reading.positions->row_list ? of_rows : of_elements).push_back({reading, adjoint->inputs});
  }
  Values sums;
  for (const Value& other : others) {
    if (of_rows.empty() || !other.support.is_whole_rows() || other.support.transposed) {
      sums.push_back(other);
    } else {
      of_rows.push_back({{other.support.structure}, {other.term}});
    }
  }
  if (!of_rows.empty()) sums.push_back(sum_of_lookups(ctx, of_rows));
  if (!of_elements.empty()) sums.push_back(sum_of_lookups(ctx, of_elements));
  return sums;
}

}  // namespace spadix::detail
