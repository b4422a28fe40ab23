// Which items of one set are tied to which of another. A relation is a compressed, canonical
// structure with a row for each item of the first. Unlike the results of algebra.hpp these are
// kept nowhere, since they are the steps of a longer calculation. Each function fences.
#pragma once

#include <functional>
#include <spadix/formats/structure/entries.hpp>

namespace spadix::detail {

using Relation = StructurePtr;
/// Is told of the entries of a result before they are allocated, and may throw.
using EntryCheck = std::function<void(Offset)>;

/// Numbers (i, j) as first + i row_stride + j col_stride, among `count` items.
struct Numbering {
  Offset count;
  Offset first;
  Offset row_stride;
  Offset col_stride;
};

/// From the elements of a matrix, by rows, to their numbers.
Relation numbered_elements(const Context& ctx, Offset rows, Offset cols, const Numbering& numbers);
/// From the stored entries of a support to the numbers of their positions.
Relation numbered_entries(const Context& ctx, const Support& support, const Numbering& numbers);
/// From the rows of any support to its columns.
Relation relation_of(const Context& ctx, const Support& support);
/// From the targets of a map to their sources, as if its width were 1.
Relation relation_of(const Context& ctx, const EntryMap& map);
/// From each entry (s, p) of `from` to the entries (s, q) of `to` for which `via` has (p, q). If
/// `to` is null it is dense, and has these numbers. The supports are canonical.
Relation product_partners(const Context& ctx, const Support& from, const Support& via,
                          const Support& to, const Numbering& numbers, const EntryCheck& check);

/// `a` once for each member, with each of its items standing for `width` consecutive ones.
Relation tiled(const Context& ctx, const Relation& a, Offset members, Offset width,
               const EntryCheck& check);
/// `a` and then `b`.
Relation composed(const Context& ctx, const Relation& a, const Relation& b,
                  const EntryCheck& check);
/// The pairs in either. One may have fewer columns.
Relation either_of(const Context& ctx, const Relation& a, const Relation& b,
                   const EntryCheck& check);

/// A relation as the composition of two.
struct Abridged {
  /// Its k-th long row has become the one column `first_new + k`.
  Relation shortened;
  Relation long_rows;
};
/// Empty if no row has more than `limit` entries.
Abridged abridged(const Context& ctx, const Relation& a, Offset limit, Offset first_new);
/// Undoes that: `a`, with row k of `long_rows` in place of each column `first_new + k`.
Relation expanded(const Context& ctx, const Relation& a, Offset first_new,
                  const Relation& long_rows, const EntryCheck& check);

bool are_same_relation(const Context& ctx, const Structure& a, const Structure& b);

}  // namespace spadix::detail
