// A user's unqualified call with one of spadix's objects finds nothing of spadix::detail.
#include <spadix/spadix.hpp>

#include "support/containers.hpp"

namespace test {
namespace {

/// Its namesake in spadix::detail would make the calls below ambiguous.
template <class T>
std::string flattened(const T& /*x*/) {
  return "the user's";
}

TEST(Lookup, LeavesUsersTheirOwnNames) {
  const auto A = make<Csr<double>>(Mat{{1}});
  const auto f = [](const spadix::Expr& x) { return sum(x); };
  const Exec instance;
  const std::vector found{flattened(A),
                          flattened(A.pattern()),
                          flattened(spadix::transposed(A)),
                          flattened(spadix::gradient_as<Coo<double>>(A.values())),
                          flattened(spadix::grad(instance, f)),
                          flattened(std::get<1>(spadix::vjp(instance, f)(A))),
                          flattened(spadix::Adam(instance, {}, A))};
  EXPECT_THAT(found, testing::Each("the user's"));
}

}  // namespace
}  // namespace test
