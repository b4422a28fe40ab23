#include "ops.hpp"

#include <algorithm>
#include <cmath>
#include <spadix/ops/solvers/direct.hpp>

#include "element_ops.hpp"
#include "implicit_ops.hpp"
#include "row_ops.hpp"
#include "simulation_ops.hpp"
#include "system_ops.hpp"

namespace test {
namespace {

template <class T>
Ints along_rows(const T& a) {
  return picks(3, a.extent(1), 0, a.extent(0));
}

template <class T>
Ints along_columns(const T& a) {
  return picks(a.extent(0), 3, 1, a.extent(1));
}

template <class T>
T bags(const T& table, Reduce reduce, const T& weights = 1.0) {
  const Ints indices = picks(6, table.extent(0));
  return embedding_bag(table, indices, ints({0, indices.cols / 2, indices.cols / 2, indices.cols}),
                       reduce, weights);
}

template <class T>
T weighted_bags(const T& table, const T& by_row) {
  return bags(table, Reduce::sum, take_rows(by_row, picks(6, table.extent(0))));
}

template <class T>
T padded_bags(const T& table, Reduce reduce, const T& by_row) {
  const Ints indices = picks(6, table.extent(0));
  return embedding_bag(table, with_gaps(indices), ints({0, indices.cols / 3, indices.cols}), reduce,
                       take_rows(by_row, indices), IgnoredIndex(-7));
}

template <class T>
T scattered(const T& a, int axis, const T& from) {
  const Ints indices = axis == 0 ? along_rows(a) : along_columns(a);
  return scatter_add(a, axis, indices, gather(from, axis, indices));
}

template <class T>
T with_fixed_ends(const T& a, const T& b) {
  const Ints rows = picks(3, a.extent(0));
  const auto [matrix, vector] = dirichlet(a, b, rows, 2 * take_rows(b, rows));
  return matrix * vector;
}

template <class T>
Ints labels_for(const T& logits) {
  std::vector<int> labels(logits.extent(0));
  for (std::size_t i = 0; i < labels.size(); ++i)
    labels[i] = static_cast<int>(i * 3 % logits.extent(1));
  return ints(labels);
}

std::vector<TableOp> in_this_build(std::vector<TableOp> ops) {
  const auto is_absent = [](const TableOp& op) {
    return std::string(op.name).find("logdet") == 0 && !spadix::detail::has_direct_solver();
  };
  ops.erase(std::remove_if(ops.begin(), ops.end(), is_absent), ops.end());
  return ops;
}

}  // namespace

const std::vector<TableOp>& table_ops() {
  using R = Role;
  static const std::vector<R> one{R::m_by_n};
  static const std::vector<R> two{R::m_by_n, R::m_by_n};
  static const std::vector<R> three{R::m_by_n, R::m_by_n, R::m_by_n};
  static const std::vector<R> product{R::m_by_n, R::n_by_k};
  static const std::vector<R> system{R::n_by_n, R::n_by_k};
  using spadix::Krylov;
  using spadix::Preconditioner;
  // clang-format off
  static const std::vector<TableOp> ops = in_this_build({
      {"a + b", two, FUNCTION(x[0] + x[1])},
      {"a - b", two, FUNCTION(x[0] - x[1])},
      {"a * b", two, FUNCTION(x[0] * x[1])},
      {"a / b", two, FUNCTION(x[0] / (square(x[1]) + 0.5))},
      {"-a", one, FUNCTION(-x[0])},
      {"a + row", {R::m_by_n, R::vector_of_n}, FUNCTION(x[0] + x[1]), fills_in},
      {"a * row", {R::m_by_n, R::vector_of_n}, FUNCTION(x[0] * x[1])},
      {"a / column", {R::m_by_n, R::m_by_1}, FUNCTION(x[0] / (square(x[1]) + 0.5))},
      {"a * as_column(v)", {R::m_by_n, R::vector_of_m}, FUNCTION(x[0] * as_column(x[1]))},
      {"a * scalar", {R::m_by_n, R::scalar}, FUNCTION(x[0] * x[1])},
      {"scalar - a", {R::m_by_n, R::scalar}, FUNCTION(x[1] - x[0]), fills_in},
      {"a > b, a < b", two, FUNCTION((x[0] > x[1]) - 2 * (x[0] < x[1]))},
      {"a >= b, a <= b", two, FUNCTION((x[0] >= x[1]) - 2 * (x[0] <= x[1])), fills_in},
      {"exp(a)", one, FUNCTION(exp(x[0])), fills_in},
      {"log(a)", one, FUNCTION(log(x[0] + 5)), fills_in},
      {"log1p(a)", one, FUNCTION(log1p(x[0])), positive},
      {"sqrt(a)", one, FUNCTION(sqrt(x[0])), positive},
      {"rsqrt(a)", one, FUNCTION(rsqrt(x[0] + 5)), fills_in},
      {"pow(a, 3)", one, FUNCTION(pow(x[0], 3))},
      {"pow(a, 1.5)", one, FUNCTION(pow(x[0], 1.5)), positive},
      {"pow(a, b)", two, FUNCTION(pow(0.2 * x[0] + 1.5, x[1])), fills_in},
      {"xlogy(a, b)", two, FUNCTION(xlogy(x[0], square(x[1]) + 0.5))},
      {"square(a)", one, FUNCTION(square(x[0]))},
      {"abs(a)", one, FUNCTION(abs(x[0]))},
      {"sin(a)", one, FUNCTION(sin(x[0]))},
      {"cos(a)", one, FUNCTION(cos(x[0])), fills_in},
      {"tanh(a)", one, FUNCTION(tanh(x[0]))},
      {"sigmoid(a)", one, FUNCTION(sigmoid(x[0])), fills_in},
      {"softplus(a)", one, FUNCTION(softplus(x[0])), fills_in},
      {"log_sigmoid(a)", one, FUNCTION(log_sigmoid(x[0])), fills_in},
      {"expm1(a)", one, FUNCTION(expm1(x[0]))},
      {"erf(a)", one, FUNCTION(erf(x[0]))},
      {"gelu(a)", one, FUNCTION(gelu(x[0]))},
      {"elu(a, alpha)", one, FUNCTION(elu(x[0], 1.5))},
      {"clamp(a, -0.6, 0.7)", one, FUNCTION(clamp(x[0], -0.6, 0.7))},
      {"clamp(a, low, high)", three, FUNCTION(clamp(x[0], x[1], x[2]))},
      {"relu(a)", one, FUNCTION(relu(x[0]))},
      {"leaky_relu(a, slope)", one, FUNCTION(leaky_relu(x[0], 0.25))},
      {"maximum(a, b)", two, FUNCTION(maximum(x[0], x[1]))},
      {"minimum(a, b)", two, FUNCTION(minimum(x[0], x[1]))},
      {"where(c, a, b)", three, FUNCTION(where(x[0] > 0, x[1], x[2]))},
      {"where(c, a, 0)", two, FUNCTION(where(x[0], x[1], 0))},
      {"dropout(a, rate, seed)", one, FUNCTION(dropout(x[0], 0.25, 1))},
      {"stop_gradient(a)", one, FUNCTION(x[0] * stop_gradient(x[0]))},

      {"matmul(a, b)", product, FUNCTION(matmul(x[0], x[1]))},
      {"matmul(transpose(a), b)", {R::m_by_n, R::m_by_k}, FUNCTION(matmul(transpose(x[0]), x[1]))},
      {"matmul(b, a)", {R::m_by_n, R::k_by_m}, FUNCTION(matmul(x[1], x[0]))},
      {"matmul(a, v)", {R::m_by_n, R::vector_of_n}, FUNCTION(matmul(x[0], x[1]))},
      {"matmul(v, a)", {R::m_by_n, R::vector_of_m}, FUNCTION(matmul(x[1], x[0]))},
      {"c * matmul(a, b)", {R::m_by_n, R::m_by_k, R::n_by_k}, FUNCTION(x[0] * matmul(x[1], transpose(x[2])))},
      {"addmm(c, a, b)", {R::m_by_k, R::m_by_n, R::n_by_k}, FUNCTION(addmm(x[0], x[1], x[2]))},
      {"matmul(a, square b)", {R::m_by_n, R::n_by_n}, FUNCTION(matmul(x[0], x[1]))},
      {"c * matmul(a, square b)", {R::m_by_n, R::m_by_n, R::n_by_n}, FUNCTION(x[0] * matmul(x[1], x[2]))},
      {"R A P", {R::m_by_n, R::n_by_n}, FUNCTION(matmul(matmul(x[0], x[1]), transpose(x[0])))},
      {"transpose(a)", one, FUNCTION(transpose(x[0]))},
      {"permute(a, axes)", one, FUNCTION(permute(x[0], {1, 0}))},
      {"reshape(to_dense(a), extents)", one, FUNCTION(reshape(to_dense(x[0]), {x[0].extent(1), x[0].extent(0)})), fills_in},
      {"det(to_dense(a))", {R::n_by_n}, FUNCTION(det(to_dense(x[0]) / 12)), fills_in | invertible | is_small},
      {"inv(to_dense(a))", {R::n_by_n}, FUNCTION(inv(to_dense(x[0]) / 12)), fills_in | invertible | is_small},
#ifndef SPADIX_NO_COMPLEX
      {"make_complex(a, b): real, imag, conj", two, FUNCTION(real(make_complex(x[0], x[1])) + 2 * imag(conj(make_complex(x[0], x[1]))))},
      {"make_complex(a, b): angle", two, FUNCTION(angle(make_complex(x[0] + 5, x[1]))), fills_in},
#endif

      {"sum(a)", one, FUNCTION(sum(x[0]))},
      {"sum(a, 0)", one, FUNCTION(sum(x[0], 0))},
      {"sum(a, 1)", one, FUNCTION(sum(x[0], 1))},
      {"mean(a)", one, FUNCTION(mean(x[0]))},
      {"mean(a, 0)", one, FUNCTION(mean(x[0], 0))},
      {"mean(a, 1)", one, FUNCTION(mean(x[0], 1))},
      {"norm(a)", one, FUNCTION(norm(x[0]))},
      {"norm(a, 0)", one, FUNCTION(norm(x[0], 0))},
      {"norm(a, 1)", one, FUNCTION(norm(x[0], 1))},
      {"dot(a, b)", two, FUNCTION(dot(x[0], x[1]))},
      {"diagonal(a)", one, FUNCTION(diagonal(x[0]))},
      {"softmax(a, 0)", one, FUNCTION(softmax(x[0], 0)), fills_in},
      {"softmax(a, 1)", one, FUNCTION(softmax(x[0], 1)), fills_in},
      {"log_softmax(a, 0)", one, FUNCTION(log_softmax(x[0], 0)), fills_in},
      {"log_softmax(a, 1)", one, FUNCTION(log_softmax(x[0], 1)), fills_in},
      {"logsumexp(a)", one, FUNCTION(softplus(logsumexp(x[0])))},
      {"logsumexp(a, 0)", one, FUNCTION(softplus(logsumexp(x[0], 0)))},
      {"mse(a, b)", two, FUNCTION(mse(x[0], x[1]))},
      {"cross_entropy(a, labels)", one, FUNCTION(cross_entropy(x[0], labels_for(x[0]))), fills_in | needs_columns},
      {"cross_entropy(a, labels, ignored)", one, FUNCTION(cross_entropy(x[0], with_gaps(labels_for(x[0])), IgnoredIndex(-7))), fills_in | needs_columns},
      {"cross_entropy(a, targets)", two, FUNCTION(cross_entropy(x[0], x[1])), fills_in},

      {"stored::softmax(a, 0)", one, FUNCTION(stored::softmax(x[0], 0))},
      {"stored::softmax(a, 1)", one, FUNCTION(stored::softmax(x[0], 1))},
      {"stored::log_softmax(a, 0)", one, FUNCTION(stored::log_softmax(x[0], 0))},
      {"stored::log_softmax(a, 1)", one, FUNCTION(stored::log_softmax(x[0], 1))},
      {"stored::logsumexp(a)", one, FUNCTION(softplus(stored::logsumexp(x[0])))},
      {"stored::logsumexp(a, 1)", one, FUNCTION(softplus(stored::logsumexp(x[0], 1)))},
      {"stored::max(a)", one, FUNCTION(stored::max(x[0]))},
      {"stored::max(a, 0)", one, FUNCTION(stored::max(x[0], 0))},
      {"stored::max(a, 1)", one, FUNCTION(stored::max(x[0], 1))},
      {"stored::min(a)", one, FUNCTION(stored::min(x[0]))},
      {"stored::min(a, 0)", one, FUNCTION(stored::min(x[0], 0))},
      {"stored::min(a, 1)", one, FUNCTION(stored::min(x[0], 1))},
      {"stored::mean(a)", one, FUNCTION(stored::mean(x[0]))},
      {"stored::mean(a, 0)", one, FUNCTION(stored::mean(x[0], 0))},
      {"stored::mean(a, 1)", one, FUNCTION(stored::mean(x[0], 1))},
      {"stored::map(a, f)", {R::m_by_n, R::vector_of_n}, FUNCTION(stored::map(x[0], [&](const auto& a) { return exp(a + x[1]); }))},
      {"stored::matmul(a, b, mean)", product, FUNCTION(stored::matmul(x[0], x[1], Reduce::mean)), is_product},
      {"stored::matmul(a, b, max)", product, FUNCTION(stored::matmul(x[0], x[1], Reduce::max)), is_product},
      {"stored::matmul(a, b, min)", product, FUNCTION(stored::matmul(x[0], x[1], Reduce::min)), is_product},
      {"stored::matmul(a, v, max)", {R::m_by_n, R::vector_of_n}, FUNCTION(stored::matmul(x[0], x[1], Reduce::max))},

      {"gather(a, 0, indices)", one, FUNCTION(gather(x[0], 0, along_rows(x[0])))},
      {"gather(a, 1, indices)", one, FUNCTION(gather(x[0], 1, along_columns(x[0])))},
      {"scatter_add(a, 0, indices, b)", two, FUNCTION(scattered(x[0], 0, x[1]))},
      {"scatter_add(a, 1, indices, b)", two, FUNCTION(scattered(x[0], 1, x[1]))},
      {"take_rows(a, indices)", one, FUNCTION(take_rows(x[0], picks(6, x[0].extent(0))))},
      {"embedding_bag, sum", {R::m_by_k}, FUNCTION(bags(x[0], Reduce::sum))},
      {"embedding_bag, mean", {R::m_by_k}, FUNCTION(bags(x[0], Reduce::mean))},
      {"embedding_bag, max", {R::m_by_k}, FUNCTION(bags(x[0], Reduce::max))},
      {"embedding_bag, min", {R::m_by_k}, FUNCTION(bags(x[0], Reduce::min))},
      {"embedding_bag, weights", {R::m_by_k, R::vector_of_m}, FUNCTION(weighted_bags(x[0], x[1]))},
      {"embedding_bag, mean, padding", {R::m_by_k, R::vector_of_m}, FUNCTION(padded_bags(x[0], Reduce::mean, x[1]))},
      {"slice_rows(a, begin, end)", one, FUNCTION(slice_rows(x[0], x[0].extent(0) / 4, x[0].extent(0) * 3 / 4))},
      {"concat_rows(a, b)", {R::m_by_k, R::n_by_k}, FUNCTION(concat_rows(x[0], x[1]))},
      {"slice_columns(a, begin, end)", one, FUNCTION(slice_columns(x[0], x[0].extent(1) / 4, x[0].extent(1) * 3 / 4))},
      {"concat_columns(a, b)", {R::m_by_n, R::m_by_k}, FUNCTION(concat_columns(x[0], x[1]))},

      {"values(a)", one, FUNCTION(values(x[0]))},
      {"values(a, like)", two, FUNCTION(values(x[0], x[1]))},
      {"with_values(like, v)", one, FUNCTION(with_values(x[0], cos(values(x[0]))))},
      {"to_dense(a)", one, FUNCTION(to_dense(x[0])), fills_in},
      {"to_csr(a)", one, FUNCTION(to_csr(x[0]))},
      {"to_coo(a)", one, FUNCTION(to_coo(x[0]))},
      {"to_hybrid(a)", {R::m_by_k}, FUNCTION(to_hybrid(x[0]))},

      {"assemble(like, v)", one, FUNCTION(assemble(x[0], exp(values(x[0]))))},
      {"dirichlet(a, b, rows, values)", {R::n_by_n, R::vector_of_n}, FUNCTION(with_fixed_ends(x[0], x[1]))},
      {"block_matrix", {R::m_by_n, R::n_by_n}, FUNCTION(block_matrix({{x[1], transpose(x[0])}, {x[0], 0}}))},
      {"block_diagonal", {R::m_by_n, R::n_by_n}, FUNCTION(block_diagonal({x[0], transpose(x[1])}))},
      {"solve_triangular, lower", system, FUNCTION(solve_triangular(x[0], x[1], Triangle::lower, Diagonal::stored)), invertible | by_member},
      {"solve_triangular, upper", system, FUNCTION(solve_triangular(x[0], x[1], Triangle::upper, Diagonal::stored)), invertible | by_member},
      {"solve_triangular, lower, unit", system, FUNCTION(solve_triangular(x[0], x[1], Triangle::lower, Diagonal::unit)), by_member},
      {"solve_triangular, transposed, upper, unit", {R::n_by_n, R::vector_of_n}, FUNCTION(solve_triangular(transpose(x[0]), x[1], Triangle::upper, Diagonal::unit)), by_member},
      {"solve", system, FUNCTION(solve(x[0], x[1])), invertible | by_member},
      {"solve, BiCGStab with AMG, from a guess", {R::n_by_n, R::vector_of_n}, FUNCTION(solve_from_guess(x[0], x[1])), invertible | by_member},
      {"solve, transposed, GMRES with Jacobi", {R::n_by_n, R::vector_of_n}, FUNCTION(solve(transpose(x[0]), x[1], {Krylov::gmres, Preconditioner::jacobi})), invertible | by_member},
      {"solve, CG with ILU", {R::n_by_n, R::vector_of_n}, FUNCTION(solve(x[0] + transpose(x[0]), x[1], {Krylov::cg})), invertible | by_member},
      {"solve, own solver", {R::n_by_n, R::vector_of_n}, FUNCTION(solve_by_callbacks(x[0], x[1])), invertible | by_member},
      {"logdet(a)", {R::n_by_n}, FUNCTION(logdet(x[0])), invertible | by_member | is_heavy},
      {"logdet, positive definite", {R::n_by_n}, FUNCTION(logdet(x[0] + transpose(x[0]))), invertible | by_member | is_heavy},
      {"lstsq, damped", {R::m_by_n, R::m_by_k}, FUNCTION(damped_fit(x[0], x[1])), by_member | is_heavy},
      {"lstsq, tall", system, FUNCTION(tall_fit(x[0], x[1])), invertible | by_member | is_heavy},
      {"lstsq, wide", {R::n_by_n, R::vector_of_n}, FUNCTION(wide_fit(x[0], x[1])), invertible | by_member | is_heavy},
      {"eigsh", {R::n_by_n}, FUNCTION(lowest_mode(x[0])), invertible | needs_columns | by_member | is_heavy},
      {"generalized_eigsh", {R::n_by_n, R::vector_of_n}, FUNCTION(lowest_mode(x[0], x[1])), invertible | needs_columns | by_member | is_heavy},
      {"find_root", {R::n_by_n, R::vector_of_n}, FUNCTION(cubic_root(x[0], x[1])), invertible | by_member | is_heavy},
      {"jacobian(f)", {R::m_by_n, R::vector_of_n}, FUNCTION(jacobian_of_sines(x[0], x[1])), no_batch},
      {"hessian(f)", {R::n_by_n, R::vector_of_n}, FUNCTION(hessian_of_sines(x[0], x[1])), no_batch | is_heavy},
      {"CustomOp", {R::m_by_n, R::scalar}, FUNCTION(with_values(x[0], scaled_cube(values(x[0]), x[1]))), one_tangent | by_member},
      {"CustomOp, pointwise", {R::m_by_n, R::vector_of_n}, FUNCTION(pointwise_cube(x[0], x[1])), one_tangent},
      {"checkpoint(f)", {R::m_by_n, R::vector_of_n}, FUNCTION(in_checkpoints(x[0], x[1]))},
  });
  // clang-format on
  return ops;
}

}  // namespace test
