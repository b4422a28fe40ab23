// The ops between dense matrices, the values of a support, and the values of another.
#pragma once

#include <spadix/formats/structure/entries.hpp>
#include <spadix/grad/ir/formula.hpp>

namespace spadix::detail::term {

/// The elements of `x` at a canonical support, as 1 x nnz. `simplify` pushes it into `x`.
Term restrict_to(const Term& x, const Support& support);
/// Its adjoint: the matrix that has `values` at the support and zeros elsewhere.
Term densify(const Support& support, const Term& values);
/// Null unless `x` is a `densify`, whose one input is then the values.
Support densified_support(const Term& x);

/// The values of one canonical support at another, with 0 where the first has no entry.
Term moved(const Support& from, const Term& values, const Support& to);

/// As the kernels of these names, which are each other's adjoints. A null map changes nothing.
Term collect(const EntryMapPtr& map, const Term& sources);
Term distribute(const EntryMapPtr& map, const Term& targets);
/// The map of a `collect` or, if not `collecting`, of a `distribute`. Null for any other term.
EntryMapPtr map_of(const Term& x, bool collecting);

}  // namespace spadix::detail::term

namespace spadix::detail {

/// All the elements of `x`. For a sparse one they may never be made. Its pattern is not deferred.
Term dense_term(const Value& x);

/// The values of `x`, broadcast to the support's shape, at the support.
Term values_at(const Value& x, const Support& support);

/// `x`, which has the shape of `like`, as a term with the same meaning as that of `like`.
Term on_support_of(const Value& like, const Value& x);

/// The elements of `x` at positions that may be unsorted and repeat, as 1 x nnz.
Term gathered(const Context& ctx, const Value& x, const Support& positions);
/// Its adjoint: the sparse matrix in which the values at each position add up.
Value scattered(const Context& ctx, const Term& values, const Support& positions);

/// The sum of two sparse values of one shape, on the union of their supports.
Value sparse_sum(const Context& ctx, const Value& a, const Value& b);

/// The positions in any of the canonical supports, of which there is at least one.
Support union_of(const Context& ctx, const Support* supports, std::size_t count);

/// `x` if it is sparse, or else a sparse matrix that stores all its elements.
Value all_stored(const Setting& setting, const char* op, const Value& x);

/// `x` broadcast to a shape. If it is sparse, so is the result.
Value stretched(const Setting& setting, const char* op, const Value& x, Offset rows, Offset cols);

}  // namespace spadix::detail
