// The kernels of batches, against plain loops over the entries.
#include <spadix/ops/products/batched.hpp>

#include "support/containers.hpp"
#include "support/tools.hpp"

namespace test {
namespace {

using spadix::detail::Array;
using spadix::detail::Context;
using spadix::detail::Support;

/// Which axis lies where in memory. `padded` is by rows, with a gap after each.
enum class Order { by_members, by_rows, by_columns, padded };

/// Seeded numbers on the host, and the same in the instance's memory.
template <class Scalar>
struct Stack {
  Stack(Generator& random, int members, int rows, int cols, Order order = Order::by_members)
      : host(static_cast<std::size_t>(members) * rows * (cols + 1)) {
    for (double& item : host) item = random.value();
    view = view_of<Scalar>(host);
    array = spadix::detail::describe(view).values;
    const std::int64_t b = members;
    const std::int64_t m = rows;
    const std::int64_t n = order == Order::padded ? cols + 1 : cols;
    array.members = members;
    array.rows = rows;
    array.cols = cols;
    const bool is_left = order == Order::by_columns;
    array.member_stride = is_left ? 1 : order == Order::by_rows ? n : m * n;
    array.row_stride = is_left ? b : order == Order::by_rows ? b * n : n;
    array.col_stride = is_left ? b * m : 1;
  }

  double& operator()(int b, int i, int j) {
    return host[b % array.members * array.member_stride + i * array.row_stride +
                j * array.col_stride];
  }
  void scale(double beta) {
    for (int b = 0; b < array.members; ++b) {
      for (int i = 0; i < array.rows; ++i) {
        for (int j = 0; j < array.cols; ++j) (*this)(b, i, j) *= beta;
      }
    }
  }
  /// Also in the gaps, which a kernel must leave alone.
  testing::AssertionResult agrees() const {
    return near(values_of(view), host, 4 * tolerance_of<Scalar>);
  }

  std::vector<double> host;
  Vector<Scalar> view;
  Array array;
};

/// The members of the values, of the dense input and of the dense result.
struct Counts {
  int values;
  int x;
  int y;
};

template <class Scalar>
class BatchedProducts : public testing::Test {
 protected:
  void use(const Sample& sample, bool transposed) {
    rows = transposed ? sample.columns : sample.row_indices;
    columns = transposed ? sample.row_indices : sample.columns;
    with_container<Scalar>(sample, [&](const auto& A) {
      if constexpr (spadix::detail::is_sparse<std::decay_t<decltype(A)>>)
        support = {spadix::detail::describe(A).support.structure, transposed};
    });
  }

  /// Each of the three is computed from the other two, and then the adjoints together.
  void expect_products(Counts counts, int width, Order order, double alpha, double beta) {
    SCOPED_TRACE(testing::Message()
                 << counts.values << ", " << counts.x << " and " << counts.y << " members, width "
                 << width << ", order " << static_cast<int>(order) << ", beta " << beta);
    const int members = std::max({counts.values, counts.x, counts.y});
    const auto nnz = static_cast<int>(rows.size());
    const auto stack = [&](int count, std::int64_t height, int cols) {
      return Stack<Scalar>(random, count, static_cast<int>(height), cols, order);
    };
    auto a = stack(counts.values, 1, nnz);
    auto x = stack(counts.x, support.cols(), width);
    auto u = stack(counts.y, support.rows(), width);
    auto y = stack(counts.y, support.rows(), width);
    auto s = stack(counts.values, 1, nnz);
    const auto expect = [&](double factor, double kept) {
      y.scale(kept);
      s.scale(kept);
      for (int b = 0; b < members; ++b) {
        for (int p = 0; p < nnz; ++p) {
          for (int j = 0; j < width; ++j) {
            y(b, rows[p], j) += factor * a(b, 0, p) * x(b, columns[p], j);
            s(b, 0, p) += factor * u(b, rows[p], j) * x(b, columns[p], j);
          }
        }
      }
      EXPECT_TRUE(y.agrees());
      EXPECT_TRUE(s.agrees());
    };
    batched_spmm(ctx, alpha, {support, a.array}, x.array, beta, y.array);
    batched_sddmm(ctx, alpha, u.array, x.array, beta, {support, s.array});
    expect(alpha, beta);
    spadix::detail::fill(ctx, y.array, not_a_number);
    spadix::detail::fill(ctx, s.array, not_a_number);
    batched_spmm_and_sddmm(ctx, {support, a.array}, x.array, y.array, u.array, s.array);
    expect(1, 0);
  }

