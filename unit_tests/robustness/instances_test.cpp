// As Kokkos Tools sees it, all work is on the instance that the call was given, and has a label.
#include <spadix/spadix.hpp>

#include "grad/table/ops.hpp"
#include "support/containers.hpp"
#include "support/tools.hpp"

namespace test {
namespace {

/// Where there is a choice, not the default instance.
using Given = std::conditional_t<spadix::detail::has_device, Exec, spadix::detail::SerialExec>;

template <class Space = Given>
Space given_instance() {
  if constexpr (spadix::detail::is_device_exec<Space>) {
    return other_instance();
  } else {
    return {};
  }
}

struct Idle {
  KOKKOS_FUNCTION void operator()(int /*i*/) const {}
};

template <class Space>
std::uint32_t id_of(const Space& space) {
  const Recorder recorder;
  Kokkos::parallel_for("test", Kokkos::RangePolicy<Space>(space, 0, 1), Idle());
  return recorder.instances.at(0);
}

void expect_on_given(const std::function<void(const spadix::detail::Scheduled<Given>&)>& work) {
  using testing::AnyOf;
  using testing::Each;
  using testing::StartsWith;
  const std::uint32_t id = id_of(given_instance());
  // Kokkos 3 gives all of a device's instances one number.
  ASSERT_TRUE((std::is_same_v<Given, Exec> || id != id_of(Exec())));
  const Recorder recorder;
  work({given_instance(), exec().schedule});
  const auto own = testing::MatchesRegex("spadix::[a-z0-9_]+::[a-z0-9_]+");
  EXPECT_THAT(recorder.instances, testing::AllOf(testing::Not(testing::IsEmpty()), Each(id)));
  EXPECT_THAT(recorder.kernels, Each(AnyOf(own, StartsWith("KokkosBlas::"))));
  EXPECT_THAT(recorder.regions, Each(AnyOf(own, StartsWith("KokkosBlas::"))));
  // Kokkos allocates its teams' scratch memory itself.
  EXPECT_THAT(recorder.allocations, Each(AnyOf(own, StartsWith("Kokkos::"), "[unlabeled]")));
}

using Instances = testing::TestWithParam<std::size_t>;

TEST_P(Instances, HaveAllTheWorkOfAnOpAndItsAdjoint) {
  const TableOp& op = table_ops()[GetParam()];
  SCOPED_TRACE(op.name);
  const auto loss = [&](const Exprs& x) { return sum(sin(op.function.on_exprs(x))); };
  for (const Form form : table_forms) {
    const auto inputs = table_inputs(op, form);
    for (std::size_t k = 0; k < inputs.size(); k += 6) {
      Exprs x;
      for (const Sample& sample : inputs[k]) x.push_back(expr_of(sample));
      auto [total, gradients] = spadix::value_and_grad(exec(), loss)(x);
      for (const Expr& gradient : gradients) total += sum(square(gradient));
      expect_on_given([all = total](const auto& given) { spadix::evaluate<double>(given, all); });
    }
  }
}

/// The others run the tests' own kernels, which are written for the default instance.
std::vector<std::size_t> ops_of_the_library() {
  std::vector<std::size_t> all;
  for (std::size_t k = 0; k < table_ops().size(); ++k) {
    const std::string name = table_ops()[k].name;
    if (name.rfind("CustomOp", 0) != 0 && name != "solve, own solver") all.push_back(k);
  }
  return all;
}

INSTANTIATE_TEST_SUITE_P(Table, Instances, testing::ValuesIn(ops_of_the_library()));

TEST(InstancesOfContainers, HaveAllTheWorkOfFormatsFilesAndOptimizers) {
  Generator random(1);
  const auto B = make<Coo<double>>(random.sample(Form::coo, 300, 300, 0.3, Tidiness::messy));
  const auto X = make<Left<double>>(random.matrix(300, 8));
  const auto Y = make<Dense<double>>(random.matrix(300, 8));
  const auto Z = make<Dense<double>>(random.matrix(300, 8));
  const Folder folder;
  expect_on_given([&](const auto& given) {
    const Coo<double> C(given, 300, 300, B.row_indices(), B.columns(), B.values());
    const auto A = spadix::to_csr(given, spadix::transposed(C));
    const auto dA = spadix::coalesce(given, A);
    const auto H = spadix::to_hybrid(given, spadix::to_coo(given, X));
    const Csr<double> D(given, 300, 300, A.row_offsets(), A.columns(), A.values());
    const Hybrid<double> E(given, 300, H.row_indices(), spadix::to_dense(given, H));
    spadix::spmm(given, 1, A, X, 0, Y);
    spadix::spmm_adjoint(given, A, X, Y, dA, Z);
    spadix::sddmm(given, 1, X, Y, 1, dA);
    spadix::sddmm_adjoint(given, X, X, dA, Y, Z);
    spadix::tanh_adjoint(given, X, H, Y);
    spadix::write_matrix_market(given, folder / "A.mtx", A);
    spadix::read_matrix_market<Csr<double>>(given, folder / "A.mtx");

    spadix::Adam adam(given, {}, A, X);
    adam.step(C, H);
    adam.save(folder / "state");
    adam.load(folder / "state");
    const auto f = spadix::value_and_grad(given, [](const Expr& x) { return sum(cos(x)); });
    spadix::Lbfgs(given, {}, X).step([&] { return f(X); });
  });
}

}  // namespace
}  // namespace test
