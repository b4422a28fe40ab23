// What the manual's code takes for granted. Its tests are outside the namespace `test`, so that the
// code finds only the names that it would in a user's program.
#pragma once

#include <spadix/spadix.hpp>

#include "support/containers.hpp"

namespace manual {

using spadix::Expr;
using test::make;
using test::Mat;
using test::values_of;
using test::view_of;

using Sparse = test::Csr<double>;
using Matrix = test::Dense<double>;

struct Manual : testing::Test {
  const Kokkos::DefaultExecutionSpace exec{};
};

/// Whether a view's elements by rows, or a sparse matrix's stored values, are these.
template <class T>
testing::AssertionResult holds(const T& x, const std::vector<double>& expected,
                               double tolerance = 1e-12) {
  return test::near(values_of(x), expected, tolerance);
}

}  // namespace manual
