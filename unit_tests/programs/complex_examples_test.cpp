#include <cmath>
#include <spadix/io/matrix_file.hpp>
#include <spadix/ops/solvers/direct.hpp>

#include "programs/run_example.hpp"

namespace test {
namespace {

TEST(ExampleWaveformInversion, RecoversTheSpeedOrNamesTheMissingSolver) {
  const Folder folder;
  const Outcome outcome = run_in(folder, "--n 24 --steps 15 --out fields", "waveform_inversion");
  if (!spadix::detail::has_direct_solver()) {
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.errors, testing::HasSubstr("MUMPS"));
    return;
  }
  EXPECT_NEAR(figure(outcome, "taylor_order"), 2, 0.1);
  EXPECT_GT(figure(outcome, "first_misfit"), 1e-2);
  EXPECT_LT(figure(outcome, "last_misfit"), 2e-4);  // the noise alone gives half of that

  const auto field = [&](const std::string& name) {
    return spadix::detail::parse_matrix_file<double>(folder / ("fields/" + name)).values;
  };
  const auto truth = field("true.mtx");
  const auto found = field("recovered.mtx");
  ASSERT_EQ(found.size(), 24U * 24);
  double error = 0;
  double at_start = 0;
  for (std::size_t k = 0; k < found.size(); ++k) {
    error = std::hypot(error, found[k] - truth.at(k));
    at_start = std::hypot(at_start, 1 - truth.at(k));
  }
  EXPECT_LT(error, 0.2 * at_start);
}

TEST(ExampleWaveformInversion, RefusesAGridThatCannotResolveTheWaves) {
  const Outcome outcome = run_in(Folder(), "--n 8", "waveform_inversion");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.errors, testing::HasSubstr("--n must be at least 24"));
}

}  // namespace
}  // namespace test
