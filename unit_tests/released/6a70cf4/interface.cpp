// The containers, the transforms, the options and the optimizers.
#include <KokkosSparse_CrsMatrix.hpp>
#include <stdexcept>

#include "program.hpp"

// An application's own ops, under names that a later release may take. Their values are not those
// of the usual functions, so it shows which ones ran.
spadix::Expr gelu(const spadix::Expr& x) { return x + 100; }
spadix::Expr xlogy(const spadix::Expr& x, const spadix::Expr& y) { return x + y + 200; }

namespace released {
namespace {

using Space = Exec::memory_space;

void own_names() {
  const Expr x = vector_with({1, 4});
  const Csr A = upper_csr();
  EXPECT_NUMBERS((gelu(x), gelu(2 * x), gelu(A)), 101, 104, 102, 108, 101, 102, 100, 103);
  EXPECT_NUMBERS((xlogy(x, x), xlogy(x, 2.0), xlogy(A, x)), 202, 208, 203, 206, 202, 206, 201, 207);
}

void containers() {
  static_assert(std::is_same_v<spadix::Dense<float, Space>,
                               Kokkos::View<float**, Kokkos::LayoutRight, Space>>);
  static_assert(std::is_same_v<Csr, spadix::Csr<Csr::value_type, Csr::memory_space>>);
  static_assert(std::is_same_v<Coo, spadix::Coo<Coo::value_type, Coo::memory_space>>);
  static_assert(std::is_same_v<Hybrid, spadix::Hybrid<Hybrid::value_type, Hybrid::memory_space>>);
  static_assert(std::is_base_of_v<std::runtime_error, spadix::Error>);
  EXPECT(std::string(spadix::Error("text").what()) == "text");
  EXPECT_NUMBERS((Csr().nnz(), Coo().rows(), Hybrid().cols(), spadix::Pattern<>().nnz()), 0, 0, 0,
                 0);

  // Each is [0 0 0; 2 0 4], with a repeat.
  const Exec exec;
  const auto rows = vector_with<int>({1, 1, 1});
  const auto columns = vector_with<std::int64_t>({2, 0, 2});
  const Vector entries = vector_with({1, 2, 3});
  const Csr A(exec, 2, 3, vector_with<std::size_t>({0, 0, 3}), columns, entries);
  const Coo C(exec, 2, 3, rows, columns, entries);
  const Hybrid H(exec, 2, vector_with<int>({1, 1}), matrix_with(2, {2, 0, 1, 0, 0, 3}));
  EXPECT_NUMBERS((A.rows(), A.cols(), A.nnz(), C.rows(), C.cols(), C.nnz()), 2, 3, 3, 2, 3, 3);
  EXPECT_NUMBERS((H.rows(), H.cols(), H.nnz()), 2, 3, 6);
  const Kokkos::View<const std::int64_t*>& offsets = A.row_offsets();
  const Kokkos::View<const std::int32_t*>& stored_columns = A.columns();
  EXPECT_NUMBERS((offsets, stored_columns, A.values()), 0, 0, 3, 2, 0, 2, 1, 2, 3);
  EXPECT_NUMBERS((C.row_indices(), C.columns(), C.values()), 1, 1, 1, 2, 0, 2, 1, 2, 3);
  EXPECT_NUMBERS((H.row_indices(), H.values()), 1, 1, 2, 0, 1, 0, 0, 3);
  EXPECT(A.values().data() == entries.data());
  EXPECT(throws_error([&] { return Coo(exec, 2, 2, rows, columns, entries); }));

  const spadix::Pattern<Space>& pattern = A.pattern();
  EXPECT_NUMBERS((pattern.rows(), pattern.cols(), pattern.nnz()), 2, 3, 3);
  const spadix::Csr<float> A32 = A.with_values(vector_with<float>({4, 5, 6}));
  const spadix::Coo<float> C32 = C.with_values(A32.values());
  const spadix::Hybrid<float> H32 = H.with_values(matrix_with<float>(2, {1, 2, 3, 4, 5, 6}));
  EXPECT_NUMBERS((A32, C32, H32), 4, 5, 6, 4, 5, 6, 1, 2, 3, 4, 5, 6);
  EXPECT(A32.pattern() == pattern && C32.pattern() == C.pattern() && H32.pattern() == H.pattern());
  EXPECT(pattern != C.pattern());

  const Csr as_csr = spadix::to_csr(exec, C);
  const Coo as_coo = spadix::to_coo(exec, spadix::transposed(A));
  const Hybrid as_hybrid = spadix::to_hybrid(exec, A);
  const Dense as_dense = spadix::to_dense(exec, H);
  EXPECT_NUMBERS((as_csr.row_offsets(), as_csr.columns(), as_csr), 0, 0, 2, 0, 2, 2, 4);
  EXPECT_NUMBERS((as_coo.row_indices(), as_coo.columns(), as_coo), 0, 2, 1, 1, 2, 4);
  EXPECT_NUMBERS((as_hybrid.row_indices(), as_hybrid), 1, 2, 0, 4);
  EXPECT_NUMBERS((as_dense, spadix::to_csr(exec, as_dense)), 0, 0, 0, 2, 0, 4, 2, 4);
  EXPECT_NUMBERS((spadix::coalesce(exec, A), spadix::coalesce(exec, C), spadix::coalesce(exec, H)),
                 2, 4, 2, 4, 2, 0, 4);

  using Crs = KokkosSparse::CrsMatrix<double, int, Exec::device_type>;
  const auto theirs = spadix::to_crs_matrix<Crs>(exec, A);
  EXPECT_NUMBERS((theirs.numCols(), theirs.graph.row_map, theirs.graph.entries), 3, 0, 0, 3, 2, 0,
                 2);
  const Csr back = spadix::from_crs_matrix(exec, theirs);
  EXPECT_NUMBERS((Expr(back)), 0, 0, 0, 2, 0, 4);
  EXPECT(back.values().data() == entries.data());
}

void evaluation() {
  const Exec exec;
  const Expr twice = 2 * upper_csr();
  EXPECT_NUMBERS(
      (spadix::evaluate<double>(exec, sum(twice)), spadix::evaluate<float>(exec, sum(twice), {}),
       spadix::evaluate<Scalar>(exec, sum(twice), {false})),
      12, 12, 12);
  EXPECT_NUMBERS((spadix::evaluate<Vector>(exec, sum(twice, 0))), 2, 10);
  EXPECT_NUMBERS((spadix::evaluate<Csr>(exec, twice), spadix::evaluate<Coo>(exec, twice)), 2, 4, 6,
                 2, 4, 6);
  EXPECT_NUMBERS((spadix::evaluate<Hybrid>(exec, twice)), 2, 4, 0, 6);
  EXPECT_NUMBERS((spadix::evaluate<Kokkos::View<double**, Kokkos::LayoutLeft>>(exec, twice)), 2, 0,
                 4, 6);
  EXPECT(throws_error([&] { return twice + vector_with({1, 2, 3}); }));

  const auto total = [](const Expr& a) { return sum(square(a)); };
  const std::string of_expression = spadix::explain(exec, twice);
  const std::string of_function = spadix::explain(exec, total)(upper_csr());
  EXPECT(!of_expression.empty() && of_expression == spadix::explain(exec, twice, {}));
  EXPECT(!of_function.empty() && of_function == spadix::explain(exec, total, {})(upper_csr()));
}

void transforms() {
  const Exec exec;
  const spadix::Options options{false, 1 << 20, true};
  const Csr A = upper_csr();
  const Vector x = vector_with({1, 4});
  const Vector v = vector_with({1, 2});

  const auto loss = [](const Expr& a, const Expr& b, const Expr& c) {
    return c * sum(matmul(a, b));
  };
  const auto [value, dA, dx, dc] = spadix::value_and_grad(exec, loss)(A, x, 2.0);
  static_assert(std::is_same_v<decltype(std::make_tuple(value, dA, dx, dc)),
                               std::tuple<double, Csr, Kokkos::View<double*, Space>, double>>);
  EXPECT_NUMBERS((value, dA, dx, dc), 42, 2, 8, 8, 2, 10, 21);
  EXPECT(dA.pattern() == A.pattern());
  EXPECT_TUPLE(spadix::grad(exec, loss)(upper_csr<float>(), vector_with<float>({1, 4}), 2.0F), 2, 8,
               8, 2, 10, 21);

  const auto with_extra = [](const Expr& b) { return std::pair(sum(square(b)), 3 * b); };
  EXPECT_TUPLE(spadix::value_and_grad(exec, with_extra, options)(x), 17, 3, 12, 2, 8);
  EXPECT_TUPLE(spadix::value_and_grad<Vector>(exec, with_extra, {})(x), 17, 3, 12, 2, 8);
  EXPECT_TUPLE(spadix::grad<Vector>(exec, with_extra, options)(x), 3, 12, 2, 8);

  const auto of_list = [](const std::vector<Expr>& list) { return dot(list[0], list[1]); };
  const auto listed = std::get<0>(spadix::grad(exec, of_list)(std::vector<Vector>{x, v}));
  EXPECT_NUMBERS((listed.at(0), listed.at(1)), 1, 2, 1, 4);

  const auto row = vector_with<int>({1});
  const auto of_row = [&](const Expr& table) { return sum(square(take_rows(table, row))); };
  const Hybrid rows = std::get<0>(
      spadix::grad(exec, of_row)(spadix::gradient_as<Hybrid>(matrix_with(2, {1, 2, 3, 4}))));
  EXPECT_NUMBERS((rows.row_indices(), rows), 1, 6, 8);

  const auto squared = [](const Expr& a) { return square(a); };
  const auto [y, pullback] = spadix::vjp(exec, squared)(x);
  EXPECT_NUMBERS((y, std::get<0>(pullback(v))), 1, 16, 2, 16);
  const auto [S, sparse_pullback] = spadix::vjp<Csr>(exec, squared, options)(A);
  EXPECT_NUMBERS((S, std::get<0>(sparse_pullback(A))), 1, 4, 9, 2, 8, 18);
  EXPECT_TUPLE(spadix::jvp(exec, squared)(std::tuple(x), std::tuple(v)), 1, 16, 2, 16);
  EXPECT_TUPLE(spadix::jvp<Csr>(exec, squared, options)(std::tie(A), std::tie(A)), 1, 4, 9, 2, 8,
               18);

  const auto cubes = [](const Expr& a) { return sum(pow(a, 3)); };
  EXPECT_TUPLE(spadix::hvp(exec, cubes)(std::tuple(x), std::tuple(v)), 6, 48);
  EXPECT_TUPLE(spadix::hvp(exec, cubes, options)(std::tuple(x), std::tuple(v)), 6, 48);
  const auto nested = [&](const Expr& a) { return sum(std::get<0>(spadix::grad(exec, cubes)(a))); };
  EXPECT_TUPLE(spadix::value_and_grad(exec, nested)(x), 51, 6, 24);

  const auto recomputed = [&](const Expr& a) {
    const auto both =
        spadix::checkpoint([](const Expr& b, int k) { return std::tuple(k * b, b + 1); })(a, 2);
    const auto list = spadix::checkpoint([](const Expr& b) { return std::vector<Expr>{b, -b}; })(a);
    return sum(spadix::checkpoint(squared)(a) + std::get<0>(both) + std::get<1>(both) + list[1]);
  };
  EXPECT_TUPLE(spadix::value_and_grad(exec, recomputed)(x), 29, 4, 10);

  const spadix::GradientCheck check = spadix::check_gradients(exec, cubes)(x);
  EXPECT(check.passed && !check.report.empty());
  EXPECT(spadix::check_gradients(exec, cubes, {})(x).passed);
  EXPECT(spadix::check_gradients(exec, cubes, 1e-5)(x).passed);
  EXPECT(spadix::check_gradients(exec, cubes, 0, options)(x).passed);
  EXPECT(spadix::check_gradients(exec, cubes, {}, {})(x).passed);
  EXPECT(
      !spadix::check_gradients(exec, [](const Expr& a) { return a * stop_gradient(a); })(x).passed);
  const spadix::GradientCheck made{false, "text"};
  EXPECT(!made.passed && made.report == "text" && spadix::GradientCheck{}.passed);
}

void custom_op() {
  using Op = spadix::CustomOp<double>;
  static_assert(std::is_same_v<Op, spadix::CustomOp<double, Exec>>);
  static_assert(std::is_same_v<Op::Input, spadix::Dense<const double>>);
  static_assert(std::is_same_v<Op::Output, Dense>);

  Op product("product");
  product.forward = [](const Exec& on, const Op::Inputs& x, const Op::Output& y) {
    spadix::multiply(on, x[0], x[1], y);
  };
  product.adjoint = [](const Exec& on, const Op::Inputs& x, const Op::Input& dy,
                       const Op::Outputs& dx) {
    spadix::multiply_adjoint(on, x[0], x[1], dy, dx[0], dx[1]);
  };
  product.tangent = [](const Exec& on, const Op::Inputs& x, const Op::Inputs& v,
                       const Op::Output& dy) {
    spadix::add(on, Expr(v[0]) * x[1], Expr(x[0]) * v[1], dy);
  };
  product.curvature = [](const Exec& on, const Op::Inputs& /*x*/, const Op::Input& dy,
                         const Op::Inputs& v, const Op::Outputs& h) {
    spadix::multiply(on, dy, v[1], h[0]);
    spadix::multiply(on, dy, v[0], h[1]);
  };
  const Vector a = vector_with({1, 4});
  const Vector b = vector_with({2, 3});
  EXPECT_NUMBERS((product(a, b)), 2, 12);

  product.shape = [](const std::vector<Expr>& x) {
    return std::vector<std::int64_t>{x[1].extent(0)};
  };
  const auto loss = [&](const Expr& p, const Expr& q) { return sum(product(p, q)); };
  EXPECT_TUPLE(spadix::value_and_grad(Exec(), loss)(a, b), 14, 2, 3, 1, 4);
  EXPECT_TUPLE(spadix::jvp<double>(Exec(), loss)(std::tuple(a, b), std::tuple(b, a)), 14, 30);
  EXPECT_TUPLE(spadix::hvp(Exec(), loss)(std::tuple(a, b), std::tuple(b, a)), 1, 4, 2, 3);
}

/// Each struct by position, and then its defaults.
void option_fields() {
  const auto of_call = [](const spadix::Options& o) {
    return std::tuple(o.rewrite, o.max_dense_bytes, o.lend_inputs);
  };
  EXPECT(of_call({false, 7, true}) == std::tuple(false, 7, true));
  EXPECT(of_call({}) == std::tuple(true, 1 << 30, false));

  using spadix::Krylov;
  using spadix::Preconditioner;
  const auto of_solve = [](const spadix::SolveOptions& o) {
    return std::tuple(o.method, o.preconditioner, o.tolerance, o.max_iterations, o.restart);
  };
  EXPECT(of_solve({Krylov::cg, Preconditioner::none, 0.5, 7, 3}) ==
         std::tuple(Krylov::cg, Preconditioner::none, 0.5, 7, 3));
  EXPECT(of_solve({}) == std::tuple(Krylov::gmres, Preconditioner::ilu, 0.0, 10'000, 50));

  using Positions = std::vector<std::size_t>;
  const auto of_lbfgs = [](const spadix::LbfgsOptions& o) {
    return std::tuple(o.history, o.tolerance, o.max_evaluations, o.replicated);
  };
  EXPECT(of_lbfgs({3, 0.5, 7, {1, 2}}) == std::tuple(3, 0.5, 7, Positions{1, 2}));
  EXPECT(of_lbfgs({}) == std::tuple(10, 1e-8, 30, Positions{}));

  EXPECT(fields_in(spadix::SgdOptions{0.1, 0.2, 0.3, false}) == Numbers{0.1, 0.2, 0.3, 0});
  EXPECT(fields_in(spadix::SgdOptions{}) == Numbers{1e-3, 0, 0, 1});
  EXPECT(fields_in(spadix::AdagradOptions{0.1, 0.2, 0.3, false}) == Numbers{0.1, 0.2, 0.3, 0});
  EXPECT(fields_in(spadix::AdagradOptions{}) == Numbers{1e-2, 1e-10, 0, 1});
  EXPECT(fields_in(spadix::RmspropOptions{0.1, 0.2, 0.3, 0.4, false}) ==
         Numbers{0.1, 0.2, 0.3, 0.4, 0});
  EXPECT(fields_in(spadix::RmspropOptions{}) == Numbers{1e-2, 0.99, 1e-8, 0, 1});
  EXPECT(fields_in(spadix::AdadeltaOptions{0.1, 0.2, 0.3, 0.4, false}) ==
         Numbers{0.1, 0.2, 0.3, 0.4, 0});
  EXPECT(fields_in(spadix::AdadeltaOptions{}) == Numbers{1, 0.9, 1e-6, 0, 1});
  EXPECT(fields_in(spadix::AdamOptions{0.1, 0.2, 0.3, 0.4, 0.5, false}) ==
         Numbers{0.1, 0.2, 0.3, 0.4, 0.5, 0});
  EXPECT(fields_in(spadix::AdamOptions{}) == Numbers{1e-3, 0.9, 0.999, 1e-8, 0, 1});
  EXPECT(fields_in(spadix::AdamWOptions{0.1, 0.2, 0.3, 0.4, 0.5, false}) ==
         Numbers{0.1, 0.2, 0.3, 0.4, 0.5, 0});
  EXPECT(fields_in(spadix::AdamWOptions{}) == Numbers{1e-3, 0.9, 0.999, 1e-8, 1e-2, 1});
}

/// Where one step takes the value 1, for the gradient 2.
template <class Optimizer, class Options>
double after_a_step(const Options& options) {
  const Vector p = vector_with({1});
  Optimizer first(Exec(), {}, p);
  Optimizer optimizer = std::move(first);
  optimizer.set_options(options);
  EXPECT(fields_in(optimizer.options()) == fields_in(options));
  optimizer.step(vector_with({2}));
  return numbers_in(p).at(0);
}

void optimizers() {
  EXPECT_NUMBERS((after_a_step<spadix::Sgd>(spadix::SgdOptions{0.1, 0.5, 1})), 0.7);
  EXPECT_NUMBERS((after_a_step<spadix::Adagrad>(spadix::AdagradOptions{0.1, 2})), 0.95);
  EXPECT_NUMBERS((after_a_step<spadix::Rmsprop>(spadix::RmspropOptions{0.1, 0.75, 1})), 0.9);
  EXPECT_NUMBERS((after_a_step<spadix::Adadelta>(spadix::AdadeltaOptions{0.1, 0.25, 1})), 0.9);
  EXPECT_NUMBERS((after_a_step<spadix::Adam>(spadix::AdamOptions{0.1, 0.5, 0.5, 2})), 0.95);
  EXPECT_NUMBERS((after_a_step<spadix::AdamW>(spadix::AdamWOptions{0.1, 0.5, 0.5, 2, 1})), 0.85);

  const Csr A = upper_csr();
  const std::vector<Vector> list{vector_with({2}), vector_with({4})};
  spadix::Sgd sgd(Exec(), {0.25}, A, list);
  sgd.step(spadix::grad(Exec(), [](const Expr& a, const std::vector<Expr>& b) {
    return sum(square(a)) + dot(b[0], b[1]);
  })(A, list));
  EXPECT_NUMBERS((A, list[0], list[1]), 0.5, 1, 1.5, 1, 3.5);

  using Status = spadix::Lbfgs::Status;
  const Vector x("x", 2);
  const Vector target = vector_with({3, 4});
  const auto objective =
      spadix::value_and_grad(Exec(), [&](const Expr& p) { return sum(square(p - target)); });
  spadix::Lbfgs first(Exec(), {}, x);
  spadix::Lbfgs lbfgs = std::move(first);
  lbfgs = spadix::Lbfgs(Exec(), {5, 1e-10, 20}, x);
  lbfgs.reset();
  spadix::Lbfgs::Progress progress{Status::moving, 1, 2, 3};
  EXPECT_NUMBERS((progress.loss, progress.gradient_norm, progress.evaluations), 1, 2, 3);
  for (int k = 0; k < 20 && progress.status == Status::moving; ++k)
    progress = lbfgs.step([&] { return objective(x); });
  EXPECT(progress.status != Status::stalled);
  EXPECT(progress.status == Status::converged && progress.evaluations >= 2);
  EXPECT_NUMBERS((x, progress.loss, progress.gradient_norm), 3, 4, 0, 0);
}

}  // namespace
}  // namespace released

int main() {
  using namespace released;
  return run_parts(
      {own_names, containers, evaluation, transforms, custom_op, option_fields, optimizers});
}
