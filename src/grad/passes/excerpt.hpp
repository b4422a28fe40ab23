#pragma once

#include <map>
#include <spadix/grad/ir/node.hpp>

namespace spadix::detail {

/// The part of a graph that depends on a variable, with holes for that and for what else it reads.
/// Passes may then work on it while the rest is still being lowered: they cannot copy what came
/// before, nor drop the marks of derivatives that have yet to be asked for.
class Excerpt {
 public:
  /// `x` is a leaf or a mark.
  Excerpt(const Term& y, const Term& x);

  const Term& result() const { return result_; }
  const Term& variable() const { return variable_; }

  /// A term that was made from those two, with the holes filled again.
  Term restored(const Term& made) const;

 private:
  Term result_;
  Term variable_;
  std::map<Term, Term> originals_;  // by their holes
};

}  // namespace spadix::detail
