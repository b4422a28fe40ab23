// The pattern of every op's Jacobian, and of its derivatives'. --gtest_random_seed chooses other
// cases.
#include <spadix/grad/transforms.hpp>

#include "batch_ops.hpp"
#include "dependence_check.hpp"
#include "support/containers.hpp"

namespace test {
namespace {

Generator dependence_generator() { return Generator(7 + testing::GTEST_FLAG(random_seed)); }

/// Whether a row's pattern may have entries that are zero at a random point.
bool may_have_spare_entries(const std::string& name, Mode mode) {
  const std::vector<std::string> always{
      // The values decide which operand counts.
      "clamp", "relu", "maximum", "minimum", "where", "dropout", "stored::max", "stored::min",
      "stored::matmul(a, b, m", "stored::matmul(a, v, max", "embedding_bag, m", "dirichlet",
      // Absent entries enter as zeros.
      "pow(a, b)", "c * matmul", "R A P", "det", "inv", "make_complex(a, b): angle",
      "embedding_bag, weights", "values(a, like)",
      // They are dense.
      "solve", "CustomOp", "logdet", "lstsq", "eigsh", "generalized_eigsh", "find_root",
      // A seed is a constant like any other, although most of it is zero.
      "jacobian", "hessian"};
  const std::vector<std::string> in_derivatives{"a / ",          "xlogy",       "elu",
                                                "cross_entropy", "with_values", "assemble"};
  const auto starts = [&](const std::string& start) { return name.rfind(start, 0) == 0; };
  return std::any_of(always.begin(), always.end(), starts) ||
         (mode != Mode::value && std::any_of(in_derivatives.begin(), in_derivatives.end(), starts));
}

/// Returns the entries that it met.
std::size_t check_row(const TableOp& op, const std::function<Expr(const Exprs&)>& f,
                      Variables::Kind kind, Mode mode, Generator& random) {
  SCOPED_TRACE(op.name + (" in mode " + std::to_string(static_cast<int>(mode))));
  const auto check = [&](Form form, bool has_entries, PatternCheck& total) {
    check_pattern(f, some_variables(op, form, kind, has_entries, random), mode, random, total);
  };
  PatternCheck full;
  PatternCheck empty;
  check(table_forms[random.below(4)], false, empty);
  check(sparse_forms[random.below(3)], true, full);
  if (kind == Variables::Kind::plain && mode != Mode::forward) check(Form::right, true, full);
  EXPECT_TRUE(full.spare == 0 || may_have_spare_entries(op.name, mode)) << full.spare;
  return full.entries;
}

TEST(DependenceTable, HasTheNonzerosOfEachOpAndOfItsDerivatives) {
  Generator random = dependence_generator();
  std::size_t entries = 0;
  for (const TableOp& op : table_ops()) {
    for (const Mode mode : {Mode::value, Mode::reverse, Mode::forward})
      entries += check_row(op, op.function.on_exprs, Variables::Kind::plain, mode, random);
  }
  EXPECT_GT(entries, 20'000U);
}

TEST(DependenceTable, HasThoseOfABatch) {
  Generator random = dependence_generator();
  std::size_t entries = 0;
  for (const BatchOp& op : batch_ops()) {
    const Mode mode = random.below(2) == 0 ? Mode::value : Mode::reverse;
    entries += check_row(*op.row, op.function, Variables::Kind::batch, mode, random);
  }
  EXPECT_GT(entries, 5'000U);
}

TEST(DependenceTable, IsExactForTheKernelsOfLargerOrStoredOperands) {
  Generator random = dependence_generator();
  const auto sparse = [&](int rows, int cols, double density) {
    return random.sample(Form::csr, rows, cols, density, Tidiness::clean);
  };
  const Expr mask = expr_of(sparse(40, 12, 0.06));
  const Vector<int> indices = view_of<int>({7, 2, 2, 9, 5, 7});
  const Vector<int> offsets = view_of<int>({0, 2, 2, 6});
  PatternCheck total;
  const auto check = [&](const std::function<Expr(const Exprs&)>& f, std::vector<Sample> samples) {
    // Of what is cut from one vector, only a batch counts as a stored table.
    const Variables variables{std::move(samples), Variables::Kind::batch};
    for (const Mode mode : {Mode::value, Mode::reverse, Mode::forward})
      check_pattern(f, variables, mode, random, total);
    EXPECT_EQ(total.spare, 0U);
  };
  check([&](const Exprs& x) { return values(matmul(x[0], x[1]), mask); },
        {sparse(40, 5, 0.2), random.sample(Form::right, 5, 12)});
  check(
      [&](const Exprs& x) {
        return embedding_bag(x[0], indices, offsets, spadix::Reduce::sum, x[1]);
      },
      {random.sample(Form::right, 10, 2), random.sample(Form::vector, 1, 6)});
  check(
      [&](const Exprs& x) {
        return take_rows(x[0], indices) + take_rows(x[0], view_of<int>({1, 1, 7, 0, 2, 9}));
      },
      {random.sample(Form::right, 10, 2)});
  check([](const Exprs& x) { return matmul(x[0], transpose(x[1])); },
        {sparse(6, 7, 0.4), sparse(5, 7, 0.4)});
  EXPECT_THAT(total.ops, testing::IsSupersetOf({"masked_spmm", "masked_adj", "take+spmm", "take",
                                                "collect", "spgemm", "spgemm_adjoint"}));
}

}  // namespace
}  // namespace test
