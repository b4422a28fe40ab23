// A failed allocation, or an exception from the user's code, leaks nothing and spoils nothing.
#include <spadix/spadix.hpp>

#include "heap.hpp"
#include "support/containers.hpp"

namespace test {
namespace {

using spadix::Expr;
using Numbers = std::vector<double>;

/// The library's part of a job, which returns how to read its result. That is kept apart, since the
/// tests' own copies are not written to survive a failure.
using Job = std::function<std::function<Numbers()>()>;

// Kokkos 4 and 5 leak or abort if they cannot copy a view's label, which is shorter than this.
constexpr std::size_t smallest_to_fail = KOKKOS_VERSION >= 40000 ? 64 : 0;

/// Fails each allocation of a new job in turn. The job must then work when it is tried again.
void fail_each_allocation(const std::function<Job()>& make_job) {
  const Numbers expected = make_job()()();
  std::int64_t errors = 0;
  for (std::int64_t count = 0, failed = 1; failed != 0; ++count) {
    const std::int64_t before = heap::use().bytes;
    {
      const Job job = make_job();
      std::function<Numbers()> result;
      heap::fail_after(count, smallest_to_fail);
      try {
        result = job();
      } catch (const std::bad_alloc&) {
        ++errors;
      } catch (const spadix::Error&) {
        ++errors;
      }
      failed = heap::stop_failing() ? 1 : 0;
      ASSERT_EQ((result ? result : job())(), expected) << "after allocation " << count << " failed";
    }
    ASSERT_EQ(heap::use().bytes, before) << "after allocation " << count << " failed";
  }
  EXPECT_GT(errors, 10);
}

struct Inputs {
  Generator random{1};
  Coo<double> A = make<Coo<double>>(random.sample(Form::coo, 6, 6, 0.5, Tidiness::messy));
  Hybrid<double> H = make<Hybrid<double>>(random.sample(Form::hybrid, 6, 6));
  Dense<double> X = make<Dense<double>>(random.matrix(6, 3));
  Dense<double> Y = make<Dense<double>>(random.matrix(6, 3));
  Vector<int> rows = view_of<int>({4, 0, 4});
};

template <class Result>
std::function<Numbers()> reader(const Result& result) {
  return [result] { return values_of(result); };
}

TEST(FailedAllocations, InContainersAndEagerKernels) {
  fail_each_allocation([]() -> Job {
    return [in = Inputs()] {
      const Coo<double> B(exec(), 6, 6, in.A.row_indices(), in.A.columns(), in.A.values());
      const auto C = spadix::to_csr(exec(), spadix::transposed(B));
      spadix::sddmm(exec(), 1, in.X, in.X, 1, C);
      spadix::add(exec(), in.A, in.H, C);
      spadix::spmm(exec(), 1, spadix::to_hybrid(exec(), C), in.X, 0, in.Y);
      return reader(in.Y);
    };
  });
}

TEST(FailedAllocations, InAGradient) {
  fail_each_allocation([]() -> Job {
    const Inputs in;
    const auto f = spadix::value_and_grad(exec(), [in](const Expr& a, const Expr& x) {
      const auto step =
          spadix::checkpoint([&](const Expr& u) { return tanh(matmul(a + in.H, u)); });
      const Expr y = solve_triangular(a, step(x), spadix::Triangle::lower, spadix::Diagonal::unit);
      return norm(take_rows(y, in.rows)) + sum(matmul(a, a));
    });
    return [in, f] { return reader(std::get<1>(f(in.A, in.X))); };
  });
}

TEST(FailedAllocations, InAPullback) {
  fail_each_allocation([]() -> Job {
    const auto f =
        spadix::vjp(exec(), [](const Expr& a, const Expr& x) { return matmul(a, exp(x)); });
    return [in = Inputs(), f] { return reader(std::get<0>(std::get<1>(f(in.A, in.X))(in.Y))); };
  });
}

TEST(FailedAllocations, InAnOptimizersStepChangeNothing) {
  fail_each_allocation([]() -> Job {
    const Inputs in;
    const auto sgd = std::make_shared<spadix::Sgd>(exec(), spadix::SgdOptions{0.5}, in.X, in.A);
    return [in, sgd] {
      auto result = reader(in.X);
      sgd->set_options({0.5, 0.9});
      sgd->step(in.Y, in.H);
      return result;
    };
  });
}

TEST(FailedAllocations, InReadingAFile) {
  const Folder folder;
  const std::string path = folder / "A.mtx";
  spadix::write_matrix_market(exec(), path, Inputs().A);
  fail_each_allocation([&]() -> Job {
    return [&] { return reader(spadix::read_matrix_market<Csr<double>>(exec(), path)); };
  });
}

struct UsersOwn {};

TEST(UsersExceptions, PassThroughFromEveryCallbackAndLeakNothing) {
  const auto A = make<Csr<double>>(Mat{{1, 0}, {0, 1}});
  int until_throw = -1;
  const auto maybe_throw = [&] {
    if (until_throw-- == 0) throw UsersOwn();
  };
  spadix::CustomOp<double> zero("zero");
  zero.forward = [&](auto&&...) { maybe_throw(); };
  zero.adjoint = [&](auto&&...) { maybe_throw(); };
  zero.tangent = [&](auto&&...) { maybe_throw(); };
  zero.curvature = [&](auto&&...) { maybe_throw(); };
  spadix::Solver<double> identity;
  identity.solve = identity.solve_transposed = [&](const auto&, const auto& b, const auto& x) {
    maybe_throw();
    spadix::convert(exec(), b, x);
  };
  const auto loss = [&](const Expr& x) {
    const Expr mapped =
        spadix::stored::map(x, [&](const Expr& u) { return maybe_throw(), sin(u); });
    const Expr y =
        spadix::checkpoint([&](const Expr& u) { return maybe_throw(), u + zero(u); })(mapped);
    maybe_throw();
    return sum(square(solve(A, y, identity)));
  };
  const auto x = view_of<double>({0.5, 1});
  const std::vector<std::function<std::function<Numbers()>()>> transforms{
      [&] { return [x, f = spadix::grad(exec(), loss)] { return values_of(std::get<0>(f(x))); }; },
      [&] {
        return [x, f = spadix::vjp(exec(), loss)] {
          return values_of(std::get<0>(std::get<1>(f(x))(1)));
        };
      },
      [&] {
        return [x, f = spadix::jvp(exec(), loss)] {
          return values_of(std::get<1>(f(std::tuple(x), std::tuple(x))));
        };
      },
      [&] {
        return [x, f = spadix::hvp(exec(), loss)] {
          return values_of(std::get<0>(f(std::tuple(x), std::tuple(x))));
        };
      }};
  for (const auto& make_call : transforms) {
    until_throw = -1;
    const Numbers expected = make_call()();
    const int callbacks = -1 - until_throw;
    ASSERT_GE(callbacks, 7);
    for (int k = 0; k < callbacks; ++k) {
      const std::int64_t before = heap::use().bytes;
      {
        const auto call = make_call();
        until_throw = k;
        EXPECT_THROW(call(), UsersOwn);
        EXPECT_EQ(call(), expected);
      }
      EXPECT_EQ(heap::use().bytes, before) << "from callback " << k;
    }
  }
}

}  // namespace
}  // namespace test
