#include "support/check.hpp"

namespace test {
namespace {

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
      check(f, {random.sample(form, 7, 6), random.sample(Form::right, 7, 2),
                random.sample(Form::left, 2, 6)});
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
    const std::vector<T> choices{a + b,
                                 a - b,
                                 a * b,
                                 transpose(a) * 0.5,
                                 a / (square(b) + 1),
                                 a * log(square(b) + 1),
                                 exp(a * 0.1),
                                 matmul(a, b + 0.0) * 0.3,
                                 matmul(a + 0.0, b) * 0.3,
                                 a * matmul(thin, transpose(matmul(b, thin))),
                                 a + matmul(thin, transpose(thin)),
                                 a * mean(b, 0),
                                 transpose(a) - mean(b, 1),
                                 a * mean(b)};
    x.push_back(choices[step.op % choices.size()]);
  }
  return x.back() + mean(x[x.size() - 2]);
}

TEST(Rewriter, RandomGraphsAgreeWithTheOracle) {
  for (unsigned seed = 0; seed < 150; ++seed) {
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
          arguments);
  }
}

}  // namespace
}  // namespace test
