// The patterns of the ops that take complex operands, by their real and imaginary parts.
#include <spadix/grad/transforms.hpp>

#include "dependence_check.hpp"

namespace test {
namespace {

TEST(DependenceTable, HasTheNonzerosOfComplexParts) {
  Generator random(11 + testing::GTEST_FLAG(random_seed));
  int served = 0;
  for (const TableOp& op : table_ops()) {
    SCOPED_TRACE(op.name);
    const Variables variables =
        some_variables(op, table_forms[random.below(4)], Variables::Kind::complex, true, random);
    const Mode mode = random.below(2) == 0 ? Mode::value : Mode::reverse;
    PatternCheck total;
    try {
      check_pattern(op.function.on_exprs, variables, mode, random, total);
      ++served;
    } catch (const spadix::Error& refusal) {
      EXPECT_THAT(refusal.what(), testing::ContainsRegex("complex|not Hermitian"));
    }
  }
  EXPECT_GT(served, 80);
}

}  // namespace
}  // namespace test
