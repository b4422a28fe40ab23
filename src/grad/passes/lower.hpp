#pragma once

#include <map>
#include <spadix/grad/ir/formula.hpp>

namespace spadix::detail {

/// The pass from expressions to terms. It finds the support of each sparse value, and only asks for
/// derivatives. It runs no graph, so it stops where an op needs to know a dense value's pattern.
class Lowering {
 public:
  /// Adds the size of the leaves to the setting's input bytes. The setting must outlive it.
  Lowering(Setting& setting, const char* op, const Exprs& expressions);

  struct Question {
    Term x;  // for a complex value, one that is zero where that is
    Formula::Asks asks;
    const char* op;
  };

  /// Goes on to the next question, if there is one.
  std::optional<Question> advance();
  /// `x` stands for the term that was asked about, unless it is null. The support may be null for a
  /// bound.
  void answer(const Term& x, const Support& support);

  /// The terms so far that later ops, or the results, read.
  Terms still_needed() const;
  bool has_derivatives() const;
  /// One for each expression, once there is no question left.
  Values results();

 private:
  /// Of the k-th formula, with any deferred pattern found.
  Value ordinary(std::size_t k);

  const Setting& setting_;
  std::vector<std::shared_ptr<const Formula>> roots_;
  Ordered<Formula> graph_;
  Values values_;
  std::map<std::size_t, Value> found_;  // for deferred values, in their ordinary form
  Values inputs_;                       // of the next formula, if it has been asked about
};

}  // namespace spadix::detail
