// Every op that builds an expression, with operands, axes and indices that are wrong.
#include <spadix/spadix.hpp>

#include "grad/table/ops.hpp"
#include "support/containers.hpp"

namespace test {
namespace {

using testing::ContainsRegex;
using testing::ThrowsMessage;

using BadOperands = testing::TestWithParam<std::size_t>;

TEST_P(BadOperands, AreRefusedAndTheOthersStayUsable) {
  const TableOp& op = table_ops()[GetParam()];
  SCOPED_TRACE(op.name);
  const auto arrays = std::count_if(op.roles.begin(), op.roles.end(),
                                    [](Role role) { return role != Role::scalar; });
  const std::string name = op.name;
  const bool sizes_its_indices =
      name.rfind("scatter_add", 0) == 0 || name.rfind("embedding", 0) == 0;
  Generator random(1);
  for (const Form form : table_forms) {
    const std::vector<Sample> samples = table_inputs(op, form).front();
    Exprs good;
    for (const Sample& sample : samples) good.push_back(expr_of(sample));
    const std::vector<double> expected = evaluated(op.function.on_exprs(good));
    for (std::size_t k = 0; k < good.size(); ++k) {
      Exprs x = good;
      const auto run = [&] { evaluated(op.function.on_exprs(x)); };
      x[k] = Expr();
      EXPECT_ERROR(run(), "default-constructed");
      if (arrays == 1 || name == "block_diagonal" || (k == 0 && sizes_its_indices))
        continue;  // any shape will do
      x[k] = expr_of(random.sample(samples[k].form, is_matrix(op.roles[k]) ? 2 : 1, 2));
      const bool doubles_it = name == "lstsq, tall" || name == "lstsq, wide";
      EXPECT_THAT(run, ThrowsMessage<spadix::Error>(ContainsRegex(
                           doubles_it ? "^spadix::lstsq: A is . x . and b is"
                                      : "^spadix::[a-z_:]+: .*(2 x [12]|vector of 2|has 2 rows)")));
    }
    EXPECT_EQ(evaluated(op.function.on_exprs(good)), expected);
  }
}

INSTANTIATE_TEST_SUITE_P(Table, BadOperands, testing::Range<std::size_t>(0, table_ops().size()));

TEST(BadAxes, AreNamedByEveryOpThatTakesOne) {
  namespace stored = spadix::stored;
  const Expr A = make<Csr<double>>(Mat{{1, 0, 2}, {0, 3, 0}});
  using AlongAxis = Expr (*)(const Expr&, int);
  const std::vector<AlongAxis> ops{
      spadix::sum, spadix::mean, spadix::norm, spadix::softmax, spadix::log_softmax,
      stored::max, stored::min,  stored::mean, stored::softmax, stored::log_softmax};
  const Dense<int> indices("indices", 1, 1);
  for (const int axis : {2, -3, std::numeric_limits<int>::min()}) {
    const std::string cause = "is 2 x 3 and has no axis " + std::to_string(axis);
    for (const AlongAxis op : ops) EXPECT_ERROR(op(A, axis), cause);
    EXPECT_ERROR(gather(A, axis, indices), cause);
    EXPECT_ERROR(scatter_add(A, axis, indices, 1), cause);
    EXPECT_ERROR(A.extent(axis), cause);
  }
}

TEST(BadRanks, AreNamed) {
  const Expr v = view_of<double>({1, 2});
  const Expr A = make<Csr<double>>(Mat{{1, 0, 2}, {0, 3, 0}});
  const Dense<int> grid("grid", 1, 1);
  const auto list = view_of<int>({0, 1});
  EXPECT_ERROR(diagonal(v), "diagonal: the operand is a vector of 2 but must be a matrix");
  EXPECT_ERROR(as_column(A), "as_column: the operand is 2 x 3 but must be a vector");
  EXPECT_ERROR(matmul(A, 1), "matmul: the operands are 2 x 3 and a scalar");
  EXPECT_ERROR(cross_entropy(v, list), "cross_entropy: the logits are a vector of 2");
  EXPECT_ERROR(cross_entropy(A, grid), "the labels must be a vector of 2, not 1 x 1");
  EXPECT_ERROR(gather(A, 0, list), "gather: the operand is 2 x 3 and the indices are a vector");
  EXPECT_ERROR(scatter_add(A, 0, grid, v), "scatter_add: the source is a vector of 2");
  EXPECT_ERROR(embedding_bag(A, grid, grid),
               "embedding_bag: the indices are 1 x 1 but must be a vector");
  EXPECT_ERROR(embedding_bag(A, list, grid), "embedding_bag: the offsets are 1 x 1");
  EXPECT_ERROR(embedding_bag(A, list, Vector<int>()), "embedding_bag: there are no offsets");
  EXPECT_ERROR(slice_columns(A, 2, 4), "is 2 x 3 and has no columns [2, 4)");
  EXPECT_ERROR(with_values(A, v),
               "the values are a vector of 2 but the pattern needs a vector of 3");
  EXPECT_ERROR(assemble(A, v), "the contributions are a vector of 2 but the pattern has 3");
  EXPECT_ERROR(spadix::concat_columns({}), "concat_columns: there are no parts");
  EXPECT_ERROR(spadix::stored::map(A, nullptr), "stored::map: the function is empty");
}

TEST(BadIndices, AreNamedAndLeaveTheFunctionObjectUsable) {
  Vector<std::int64_t> list = view_of<std::int64_t>({0, 2, 1});
  const auto column = [&] { return Dense<std::int64_t>(list.data(), 3, 1); };
  const auto bags = view_of<int>({0, 1, 3});
  const std::vector<std::function<Expr(const Expr&)>> ops{
      [&](const Expr& a) { return gather(a, 0, column()); },
      [&](const Expr& a) { return gather(a, 1, column()); },
      [&](const Expr& a) { return scatter_add(a, 1, column(), 2); },
      [&](const Expr& a) { return take_rows(a, list); },
      [&](const Expr& a) { return embedding_bag(a, list, bags, spadix::Reduce::max); },
      [&](const Expr& a) { return cross_entropy(a, list); }};
  const auto A = make<Csr<double>>(Mat{{1, 0, 2}, {0, 3, 0}, {4, 5, 0}});
  for (const auto& op : ops) {
    const auto f = spadix::grad(exec(), [&](const Expr& a) { return sum(square(op(a))); });
    const auto gradient = [&] { return values_of(std::get<0>(f(A))); };
    const std::vector<double> expected = gradient();
    // The last is 2 once it is cut to 32 bits.
    for (const std::int64_t bad :
         {std::int64_t{3}, std::int64_t{-1}, (std::int64_t{1} << 32) + 2}) {
      set_values(list, {0, static_cast<double>(bad), 1});
      EXPECT_ERROR(gradient(), "is " + std::to_string(bad) + ", but the matrix has 3");
    }
    set_values(list, {0, 2, 1});
    const auto kept =
        std::exchange(list, Vector<std::int64_t>(static_cast<std::int64_t*>(nullptr), 3));
    EXPECT_ERROR(gradient(), "indices is a null view");
    list = kept;
    EXPECT_EQ(gradient(), expected);
  }
}

}  // namespace
}  // namespace test
