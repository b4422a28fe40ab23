#include <spadix/formats/structure/algebra.hpp>
#include <spadix/formats/structure/reformat.hpp>

namespace spadix::detail {
namespace {

/// The canonical form of `support`, with the transposition carried out.
Mapped stored_form(const Context& ctx, const Support& support) {
  return coalesced(ctx, support.transposed ? as_coordinates(ctx, support) : support.structure);
}

/// `target` is contiguous.
void apply(const Context& ctx, const EntryMapPtr& map, const Array& source, const Array& target) {
  if (!map) return copy(ctx, source, target);
  if (map->width > 1 && is_complex(source.type)) {  // whole rows, which move without gaps
    EntryMap wide = *map;
    wide.width *= 2;
    return collect(ctx, wide, contiguous(ctx, source).as_reals(), target.as_reals());
  }
  move_parts(source, target,
             [&](const Array& from, const Array& to) { collect(ctx, *map, from, to); });
}

Array new_values(const Context& ctx, const char* label, const Operand& like, Offset count) {
  return scratch_array(ctx, label, like.values.type, 1, count, like.values.members);
}

Array as_complex(const Context& ctx, const Array& reals) {
  Array result = scratch_array(ctx, "spadix::convert::complex", complex_type(reals.type),
                               reals.rows, reals.cols, reals.members);
  copy(ctx, reals, result);
  return result;
}

}  // namespace

Operand without_conjugation(const Context& ctx, const Operand& source) {
  if (!source.conjugated) return source;
  const Array& from = source.values;
  const Array to = scratch_array(ctx, "spadix::convert::conjugates", from.type, from.rows,
                                 from.cols, from.members);
  copy(ctx, from.part(0), to.part(0));
  axpby(ctx, -1, from.part(1), 0, to.part(1));
  return {source.support, to, source.rank};
}

Operand without_repeats(const Context& ctx, const Operand& source) {
  if (source.conjugated) return without_repeats(ctx, without_conjugation(ctx, source));
  const Mapped canonical = coalesced(ctx, source.support.structure);
  if (!canonical.map) return source;
  const Array values =
      new_values(ctx, "spadix::coalesce::values", source, canonical.structure->nnz);
  apply(ctx, canonical.map, source.values, values);
  return {{canonical.structure, source.support.transposed}, values, source.rank};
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
  if (source.conjugated) {
    convert_values(ctx, without_conjugation(ctx, source), target);
  } else if (!source.support && !target.support) {
    copy(ctx, source.values, target.values);
  } else if (is_complex(target.values.type) && !is_complex(source.values.type)) {
    convert_values(ctx, {source.support, as_complex(ctx, source.values), source.rank}, target);
  } else if (!source.support) {
    move_parts(source.values, target.values,
               [&](const Array& from, const Array& to) { sample(ctx, target.support, from, to); });
  } else if (!target.support) {
    const Operand entries = without_repeats(ctx, source);
    move_parts(entries.values, target.values, [&](const Array& from, const Array& to) {
      densify(ctx, entries.support, from, to);
    });
  } else if (target.support.is_whole_rows() &&
             (!source.support.is_whole_rows() || source.support.transposed)) {
    const Operand entries = without_repeats(ctx, source);
    const EntryMapPtr map = lookup(ctx, target.support, entries.support);
    move_parts(entries.values, target.values,
               [&](const Array& from, const Array& to) { distribute(ctx, *map, from, to); });
  } else {
    apply(ctx, stored_form(ctx, source.support).map, source.values, target.values);
  }
}

Operand in_row_order(const Context& ctx, const Operand& source) {
  const Support support{converted_structure(ctx, source, Format::csr)};
  if (support == source.support)
    return {support, contiguous(ctx, without_conjugation(ctx, source).values)};
  Operand result{support, new_values(ctx, "spadix::convert::values", source, support.nnz())};
  convert_values(ctx, source, result);
  return result;
}

Array elements_of(const Context& ctx, const Operand& source) {
  if (!source.support) return without_conjugation(ctx, source).values;
  Array dense = scratch_array(ctx, "spadix::densify::elements", source.values.type, source.rows(),
                              source.cols(), source.values.members);
  convert_values(ctx, source, {{}, dense});
  return dense;
}

}  // namespace spadix::detail
