// The op that docs/architecture.md adds, with each piece in the namespace of the file that it is
// for.
#include <spadix/grad/eager.hpp>  // first, or -Wshadow objects to its local names
#include <spadix/grad/rules/arithmetic.hpp>
#include <spadix/grad/rules/pointwise.hpp>
#include <spadix/ops/pointwise/definition.hpp>

#include "grad/table/ops.hpp"

namespace spadix {
namespace detail::pointwise {
#include "manual/architecture/the-kernel.inc"
}

namespace detail::term {
#include "manual/architecture/the-rule.inc"
}

namespace {
using detail::pointwise_expr;
namespace term = detail::term;
#include "manual/architecture/the-rule-2.inc"
}  // namespace
}  // namespace spadix

namespace test {
namespace {

using spadix::cube;
#include "manual/architecture/the-test.inc"

TEST(ManualOp, MatchesTheOracleInEveryFormatAndMode) {
  const std::vector<Role> one{Role::m_by_n};
  const std::vector<TableOp> rows{
#include "manual/architecture/the-test-2.inc"
  };
  for (const Form form : table_forms) {
    for (const auto& arguments : table_inputs(rows[0], form)) check(rows[0].function, arguments);
  }
}

}  // namespace
}  // namespace test
