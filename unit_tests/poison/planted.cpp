// Planted violations, each of which a sanitized build must stop.
#include <spadix/spadix.hpp>

#include "support/containers.hpp"
#include "support/tools.hpp"

namespace test {
namespace {

constexpr const char* report = "AddressSanitizer: use-after-poison";

template <class T>
T read_on_host(const T* element) {
  return *static_cast<const volatile T*>(element);
}

struct Increment {
  double* items;
  KOKKOS_FUNCTION void operator()(int k) const { items[k] += 1; }
};

void increment(const Vector<double>& x, int count) {
  Kokkos::parallel_for("test", Kokkos::RangePolicy<Exec>(0, count), Increment{x.data()});
}

class PoisonDeathTest : public testing::Test {
  void SetUp() override {
    if (!uses_poison()) GTEST_SKIP() << "it needs --poison";
    testing::GTEST_FLAG(death_test_style) = "threadsafe";  // OpenMP does not survive a fork
  }
};

TEST_F(PoisonDeathTest, StopsTheHostButNotKernelsOrCopies) {
  const auto x = view_of<double>({1, 2, 3});
  increment(x, 3);
  EXPECT_EQ(spadix::detail::make_context(exec()).read(x.data() + 2), 4);
  EXPECT_DEATH(read_on_host(x.data()), report);
  EXPECT_DEATH(x(2) = 0, report);
}

TEST_F(PoisonDeathTest, CoversTheLastElementOfAnySize) {
  EXPECT_DEATH(read_on_host(Vector<float>("test", 1).data()), report);
}

TEST_F(PoisonDeathTest, StopsAKernelThatOverrunsByOne) {
  EXPECT_DEATH(increment(view_of<double>({1, 2, 3}), 4), report);
}

TEST_F(PoisonDeathTest, CoversWhatTheLibraryAllocates) {
  const auto A = make<Csr<double>>(Mat{{1, 0}, {2, 3}});
  const auto f = [&](const spadix::Expr& x) { return sum(matmul(A, x)); };
  const auto gradient = std::get<0>(spadix::grad(exec(), f)(view_of<double>({1, 1})));
  EXPECT_DEATH(read_on_host(gradient.data()), report);
  EXPECT_DEATH(read_on_host(A.row_offsets().data()), report);
}

TEST_F(PoisonDeathTest, GoesOnDuringAndAfterARecording) {
  {
    const Recorder recorder;
    EXPECT_DEATH(read_on_host(view_of<int>({1, 2}).data()), report);
  }
  EXPECT_DEATH(read_on_host(view_of<int>({1, 2}).data()), report);
}

TEST(BoundsDeathTest, KokkosChecksTheIndicesOfViews) {
  testing::GTEST_FLAG(death_test_style) = "threadsafe";
  std::array<double, 4> memory{};
  const Dense<double> view(memory.data(), 2, 2);
  // Kokkos 3 throws, and later versions abort.
  EXPECT_DEATH([&]() noexcept { view(0, 2) = 1; }(), "bounds");
}

}  // namespace
}  // namespace test
