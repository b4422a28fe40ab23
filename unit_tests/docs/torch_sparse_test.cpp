// docs/torch-sparse.md, against the numbers that torch_sparse.py gets from PyTorch.
#include <fstream>

#include "scene.hpp"
#include "support/tools.hpp"

namespace manual {
namespace {

Mat recorded(const std::string& name) {
  std::ifstream file(test::source_path("unit_tests/docs/torch_sparse.txt"));
  for (std::string line; std::getline(file, line);) {
    std::istringstream fields(line);
    std::string first;
    int rows = 0;
    int cols = 0;
    if (!(fields >> first >> rows >> cols) || first != name) continue;
    Mat matrix(rows, cols);
    for (double& element : matrix.elements) fields >> element;
    return matrix;
  }
  throw std::runtime_error("torch_sparse.txt has no " + name);
}

testing::AssertionResult as_in_pytorch(double x, const std::string& name) {
  return holds(x, recorded(name).elements, 1e-10);
}

template <class T>
testing::AssertionResult as_in_pytorch(const T& x, const std::string& name) {
  return test::same(test::elements_of(x), recorded(name), 1e-10);
}

/// The last column of the page's table of ops, without the remarks.
std::vector<std::string> tabulated_ops() {
  const std::string page = test::read_bytes(test::source_path("docs/torch-sparse.md"));
  std::istringstream table(page.substr(page.find("| PyTorch | COO | CSR | spadix |")));
  std::vector<std::string> cells;
  for (std::string line; std::getline(table, line) && !line.empty();) {
    const std::size_t start = line.rfind("| `");
    if (start == std::string::npos) continue;
    cells.push_back(line.substr(start + 3, line.rfind('`') - start - 3));
  }
  return cells;
}

TEST_F(Manual, TabulatesOpsThatStaySparse) {
  namespace stored = spadix::stored;
  using spadix::Reduce;
  const int n = 500;
  Mat identity(n, n);
  for (int i = 0; i < n; ++i) identity(i, i) = 1;
  const auto D = spadix::evaluate<Matrix>(exec, Expr(Matrix("D", n, n)) + 2);
  const auto thin = spadix::evaluate<Matrix>(exec, slice_columns(Expr(D), 0, 2));
  const auto ones = view_of<double>(std::vector<double>(n, 1));
  const auto ids = view_of<int>({1, 0});
  const Kokkos::View<int**> idx("idx", 2, 1);
  const int seed = 1;

  std::vector<std::string> texts;
  const auto f = [&](const Expr& A, const Expr& B, const Expr& X, const Expr& v) {
    Expr total = 0;
    texts.clear();
#define MANUAL_CELL(...) (texts.emplace_back(#__VA_ARGS__), total += sum(square(__VA_ARGS__)))
    MANUAL_CELL(matmul(A, X));
    MANUAL_CELL(matmul(A, v));
    MANUAL_CELL(matmul(transpose(X), A));
    MANUAL_CELL(matmul(A, B));
    MANUAL_CELL(addmm(X, A, X));
    MANUAL_CELL(stored::matmul(A, X, Reduce::max));
    MANUAL_CELL(to_hybrid(matmul(A, X)));
    MANUAL_CELL(with_values(A, values(matmul(X, transpose(X)), A)));
    MANUAL_CELL(A + B);
    MANUAL_CELL(A - B);
    MANUAL_CELL(A * B);
    MANUAL_CELL(A * v);
    MANUAL_CELL(A / D);
    MANUAL_CELL(sqrt(A));
    MANUAL_CELL(tanh(A));
    MANUAL_CELL(dropout(A, 0.5, seed));
    MANUAL_CELL(sum(A));
    MANUAL_CELL(sum(A, 1));
    MANUAL_CELL(stored::softmax(A, 1));
    MANUAL_CELL(gather(A, 1, idx));
    MANUAL_CELL(take_rows(A, ids));
    MANUAL_CELL(concat_columns(A, B));
#undef MANUAL_CELL
    return total;
  };
  const auto A = make<Sparse>(identity);
  const auto B = make<test::Coo<double>>(identity);
  const test::Recorder recorder;
  spadix::value_and_grad(exec, f)(A, B, thin, ones);
  EXPECT_LT(recorder.peak_bytes, std::int64_t{n} * n * 8);

  const std::vector<std::string> cells = tabulated_ops();
  EXPECT_GE(cells.size(), texts.size());
  EXPECT_THAT(cells, testing::Each(testing::AnyOfArray(texts)));
}

TEST_F(Manual, GoesBackThroughSparseTimesDense) {
  const auto A = make<Sparse>(recorded("A"));
  const auto X = make<Matrix>(recorded("X"));
  const auto table = make<Matrix>(recorded("table"));
  const auto ids = view_of<int>(recorded("ids").elements);
#include "manual/torch-sparse/backward-through-sparse-times-dense.inc"
  EXPECT_TRUE(as_in_pytorch(loss, "a.loss"));
  EXPECT_TRUE(as_in_pytorch(dA, "a.dA"));
  EXPECT_TRUE(as_in_pytorch(dX, "a.dX"));
  EXPECT_TRUE(as_in_pytorch(dtable, "a.dtable"));
}

TEST_F(Manual, TrainsOnSparseGradients) {
  const auto G = make<Sparse>(recorded("G"));
  const auto table = make<Matrix>(recorded("table"));
  const auto W = make<Matrix>(recorded("W"));
  const auto ids = view_of<int>(recorded("ids").elements);
  const auto labels = view_of<int>(recorded("labels").elements);
#include "manual/torch-sparse/train-on-sparse-gradients.inc"
  EXPECT_TRUE(as_in_pytorch(table, "b.table"));
  EXPECT_TRUE(as_in_pytorch(W, "b.W"));
}

TEST_F(Manual, GathersAfterAProduct) {
  const auto x = make<Matrix>(recorded("x"));
  const Mat positions = recorded("idx");
  const Kokkos::View<int**> idx("idx", positions.rows, positions.cols);
  test::set_values(idx, positions.elements);
#include "manual/torch-sparse/gather-after-a-product.inc"
  EXPECT_TRUE(as_in_pytorch(loss, "c.loss"));
  EXPECT_TRUE(as_in_pytorch(dx, "c.dx"));
}

TEST_F(Manual, KeepsALikelihoodSparse) {
  const auto T = make<Sparse>(recorded("T"));
  const auto phi = make<Matrix>(recorded("phi"));
  const auto theta = make<Matrix>(recorded("theta"));
#include "manual/torch-sparse/a-sparse-likelihood.inc"
  EXPECT_TRUE(as_in_pytorch(loss, "d.loss"));
  EXPECT_TRUE(as_in_pytorch(dphi, "d.dphi"));
  EXPECT_TRUE(as_in_pytorch(dtheta, "d.dtheta"));
}

TEST_F(Manual, GoesBackThroughDenseTimesSparse) {
  const auto U = make<Matrix>(recorded("U"));
  const auto A = make<Sparse>(recorded("A"));
#include "manual/torch-sparse/dense-times-sparse.inc"
  EXPECT_TRUE(as_in_pytorch(loss, "e.loss"));
  EXPECT_TRUE(as_in_pytorch(dU, "e.dU"));
  EXPECT_TRUE(as_in_pytorch(dA, "e.dA"));
}

}  // namespace
}  // namespace manual
