#include "scene.hpp"
#include "support/tensors.hpp"

namespace manual {
namespace {

TEST_F(Manual, FitsComplexAmplitudes) {
  const auto complex_view = [](const test::ComplexList& list) {
    return test::filled(test::Vector<test::Complex>("z", list.size()), list);
  };
  const auto A = make<Sparse>(Mat{{1, 1}, {0, 1}}).with_values(complex_view({{0, 1}, 1, 2}));
  const auto amplitudes = complex_view({4, 3});
  const auto phases = view_of<double>({0, 0});
  const auto measured = view_of<double>({4, 6});
#include "manual/complex/complex-numbers.inc"
  // The field is [3 + 4i, 6], and its cotangent [0.6 + 0.8i, 0].
  EXPECT_NEAR(loss, 0.5, 1e-14);
  EXPECT_LT(std::abs(test::list_of(damplitudes)[0] - std::complex(0.8, -0.6)), 1e-14);
  EXPECT_LT(std::abs(test::list_of(damplitudes)[1] - std::complex(0.6, 0.8)), 1e-14);
  EXPECT_TRUE(holds(dphases, {-2.4, 2.4}));

#include "manual/complex/types-of-results.inc"
  EXPECT_THAT(test::list_of(w), testing::ElementsAre(1.0, 1.0));
  EXPECT_TRUE(holds(std::get<0>(pullback(complex_view({{1, 2}, {3, 4}}))), {2, 4}));
  EXPECT_EQ(total, Complex(3, 1));
}

}  // namespace
}  // namespace manual
