// Every op, in every format and mode, against the oracle and its finite differences.
#include <fstream>
#include <set>
#include <spadix/ops/solvers/direct.hpp>

#include "ops.hpp"

namespace test {
namespace {

constexpr std::array mode_names{"value", "reverse", "forward", "second order"};
const std::map<Form, std::string> form_names{
    {Form::right, "Dense"}, {Form::csr, "Csr"}, {Form::coo, "Coo"}, {Form::hybrid, "Hybrid"}};

const auto every_op = testing::Range<std::size_t>(0, table_ops().size());

using Cell = std::tuple<std::size_t, Form, Mode>;
using OpTable = testing::TestWithParam<Cell>;

/// The cells that have run in this process, and agreed with the oracle on some numbers.
std::set<Cell> passed_cells;

TEST_P(OpTable, MatchesTheOracle) {
  const auto [index, form, mode] = GetParam();
  const TableOp& op = table_ops()[index];
  const auto inputs = table_inputs(op, form);
  ASSERT_GE(inputs.size(), 4U);
  std::size_t compared = 0;
  for (const std::vector<Sample>& arguments : inputs)
    compared += check(op.function, arguments, {mode});
  if (compared > 0 && !HasFailure()) passed_cells.insert(GetParam());
}

INSTANTIATE_TEST_SUITE_P(Table, OpTable,
                         testing::Combine(every_op, testing::ValuesIn(table_forms),
                                          testing::ValuesIn(all_modes)));

/// Job C: gather's sparse cotangent passes through each op.
template <class T>
T gathered_from(const T& y, int rank) {
  if (rank == 0) return y;
  if (rank == 1) return gather(y, 0, picks(3, y.extent(0)));
  return gather(y, 1, picks(y.extent(0), 3, 1, y.extent(1)));
}

using GatherAfter = testing::TestWithParam<std::size_t>;

TEST_P(GatherAfter, MatchesTheOracle) {
  const TableOp& op = table_ops()[GetParam()];
  Function composed = op.function;
  composed.on_exprs = [&](const Exprs& x) {
    const Expr y = op.function.on_exprs(x);
    return gathered_from(y, y.rank());
  };
  composed.on_oracle = [&](const std::vector<Mat>& x) {
    const Mat y = op.function.on_oracle(x);
    return gathered_from(y, y.rank);
  };
  for (const Form form : table_forms) {
    int count = 0;
    for (const std::vector<Sample>& arguments : table_inputs(op, form)) {
      if (count++ % ((op.traits & needs_columns) != 0 ? 4 : 6) == 0)
        check(composed, arguments);  // the messy one of each combination
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Table, GatherAfter, every_op);

TEST(TableInputs, HaveEveryAwkwardKind) {
  const TableOp& unary = table_ops()[4];
  std::set<Form> layouts;
  for (const auto& arguments : table_inputs(unary, Form::right)) {
    if (!arguments[0].values.empty()) layouts.insert(arguments[0].form);
  }
  EXPECT_EQ(layouts.size(), dense_forms.size());
  for (const Form form : sparse_forms) {
    const auto inputs = table_inputs(unary, form);
    const Sample& messy = inputs[0][0];
    std::vector<std::pair<int, int>> places;
    places.reserve(messy.values.size());
    for (std::size_t p = 0; p < messy.values.size(); ++p)
      places.emplace_back(messy.row_indices[p], messy.columns[p]);
    EXPECT_FALSE(std::is_sorted(places.begin(), places.end()));
    EXPECT_LT(std::set(places.begin(), places.end()).size(), places.size());
    EXPECT_THAT(messy.values, testing::Contains(0));
    EXPECT_THAT(messy.row_indices, testing::Not(testing::Contains(1)));
    EXPECT_TRUE(inputs[2][0].values.empty());
    EXPECT_EQ(inputs[3][0].rows + inputs[4][0].cols, 0);
  }
}

/// What the op gives for Csr operands.
std::string result_of(const TableOp& op) {
  const auto inputs = table_inputs(op, Form::csr);
  std::vector<Mat> matrices;
  for (const Sample& sample : inputs.at(inputs.size() - 1)) matrices.push_back(sample.dense());
  const Mat y = op.function.on_oracle(matrices);
  return y.rank == 0 ? "scalar" : y.rank == 1 ? "vector" : y.is_sparse ? "sparse" : "dense";
}

/// Whether a filter or sharding leaves out cells that are registered.
bool runs_in_part() {
  const testing::UnitTest& all = *testing::UnitTest::GetInstance();
  for (int k = 0; k < all.total_test_suite_count(); ++k) {
    const testing::TestSuite& suite = *all.GetTestSuite(k);
    if (std::string(suite.name()) == "Table/OpTable")
      return suite.test_to_run_count() < suite.total_test_count();
  }
  return false;
}

// It has a parameter only so that it runs after the cells, and under their filter.
using OpTablePage = testing::TestWithParam<int>;

TEST_P(OpTablePage, ListsTheCellsThatPassed) {
  if (runs_in_part()) GTEST_SKIP() << "the page needs every cell";
  if (!spadix::detail::has_complex) GTEST_SKIP() << "the page has rows for complex numbers";
  if (!spadix::detail::has_direct_solver()) GTEST_SKIP() << "the page has rows that need MUMPS";
  std::string text =
      "# The op table\n\n"
      "Each cell lists the modes that pass for an op whose first operand has that format:\n"
      "**v**alue, **r**everse, **f**orward and **s**econd order. A cell runs in `float` and "
      "`double`, with the\n"
      "rewrites on and off and the other operands in every format, against a dense oracle and "
      "finite\n"
      "differences. \"Result\" is for sparse operands. \"Sparse cost\" ops also run, with their "
      "first and\n"
      "second derivatives, at 1,000,000 x 1,000,000, or at 50,000 for the implicit functions but "
      "`jacobian`; the others are refused at that size.\n"
      "Samples of each row also run on [batches](batches.md) and on [complex "
      "numbers](complex.md).\n\n"
      "The tests generate this page: `SPADIX_UPDATE_DOCS=1 scripts/test -R '^Table$'`.\n\n"
      "| Op | Result | Sparse cost |";
  for (const Form form : table_forms) text += " " + form_names.at(form) + " |";
  text += "\n|---|---|---|---|---|---|---|\n";
  for (std::size_t index = 0; index < table_ops().size(); ++index) {
    const TableOp& op = table_ops()[index];
    text += "| `" + std::string(op.name) + "` | " + result_of(op) +
            ((op.traits & fills_in) != 0 ? " | no |" : " | yes |");
    for (const Form form : table_forms) {
      for (const Mode mode : all_modes) {
        if (passed_cells.count({index, form, mode}) > 0)
          text += {' ', mode_names.at(static_cast<std::size_t>(mode))[0]};
      }
      text += " |";
    }
    text += "\n";
  }
  const std::string path = source_path("docs/op-table.md");
  if (std::getenv("SPADIX_UPDATE_DOCS") != nullptr) std::ofstream(path) << text;
  EXPECT_EQ(read_bytes(path), text);
}

INSTANTIATE_TEST_SUITE_P(Table, OpTablePage, testing::Values(0));

}  // namespace
}  // namespace test
