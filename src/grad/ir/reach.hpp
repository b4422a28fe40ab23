// The words in which an op's `tell_reach` says which elements of an input each element of its
// result can depend on, whatever the values. Elements are numbered by rows. As with an adjoint, the
// rule is written for one member, unless the op is `across_members`.
#pragma once

#include <spadix/formats/structure/relations.hpp>
#include <spadix/grad/ir/node.hpp>

namespace spadix::detail {

/// Ties the items of one set to those of another. It is only a description, so a graph's links can
/// be compared with those of an earlier call before any kernel runs.
struct Link {
  /// From the elements of a matrix to their numbers.
  static Link strided(Offset rows, Offset cols, const Numbering& numbers);
  /// From those elements to the sums along the axes that they are in.
  static Link to_lines(Offset rows, Offset cols, Axes axes);
  /// The same for the entries of a support or, if that is null, for the elements of `dense`.
  static Link to_lines(const Support& support, const TensorType& dense, Axes axes);
  /// From the entries of a support to their rows, and to their elements of the dense matrix.
  static Link to_rows(const Support& support);
  static Link to_elements(const Support& support);
  /// From the rows of a support to the columns in which they have entries.
  static Link to_columns(const Support& support);
  /// From the targets of a map to their sources.
  static Link to_sources(const EntryMapPtr& map);
  /// From the entries of `from` to those of the canonical `to` at the same positions.
  static Link to_same_positions(const Support& from, const Support& to);
  /// See `product_partners`.
  static Link to_partners(const Support& from, const Support& via, const Support& to,
                          const Numbering& dense = {});

  Link inverse() const;
  /// With each item of both sets standing for this many consecutive ones.
  Link widened(Offset factor) const;

  /// The sizes of the two sets.
  Offset from() const { return members * width * (is_inverse ? numbers.count : rows * cols); }
  Offset to() const { return members * width * (is_inverse ? rows * cols : numbers.count); }
  bool is_identity() const;
  /// Appends all that the relation depends on, and the owners of what that names by address.
  void describe(std::vector<std::uint64_t>& words,
                std::vector<std::weak_ptr<const void>>& named) const;
  Relation relation(const Context& ctx, const EntryCheck& check) const;

  enum class Kind { elements, entries, matrix, map, lookup, partners };
  Kind kind;
  Offset rows;  // of the first set, before the link is inverted, widened and repeated
  Offset cols;
  Numbering numbers;  // of the second
  std::array<Support, 3> supports = {};
  EntryMapPtr map = nullptr;
  bool is_inverse = false;
  Offset width = 1;
  Offset members = 1;
};

/// One input's part of a rule, which calls at most one of the functions.
class Reach {
 public:
  Reach(const char* op, const TensorType& result, const TensorType& input, std::size_t which = 0)
      : name(op), output(which), result_(result), input_(input) {}

  /// Each element depends on the one with its number.
  void same() { via({}); }
  /// On those that differ from it only along the axes: a sum, a broadcast, or both in turn.
  void along(Axes axes);
  /// Element (i, j) of the result is number first + i row_stride + j col_stride of the input.
  void picked(Offset first, Offset row_stride, Offset col_stride = 1);
  /// Element (i, j) of the input goes to that number of the result.
  void placed(Offset first, Offset row_stride, Offset col_stride = 1);
  /// For the three roles of y = a x with a sparse a: 0 for its values, 1 for x and 2 for y.
  void product(const Support& a, std::size_t role_of_result, std::size_t role_of_input);
  /// Along these links in turn, from the result to the input.
  void via(std::vector<Link> links) { links_ = std::move(links); }

  /// What was said, or else `along` both axes. Throws unless the links fit together.
  std::vector<Link> links() const;

  /// For the guard's message: the op as the user knows it, and what to do if it fills a pattern.
  const char* name;
  const char* remedy = nullptr;
  /// The result of a TupleOp that is asked about.
  const std::size_t output;

 private:
  TensorType result_;
  TensorType input_;
  std::optional<std::vector<Link>> links_;
};

}  // namespace spadix::detail
