// Every op on operands of a million rows and columns, which would take 8 TB each if dense. The
// heavy ones get a twentieth of that many.
#include <numeric>
#include <spadix/grad/transforms.hpp>

#include "ops.hpp"
#include "support/containers.hpp"
#include "support/tools.hpp"

namespace test {
namespace {

/// Square operands are sparse, and share half their positions. The thin ones are dense.
Expr huge_operand(Role role, Form form, int size, int seed) {
  const auto [rows, cols] = shape_of(role, {size, size, 2});
  if (role == Role::scalar) return spadix::evaluate<Kokkos::View<double, Memory>>(exec(), 0.5);
  const auto varied = [&](const Expr& zeros) { return 0.5 + dropout(zeros + 0.25, 0.5, seed); };
  const auto matrix = [&](int height, int width) {
    return spadix::evaluate<Dense<double>>(exec(), varied(Dense<double>("zeros", height, width)));
  };
  if (!is_matrix(role))
    return spadix::evaluate<Vector<double>>(exec(), varied(Vector<double>("zeros", cols)));
  if (role != Role::m_by_n && role != Role::n_by_n) return matrix(rows, cols);
  if (form == Form::hybrid) return Hybrid<double>(exec(), rows, view_of<int>({0}), matrix(1, cols));
  Sample sample{form, rows, cols, {}, {}, {}, {}};
  for (long p = 0; p < size / 10; ++p) {
    const long row = form == Form::csr ? p / 2 * 20 : p / 2 * 7919 % rows;
    sample.add(static_cast<int>(row), static_cast<int>(p * 104729 * (1 + p % 2 * seed) % cols),
               0.5 + double((p + seed) % 7) / 8);
  }
  return expr_of(sample);
}

Coo<double> identity(int size) {
  std::vector<int> ramp(size);
  std::iota(ramp.begin(), ramp.end(), 0);
  return {exec(),
          size,
          size,
          view_of<int>(ramp),
          view_of<int>(ramp),
          view_of<double>(std::vector<double>(size, 1))};
}

using AtAMillion = testing::TestWithParam<std::tuple<std::size_t, Form>>;

TEST_P(AtAMillion, CostsWhatTheEntriesDoOrIsRefused) {
  const auto [index, form] = GetParam();
  const TableOp& op = table_ops()[index];
  SCOPED_TRACE(op.name);
  const bool heavy = (op.traits & is_heavy) != 0;
  const int size = heavy ? 50'000 : 1'000'000;
  Exprs x;
  for (const Role role : op.roles)
    x.push_back(huge_operand(role, form, size, static_cast<int>(x.size())));
  if ((op.traits & invertible) != 0)
    x[0] = spadix::evaluate<Csr<double>>(exec(), x[0] / 1e3 + identity(size));
  const std::function<Expr(const Exprs&)> loss = [&](const Exprs& a) {
    return sum(square(op.function.on_exprs(a)));
  };
  if ((op.traits & fills_in) != 0) {
    const char* refusal = (op.traits & is_small) != 0
                              ? "the order may be at most"
                              : "refusing to allocate a dense array of 1000000 x 1000000";
    EXPECT_ERROR(evaluated(loss(x)), refusal);
    return;
  }

  // Along multiples of the arguments, reverse and forward mode must give one slope, and reverse
  // over reverse and forward over forward one curvature.
  Exprs v;
  for (const Expr& a : x) v.push_back(with_values(a, values(a) * (1.0 + 3.0 * double(v.size()))));
  const auto slope = [&](const Exprs& at) {
    return std::get<1>(spadix::jvp(exec(), loss)(std::tie(at), std::tie(v)));
  };
  const auto along_v = [&](const Exprs& vectors) {
    Expr total = 0;
    for (std::size_t k = 0; k < x.size(); ++k) total += dot(values(vectors[k]), values(v[k]));
    return total;
  };
  const Recorder recorder;
  const double by_reverse = evaluated(along_v(std::get<0>(spadix::grad(exec(), loss)(x))))[0];
  const double by_forward = evaluated(slope(x))[0];
  const double curvature =
      evaluated(along_v(std::get<0>(spadix::hvp(exec(), loss)(std::tie(x), std::tie(v)))))[0];
  const double by_forward_twice =
      evaluated((op.traits & one_tangent) != 0
                    ? along_v(std::get<0>(spadix::grad(exec(), slope)(x)))
                    : std::get<1>(spadix::jvp(exec(), slope)(std::tie(x), std::tie(v))))[0];
  EXPECT_TRUE(near({by_reverse}, {by_forward}, 1e-9));
  EXPECT_TRUE(near({curvature}, {by_forward_twice}, 1e-8));

  // A few numbers for each stored entry, and for each row.
  const std::int64_t stored =
      (form == Form::hybrid ? size : size / 10) + ((op.traits & invertible) != 0 ? size : 0);
  EXPECT_LT(recorder.peak_bytes, (heavy ? 4 : 1) * (250 * stored + 200 * std::int64_t{size}));
}

INSTANTIATE_TEST_SUITE_P(Scale, AtAMillion,
                         testing::Combine(testing::Range<std::size_t>(0, table_ops().size()),
                                          testing::ValuesIn(sparse_forms)));

}  // namespace
}  // namespace test
