// Compares the pattern that `dependence_of` finds with the Jacobian that the adjoints give.
#pragma once

#include <set>
#include <spadix/grad/passes/dependence.hpp>

#include "ops.hpp"

namespace test {

using EntrySet = std::set<std::pair<int, int>>;
using VectorFunction = std::function<Expr(const Expr&)>;

/// With a memo of its own.
spadix::detail::Setting pattern_setting(const spadix::Options& options = {});
/// That of f at a vector, which must be a leaf.
spadix::detail::Support jacobian_pattern(spadix::detail::Setting setting, const VectorFunction& f,
                                         const Expr& x);
/// Checks that it is compressed and canonical.
EntrySet listed_entries(const spadix::detail::Support& pattern);

/// The arguments of a function, each over its own stretch of one vector.
struct Variables {
  /// Two members, or two parts, have different values.
  enum class Kind { plain, batch, complex };

  std::vector<Sample> samples;
  Kind kind = Kind::plain;
  bool has_fixed_signs = false;
};

/// One of the table's inputs for an op.
Variables some_variables(const TableOp& op, Form form, Variables::Kind kind, bool has_entries,
                         Generator& random);

struct PatternCheck {
  std::size_t entries = 0;
  /// Those that were zero at the point.
  std::size_t spare = 0;
  /// The classes of op that were met, by their kernels' names.
  std::set<std::string> ops = {};
};

/// Fails unless the pattern of f, or of its derivative in that mode as a function of the arguments
/// and the seed, has every nonzero at a random point. Adds to `total`.
void check_pattern(const std::function<Expr(const Exprs&)>& f, const Variables& variables,
                   Mode mode, Generator& random, PatternCheck& total);

}  // namespace test
