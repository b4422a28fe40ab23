#include <spadix/formats/structure/algebra.hpp>
#include <spadix/formats/structure/reformat.hpp>

namespace spadix::detail {
namespace {

/// The canonical form of `support`, with the transposition carried out.
Mapped stored_form(const Context& ctx, const Support& support) {
  return coalesced(ctx, support.transposed ? as_coordinates(ctx, support) : support.structure);
}

void apply(const Context& ctx, const EntryMapPtr& map, const Array& source, const Array& target) {
  if (map) {
    collect(ctx, *map, source, target);
  } else {
    copy(ctx, source, target);
  }
}

}  // namespace

Operand without_repeats(const Context& ctx, const Operand& source) {
  const Mapped canonical = coalesced(ctx, source.support.structure);
  if (!canonical.map) return source;
  const Array values = scratch_array(ctx, "spadix::coalesce::values", source.values.type, 1,
                                     canonical.structure->nnz);
  collect(ctx, *canonical.map, source.values, values);
  return {{canonical.structure, source.support.transposed}, values};
}

StructurePtr converted_structure(const Context& ctx, const Operand& source, Format format) {
  if (format == Format::dense) return nullptr;
  check_sparse_extents("convert", source.rows(), source.cols());
  const Support support = source.support ? source.support : Support{nonzeros(ctx, source.values)};
  const bool has_whole_rows = support.is_whole_rows() && !support.transposed;
  if (format == Format::hybrid && !has_whole_rows)
    return enclosing_rows(ctx, support, support.cols());
  const StructurePtr canonical = stored_form(ctx, support).structure;
  return format != Format::hybrid && has_whole_rows ? as_coordinates(ctx, {canonical}) : canonical;
}

void convert_values(const Context& ctx, const Operand& source, const Operand& target) {
  if (!source.support && !target.support) {
    copy(ctx, source.values, target.values);
  } else if (!source.support) {
    sample(ctx, target.support, source.values, target.values);
  } else if (!target.support) {
    const Operand entries = without_repeats(ctx, source);
    densify(ctx, entries.support, entries.values, target.values);
  } else if (target.support.is_whole_rows() &&
             (!source.support.is_whole_rows() || source.support.transposed)) {
    const Operand entries = without_repeats(ctx, source);
    distribute(ctx, *lookup(ctx, target.support, entries.support), entries.values, target.values);
  } else {
    apply(ctx, stored_form(ctx, source.support).map, source.values, target.values);
  }
}

Operand in_row_order(const Context& ctx, const Operand& source) {
  const Support support{converted_structure(ctx, source, Format::csr)};
  if (support == source.support) return {support, contiguous(ctx, source.values)};
  Operand result{
      support, scratch_array(ctx, "spadix::convert::values", source.values.type, 1, support.nnz())};
  convert_values(ctx, source, result);
  return result;
}

Array elements_of(const Context& ctx, const Operand& source) {
  if (!source.support) return source.values;
  Array dense = scratch_array(ctx, "spadix::densify::elements", source.values.type, source.rows(),
                              source.cols());
  convert_values(ctx, source, {{}, dense});
  return dense;
}

}  // namespace spadix::detail