  static std::vector<Counts> all_counts(int n) {
    return {{n, n, n}, {1, n, n}, {n, 1, n}, {n, n, 1}, {1, 1, n}, {1, n, 1}, {n, 1, 1}};
  }

  Generator random{11};
  Context ctx = spadix::detail::make_context(exec());
  Support support;
  std::vector<int> rows;
  std::vector<int> columns;
};
using BatchScalars = testing::Types<float, double>;
TYPED_TEST_SUITE(BatchedProducts, BatchScalars);

TYPED_TEST(BatchedProducts, TakeEveryFormatLayoutAndCountOfMembers) {
  for (const Form form : sparse_forms) {
    for (const bool transposed : {false, true}) {
      this->use(this->random.sample(form, 13, 9, 0.4, Tidiness::messy), transposed);
      for (const Order order :
           {Order::by_members, Order::by_rows, Order::by_columns, Order::padded}) {
        for (const int width : {1, 3, 8, 21}) {
          const int members = std::vector{2, 3, 9, 19}[this->random.below(4)];
          for (const Counts counts : this->all_counts(members))
            this->expect_products(counts, width, order, -2, 0.5);
        }
      }
    }
  }
}

TYPED_TEST(BatchedProducts, TakeEmptyAndVeryWideOperands) {
  for (const double density : {0.0, 0.5}) {
    this->use(this->random.sample(Form::csr, 5, 4, density), false);
    for (const int width : {0, 300}) {
      for (const Counts counts : this->all_counts(3))
        this->expect_products(counts, width, Order::by_members, 1, 2);
    }
  }
  Stack<TypeParam> a(this->random, 0, 1, static_cast<int>(this->support.nnz()));
  Stack<TypeParam> x(this->random, 0, 4, 2);
  Stack<TypeParam> y(this->random, 1, 5, 2);
  batched_spmm(this->ctx, 1, {this->support, a.array}, x.array, 3, y.array);
  y.scale(3);
  EXPECT_TRUE(y.agrees());
}

TYPED_TEST(BatchedProducts, TakePatternsWhoseRowsAreMostlyEmpty) {
  this->use({Form::coo, 90, 6, {70, 70, 3, 70, 8, 8}, {1, 5, 0, 1, 2, 4}, {1, 1, 1, 1, 1, 1}, {}},
            false);
  for (const int width : {1, 8}) this->expect_products({9, 9, 9}, width, Order::by_rows, -2, 0.5);
}

TYPED_TEST(BatchedProducts, ShareOutLongRowsAndColumns) {
  constexpr int order = 4500;
  Sample arrow{Form::csr, order, order, {}, {}, {}, {}};
  for (int i = 0; i < order; ++i) {
    for (int j = 0; j < (i == 7 ? order : 0); ++j) arrow.add(i, j, 1);
    arrow.add(i, 3, 1);
    if (i % 3 == 0) arrow.add(i, this->random.below(order), 1);
  }
  for (const bool transposed : {false, true}) {
    this->use(arrow, transposed);
    for (const auto& [members, width] : {std::pair(9, 1), std::pair(10, 8)}) {
      for (const Counts& counts : {Counts{members, members, members}, Counts{members, members, 1}})
        this->expect_products(counts, width, Order::by_members, 1, 0);
    }
  }
}

TYPED_TEST(BatchedProducts, LaunchNoMoreKernelsForMoreMembers) {
  this->use(this->random.sample(Form::csr, 30, 20), true);
  const auto launches = [&](int members, int width) {
    const Recorder recorder;
    this->expect_products({members, members, members}, width, Order::by_members, 1, 0);
    return std::count_if(recorder.kernels.begin(), recorder.kernels.end(),
                         [](const std::string& label) { return label.find("spadix::") == 0; });
  };
  for (const int width : {1, 8}) {
    launches(16, width);
    EXPECT_EQ(launches(16, width), launches(64, width));
  }
}

}  // namespace
}  // namespace test
