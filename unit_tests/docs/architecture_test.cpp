// The op that docs/architecture.md adds, with each piece in the namespace of the file that it is
// for.
#include <spadix/grad/eager.hpp>  // first, or -Wshadow objects to its local names
#include <spadix/grad/rules/arithmetic.hpp>
#include <spadix/grad/rules/pointwise.hpp>

#include "grad/table/ops.hpp"

namespace spadix {
namespace {
// A test cannot add an opcode, so the line is compared with the library's function of that name.
#define SPADIX_POINTWISE(name, formula)                                     \
  const detail::pointwise::Kernel& listed_kernel = detail::pointwise::name; \
  double listed_formula(double a) { return formula; }
#include "manual/architecture/the-kernel.inc"
#undef SPADIX_POINTWISE
}  // namespace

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

using spadix::squared;
#include "manual/architecture/the-test.inc"

TEST(ManualOp, MatchesTheOracleInEveryFormatAndMode) {
  EXPECT_EQ(spadix::listed_formula(-3), spadix::listed_kernel.on_host(-3, 0));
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
