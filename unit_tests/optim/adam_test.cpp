#include <fstream>
#include <spadix/optim/adam.hpp>

#include "support/containers.hpp"

namespace test {
namespace {

class AdamReference : public WithData {
 protected:
  template <class Parameter>
  static void expect_pytorch_steps() {
    const auto p = make<Parameter>(Mat{{1, -2}, {0.5, 3}, {-1, 0.25}});
    spadix::Adam adam(exec(), {0.1}, p);
    std::ifstream table(data_path("optimizers.tsv"));
    int steps = 0;
    for (std::string line; std::getline(table, line);) {
      if (line.rfind("Adam\tlr=0.1\t", 0) != 0) continue;
      std::istringstream fields(line.substr(12));
      int t = 0;
      fields >> t;
      ASSERT_EQ(t, ++steps);
      Mat g(3, 2);
      for (int i = 0; i < 3; ++i) {
        for (int j = 0; j < 2; ++j) g(i, j) = (i + 1) * ((t + j) % 2 == 0 ? 1 : -1) + t / 4.0;
      }
      using Scalar = typename Parameter::value_type;
      if constexpr (spadix::detail::is_sparse<Parameter>) {
        const Parameter gradient = p.with_values(make<Parameter>(sample_from(p)).values());
        set_values(gradient, g.elements);
        adam.step(gradient);
      } else {
        adam.step(make<Dense<Scalar>>(g));
      }
      EXPECT_TRUE(near(values_of(p), {std::istream_iterator<double>(fields), {}},
                       tolerance_of<Scalar> / 10));
    }
    EXPECT_EQ(steps, 4);
  }
};

TEST_F(AdamReference, MatchesPyTorchInEveryFormat) {
  expect_pytorch_steps<Dense<double>>();
  expect_pytorch_steps<Left<double>>();
  expect_pytorch_steps<Strided<float>>();
  expect_pytorch_steps<Csr<double>>();
  expect_pytorch_steps<Coo<float>>();
  expect_pytorch_steps<Hybrid<double>>();
}

TEST(Adam, ADenseGradientOfZeroStillMovesByMomentum) {
  const auto p = view_of<double>({0});
  spadix::Adam adam(exec(), {0.1}, p);
  adam.step(view_of<double>({1}));
  const double first = values_of(p)[0];
  adam.step(view_of<double>({0}));
  EXPECT_NEAR(values_of(p)[0] - first, -0.0670, 1e-4);

  const auto before = values_of(p);
  adam.set_options({0.0});
  adam.step(view_of<double>({1}));
  EXPECT_EQ(values_of(p), before);
}

TEST(Adam, RefusesBadArgumentsBeforeChangingAnything) {
  const auto p = view_of<double>({1, 2});
  const auto A = make<Csr<double>>(Mat{{3, 0}});
  const auto g = view_of<double>({1, 1});
  spadix::Adam adam(exec(), {0.5}, p, A);
  EXPECT_ERROR(adam.step(g), "1 gradients for 2 parameters");
  EXPECT_ERROR(adam.step(g, g), "gradient 1 is a vector of 2 but must be 1 x 2");
  EXPECT_ERROR(adam.step(g, make<Csr<double>>(Mat{{0, 1}})), "must share its parameter's pattern");
  EXPECT_ERROR(adam.step(view_of<float>({1, 1}), A), "holds float");
  EXPECT_ERROR(adam.set_options({0.1, 1}), "beta1 is 1 but must be");
  EXPECT_ERROR(spadix::Adam(exec(), {not_a_number}, p), "learning_rate is nan");
  EXPECT_ERROR(spadix::Adam(exec(), {}, p, p), "parameter 1 shares memory with parameter 0");

  adam.step(g, A.with_values(view_of<double>({-1})));
  EXPECT_TRUE(near(values_of(p), {0.5, 1.5}, 1e-7));
  EXPECT_TRUE(near(values_of(A), {3.5}, 1e-7));
}

}  // namespace
}  // namespace test
