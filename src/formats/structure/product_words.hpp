// The pattern of a sparse product on a CPU. A word is 64 neighbouring columns, a bit each. A row of
// the product is the union of the words of the rows that it meets, so only words need sorting. One
// pass counts the entries and a second lists them, so nothing is kept in between.
#pragma once

#include <spadix/formats/structure/entry_loops.hpp>

namespace spadix::detail {

class FewColumns;

class ProductWords {
 public:
  /// `starts` has the multiplications before each line of a, and must outlive this object.
  ProductWords(const Context& ctx, const Support& a, const Support& b, const Offset* starts);

  /// Sets lengths[i] for the lines [first, end).
  void count(Offset first, Offset end, Offset* lengths) const;
  /// Lists the ascending columns of every line.
  void list(const Offset* offsets, Index* columns) const;

 private:
  class Union;

  void mark_shifted_rows();
  /// 0 if the product's line is the one before, as for the unknowns of one node; 1 if it is that
  /// moved by a column, as in a stencil; and -1 if neither is known.
  int shift_of(Offset line) const;
  bool has_few_terms(Offset line) const;
  FewColumns few_terms(Offset line) const;
  void pack();
  void rank_words();
  template <class Body>
  void for_unions(const char* label, Offset first, Offset end, const Body& body) const;

  Context ctx_;
  RowEntries a_;
  RowEntries b_;  // once packed, it has words in place of columns
  RowEntries plain_b_;
  Offset b_entries_;
  Offset room_;  // about the entries of both factors, which the sets' memory follows
  const Offset* starts_;
  Offset words_;
  Buffer<char> is_shifted_;  // for each row of b, or null
  Buffer<Offset> offsets_;
  Buffer<Index> numbers_;
  Buffer<Offset> masks_;  // null unless packed
  /// If most words are empty, the others are numbered by their places in this list.
  Buffer<Index> used_;
};

}  // namespace spadix::detail
