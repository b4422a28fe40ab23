// The part of a sparse factorization that follows from the pattern alone, and is kept with it.
#pragma once

#include <mutex>
#include <spadix/formats/structure/entries.hpp>
#include <spadix/formats/structure/operand.hpp>
#include <spadix/ops/solvers/mumps.hpp>

namespace spadix::detail {

/// What one pass over the values says of the pivots.
struct ValueSurvey {
  bool is_finite = true;
  bool may_be_definite = false;
  /// Of the rows, those whose diagonal entry is too small to be a pivot.
  double weak_share = 0;
};

class DirectPlan {
 public:
  static std::shared_ptr<const DirectPlan> of(const Context& ctx, const Operand& a,
                                              bool is_symmetric);
  DirectPlan(const Context& ctx, const Support& support, bool is_symmetric, bool is_complex);

  /// The values that go with `pattern`. Fences.
  std::vector<double> values_of(const Context& ctx, const Operand& a) const;
  /// The same from real values in host memory, if the pattern is symmetric.
  std::vector<double> triangle_of(const Context& ctx, const std::vector<double>& values) const;

  ValueSurvey survey(const std::vector<double>& values) const;

  /// An instance that has this plan and is the caller's alone, or null and MUMPS' code. From then
  /// on, as many instances as the caller has `peers` are kept for later.
  std::pair<std::unique_ptr<Mumps>, int> borrow(Offset peers = 1) const;
  /// Spares a later `borrow` the planning.
  void give_back(std::unique_ptr<Mumps> mumps) const noexcept;

  MumpsPattern pattern;
  MumpsRecipe quick_recipe;
  /// Whether the pattern is far from symmetric.
  bool is_lopsided = false;
  /// Of the quick recipe: MUMPS' code, and if that is 0 the costs.
  int code = 0;
  double flops = 0;
  double bytes = 0;

 private:
  void choose_recipe() const;

  EntryMap triangle_;  // if symmetric

  mutable std::mutex mutex_;
  mutable bool has_chosen_ = false;
  mutable MumpsRecipe recipe_;
  /// A plan lives in an instance and cannot be copied, so each live factorization needs its own.
  mutable std::vector<std::unique_ptr<Mumps>> idle_ = std::vector<std::unique_ptr<Mumps>>(4);
};

}  // namespace spadix::detail
