#include <spadix/grad/solve.hpp>
#include <spadix/grad/transforms.hpp>

#include "support/check.hpp"
#include "support/containers.hpp"

namespace test {
namespace {

/// Sums of small arrays are otherwise computed as written.
spadix::Options expanding() {
  spadix::Options options;
  options.max_dense_bytes = 0;
  return options;
}

// x[0] is the sparse mask, and x[1] x[2] has its shape.
TEST(Rewriter, RestrictionsAndSumsKeepTheirValues) {
  Generator random(1);
  for (const Function& f : {
           FUNCTION(-sum(x[0] * log(square(matmul(x[1], x[2])) + 0.1))),
           FUNCTION(x[0] / exp(matmul(x[1], x[2]))),
           FUNCTION(transpose(x[0]) * transpose(matmul(x[1], x[2]) + sum(x[2], 0))),
           FUNCTION(x[0] * (exp(x[0]) - matmul(x[1], x[2]) * sum(x[1]))),
           FUNCTION(sum(matmul(x[1], x[2]) - x[0] * exp(matmul(x[1], x[2])))),
           FUNCTION(sum(2 * transpose(matmul(x[1], x[2]) + x[0] + 1) / 3, 0)),
           FUNCTION(mean(x[0] - sum(x[2], 0) + matmul(x[1], x[2]) * mean(x[1]), 0)),
           FUNCTION(sum(matmul(transpose(x[0]), x[1])) + sum(matmul(x[2], transpose(x[0])), 0)),
       }) {
    for (const Form form : sparse_forms) {
      check(f,
            {random.sample(form, 7, 6), random.sample(Form::right, 7, 2),
             random.sample(Form::left, 2, 6)},
            all_modes, expanding());
    }
  }
}

// The product is much larger than its operands, so it is computed at the mask alone.
TEST(Rewriter, ASparseProductUnderAMaskIsMasked) {
  Generator random(2);
  const Function masked = FUNCTION(x[0] * sin(matmul(x[1], x[2])));
  const Function mirrored = FUNCTION(transpose(x[0]) * matmul(transpose(x[2]), transpose(x[1])));
  for (const Form mask : {Form::csr, Form::coo}) {
    for (const Form form : sparse_forms) {
      const std::vector<Sample> arguments{random.sample(mask, 20, 20, 0.08),
                                          random.sample(form, 20, 2),
                                          random.sample(Form::left, 2, 20)};
      check(masked, arguments);
      check(mirrored, arguments);
      const Expr y =
          masked.on_exprs({expr_of(arguments[0]), expr_of(arguments[1]), expr_of(arguments[2])});
      EXPECT_THAT(spadix::explain(exec(), y), testing::HasSubstr("masked_spmm"));
    }
  }
}

struct Step {
  int op;
  int a;
  int b;
};

/// Each step is a square matrix made from two earlier ones, so subexpressions are shared.
template <class T>
T run_steps(const std::vector<Step>& steps, std::vector<T> x) {
  const T thin = x.back();
  x.pop_back();
  for (const Step& step : steps) {
    const T a = x[step.a];
    const T b = x[step.b];
    const std::vector<std::function<T()>> choices{
        [&] { return a + b; },
        [&] { return a - b; },
        [&] { return matmul(a, b) * 0.3; },
        [&] { return x[step.b % 2] * matmul(a, transpose(b)); },
        [&] { return solve_triangular(0.2 * a, b, Triangle::lower, Diagonal::unit); },
        [&] { return a * b; },
        [&] { return transpose(a) * 0.5; },
        [&] { return a / (square(b) + 1); },
        [&] { return a * log(square(b) + 1); },
        [&] { return exp(tanh(a)); },
        [&] { return matmul(a, to_dense(b)) * 0.3; },
        [&] { return matmul(to_dense(a), b) * 0.3; },
        [&] { return a * tanh(matmul(thin, transpose(matmul(b, thin)))); },
        [&] { return a + matmul(thin, transpose(thin)); },
        [&] { return a * mean(b, 0); },
        [&] { return transpose(a) - as_column(mean(b, 1)); },
        [&] { return a * mean(b); },
        [&] { return sin(a) * sigmoid(b); },
        [&] { return where(x[0] > 0, a, b); },
        [&] { return maximum(a, b + 0.123) + leaky_relu(x[1], 0.5); },
        [&] { return stored::softmax(a, step.b % 2); },
        [&] { return a * log_softmax(b, step.a % 2); },
        [&] { return stored::map(a, [&](const T& v) { return softplus(v + b); }); },
        [&] { return a * stored::max(x[step.b % 3], step.a % 2) + b * stored::mean(a, 0); },
        [&] { return stored::matmul(x[0], to_dense(x[2]), Reduce::max) * a; },
        [&] { return take_rows(a, picks(5, 5)) - b; },
        [&] { return gather(a, step.b % 2, picks(5, 5, 0, 5)); },
        [&] { return scatter_add(a, 1, picks(5, 2, 1, 5), thin * as_column(diagonal(b))); },
        [&] { return concat_columns(slice_columns(a, 2, 5), slice_columns(transpose(b), 0, 2)); },
        [&] { return dropout(a, 0.25, step.b) + stop_gradient(b); },
        [&] { return with_values(x[1], values(a + b, x[1])); }};
    x.push_back(choices[step.op % choices.size()]());
  }
  return x.back() + mean(x[x.size() - 2]);
}

TEST(Rewriter, RandomGraphsAgreeWithTheOracle) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    Generator random(seed);
    std::vector<Sample> arguments;
    for (const auto* forms : {&sparse_forms, &sparse_forms, &matrix_forms}) {
      arguments.push_back(random.sample((*forms)[random.below(int(forms->size()))], 5, 5));
    }
    arguments.push_back(random.sample(Form::right, 5, 2));
    std::vector<Step> steps;
    for (int known = 3; known < 9; ++known) {
      steps.push_back({random.below(1000), known - 1 - random.below(3), random.below(known)});
    }
    check({"seed " + std::to_string(seed), [&](const auto& x) { return run_steps(steps, x); }},
          arguments, all_modes, seed % 2 == 0 ? expanding() : spadix::Options());
  }
}

}  // namespace
}  // namespace test
