// Products with one column. A CPU rewrites a pattern that comes back, which may change no bit.
#include <algorithm>
#include <set>
#include <spadix/backends/cpu/one_column.hpp>
#include <spadix/ops/products/spmm_update.hpp>
#include <spadix/ops/spmm.hpp>

#include "support/check.hpp"
#include "support/containers.hpp"
#include "support/tools.hpp"

namespace test::spmv {
namespace {

namespace detail = spadix::detail;
using spadix::spmm;
using testing::Contains;
using Kind = detail::BundleSection::Kind;

bool is_on_tiles() { return !uses_teams() && !detail::has_device; }

/// Builds a matrix row by row, with values whose products must be rounded.
struct Rows {
  explicit Rows(int cols) : sample{Form::csr, 0, cols, {}, {}, {}, {}} {}

  double value() { return static_cast<float>(random.value() / 3); }
  std::vector<double> vector(int size) {
    std::vector<double> items(size);
    for (double& item : items) item = value();
    return items;
  }
  /// `count` rows of `length` entries, each the one before moved by `shift` columns.
  void add(int count, int length, int shift = 0) {
    std::vector<int> columns(length);
    for (int& column : columns) column = random.below(sample.cols - count * shift);
    for (int k = 0; k < count; ++k, ++sample.rows) {
      for (const int column : columns) sample.add(sample.rows, column + k * shift, value());
    }
  }
  void add_uneven(int count, int longest) {
    while (count-- > 0) add(1, random.below(longest + 1));
  }

  Sample sample;
  Generator random{5};
};

/// Every kind of section, at each length of its last vector and with rows left over.
Rows every_kind(int cols) {
  Rows rows(cols);
  for (const int length : {1, 2, 3, 4, 5, 7, 9, 10, 27, 256, 257}) {
    rows.add(length < 20 ? 71 : 6, length, 1);
    for (int count = 2; count <= 5; ++count) rows.add(count, length);
  }
  rows.add_uneven(1300, 3);
  rows.add_uneven(300, 30);
  rows.add(1, 700);
  rows.add_uneven(30, 140);
  rows.add(3, 0);
  return rows;
}

template <class Scalar>
class Spmv : public testing::Test {
 protected:
  /// Checks `got` = -2 A x + y / 2, or the same with the transpose, against plain sums.
  static void expect_product(const Sample& a, bool transposed, const std::vector<double>& x,
                             const std::vector<double>& y, const std::vector<double>& got) {
    std::vector<long double> sums(y.size());
    std::vector<double> sizes(y.size(), 1);
    for (std::size_t p = 0; p < a.values.size(); ++p) {
      const int i = transposed ? a.columns[p] : a.row_indices[p];
      const double term = a.values[p] * x[transposed ? a.row_indices[p] : a.columns[p]];
      sums[i] += term;
      sizes[i] += std::abs(term);
    }
    for (std::size_t i = 0; i < y.size(); ++i) {
      ASSERT_NEAR(got[i], static_cast<double>(-2 * sums[i] + y[i] / 2),
                  8 * std::numeric_limits<Scalar>::epsilon() * sizes[i])
          << "row " << i;
    }
  }

  /// Multiplies until the pattern is rewritten, and returns the kernels after the first product.
  template <class Sparse = Csr<Scalar>>
  static std::vector<std::string> expect_repeats(Rows rows, bool transposed = false) {
    Sample& a = rows.sample;
    const auto A = make<Sparse>(a);
    const std::vector<double> x = rows.vector(transposed ? a.rows : a.cols);
    const std::vector<double> y = rows.vector(transposed ? a.cols : a.rows);
    const auto X = view_of<Scalar>(x);
    const auto Y = view_of<Scalar>(y);
    const auto product = [&] {
      set_values(Y, y);
      transposed ? spmm(exec(), -2, spadix::transposed(A), X, 0.5, Y)
                 : spmm(exec(), -2, A, X, 0.5, Y);
      return values_of(Y);
    };
    const std::vector<double> first = product();
    expect_product(a, transposed, x, y, first);
    const Recorder recorder;
    for (int k = 0; k < detail::OneColumn::plain_products; ++k) EXPECT_TRUE(product() == first);
    a.values = rows.vector(static_cast<int>(a.values.size()));
    set_values(A, a.values);
    expect_product(a, transposed, x, y, product());
    EXPECT_THAT(recorder.allocations,
                testing::Each(testing::AnyOf("spadix::spmm::pieces", "spadix::spmm::ones")));
    return recorder.kernels;
  }
};
using SpmvScalars = testing::Types<float, double>;
TYPED_TEST_SUITE(Spmv, SpmvScalars);

TYPED_TEST(Spmv, BundlesKeepEveryBit) {
  for (const int cols : {900, 70'000}) {
    const auto kernels = this->expect_repeats(every_kind(cols));
    if (is_on_tiles()) {
      EXPECT_EQ(std::count(kernels.begin(), kernels.end(), "spadix::spmm::bundle"), 1);
    }
  }
}

TYPED_TEST(Spmv, PaddingReadsNeitherOtherRowsNorOtherColumns) {
  Rows rows = every_kind(900);
  Sample& a = rows.sample;
  const auto is_spoilt = [](int row) { return row % 3 == 0; };
  for (std::size_t p = 0; p < a.values.size(); ++p) {
    if (is_spoilt(a.row_indices[p])) a.values[p] = not_a_number;
  }
  std::vector<double> x = rows.vector(a.cols);
  x[0] = infinity;
  std::vector<bool> is_finite(a.rows, true);
  for (std::size_t p = 0; p < a.values.size(); ++p) {
    if (is_spoilt(a.row_indices[p]) || a.columns[p] == 0) is_finite[a.row_indices[p]] = false;
  }
  const auto A = make<Csr<TypeParam>>(a);
  const auto X = view_of<TypeParam>(x);
  const auto Y = view_of<TypeParam>(std::vector<double>(a.rows, not_a_number));
  for (int k = 0; k <= detail::OneColumn::plain_products; ++k) {
    spmm(exec(), 1, A, X, 0, Y);
    const std::vector<double> y = values_of(Y);
    for (int i = 0; i < a.rows; ++i) ASSERT_EQ(std::isfinite(y[i]), is_finite[i]) << i;
  }
}

TYPED_TEST(Spmv, AddsTwoVectorsInTheSamePass) {
  Rows rows = every_kind(900);
  const auto A = make<Csr<TypeParam>>(rows.sample);
  const std::vector<double> x = rows.vector(900);
  const std::vector<double> u = rows.vector(rows.sample.rows);
  std::vector<double> v = rows.vector(rows.sample.rows);
  const auto column = [](const std::vector<double>& items) {
    return detail::describe(view_of<TypeParam>(items)).values.transposed();
  };
  const detail::Array U = column(u);
  const detail::Array V = column(v);
  const auto Y = view_of<TypeParam>(u);
  for (std::size_t i = 0; i < v.size(); ++i) v[i] = u[i] - 4 * v[i];
  for (int k = 0; k <= detail::OneColumn::plain_products; ++k) {
    detail::spmm_update(detail::make_context(exec()), -2, detail::describe(A), column(x), {0.5, &U},
                        {-2, &V}, detail::describe(Y).values.transposed());
    this->expect_product(rows.sample, false, x, v, values_of(Y));
  }
}

TYPED_TEST(Spmv, TakesAnyOrderAndStrides) {
  Rows rows = every_kind(900);
  const Sample a = rows.sample;
  rows.sample.form = Form::coo;
  std::reverse(rows.sample.row_indices.begin(), rows.sample.row_indices.end());
  this->template expect_repeats<Coo<TypeParam>>(rows);

  const auto A = make<Csr<TypeParam>>(a);
  for (const bool transposed : {false, true}) {
    const auto X = make<Strided<TypeParam>>(rows.random.matrix(transposed ? a.rows : a.cols, 1));
    const auto Y = make<Strided<TypeParam>>(rows.random.matrix(transposed ? a.cols : a.rows, 1));
    for (int k = 0; k <= detail::OneColumn::plain_products; ++k) {
      const std::vector<double> y = values_of(Y);
      transposed ? spmm(exec(), -2, spadix::transposed(A), X, 0.5, Y)
                 : spmm(exec(), -2, A, X, 0.5, Y);
      this->expect_product(a, transposed, values_of(X), y, values_of(Y));
    }
  }
}

TYPED_TEST(Spmv, SharesOutARowThatHasMostEntries) {
  Rows rows(500);
  rows.add_uneven(50, 9);
  rows.add(1, 40'001);
  this->expect_repeats(rows);
}

TYPED_TEST(Spmv, ATransposeScattersUnlessItsColumnsOutweighItsEntries) {
  Rows band(9000);
  for (int& i = band.sample.rows; i < 8000; ++i) {
    for (const int j : {0, 1, 2, 40, 41}) band.sample.add(i, 300 + i + j, band.value());
  }
  for (const Rows& rows : {every_kind(900), band, every_kind(70'000)}) {
    const auto kernels = this->expect_repeats(rows, true);
    if (is_on_tiles()) {
      EXPECT_THAT(kernels, Contains(rows.sample.cols > 9000 ? "spadix::spmm::rows"
                                                            : "spadix::spmm::columns"));
    }
  }
}

using SpmvLarge = Spmv<double>;

TEST_F(SpmvLarge, CopiesAFarVectorWithItsMostReadElementsFirst) {
  Rows rows(270'001);
  rows.add_uneven(22'000, 200);
  for (std::size_t p = 0; p < rows.sample.columns.size(); p += 7) rows.sample.columns[p] %= 100;
  const auto kernels = expect_repeats(rows);
  if (is_on_tiles()) {
    EXPECT_THAT(kernels, Contains("spadix::spmm::hot_elements"));
  }
}

TEST(RowBundles, HaveEveryKindAndStopWhereTheMemoryEnds) {
  const auto borrowed = [](auto& items) {
    using Item = typename std::decay_t<decltype(items)>::value_type;
    return detail::Buffer<Item>(items.data(), [](Item*) {});
  };
  for (const int cols : {900, 70'000}) {
    Sample a = every_kind(cols).sample;
    std::vector<detail::Offset> offsets;
    for (int i = 0; i <= a.rows; ++i) {
      offsets.push_back(std::lower_bound(a.row_indices.begin(), a.row_indices.end(), i) -
                        a.row_indices.begin());
    }
    const detail::RowGroups groups{a.rows, offsets.back(), borrowed(offsets), borrowed(a.columns),
                                   nullptr};
    const detail::Offset bytes = detail::bundle_bytes(a.rows, cols, groups.entries);
    std::vector<char> memory(bytes);
    for (const int lanes : {2, 4}) {
      for (const detail::Offset room : {bytes, bytes / 4}) {
        const auto bundles = detail::bundle_rows(groups, 0, a.rows, lanes, memory.data(), room);
        EXPECT_LE(bundles.end - bundles.begin, room);
        EXPECT_EQ(bundles.end_row == a.rows, room == bytes);
        std::set<Kind> kinds;
        bool has_wide = false;
        detail::Offset rows = 0;
        for (const char* next = bundles.begin; next < bundles.end;) {
          const auto& section = *reinterpret_cast<const detail::BundleSection*>(next);
          kinds.insert(section.kind);
          has_wide |= section.kind == Kind::mixed && !section.is_narrow;
          rows += section.rows;
          next += section.bytes;
        }
        EXPECT_EQ(rows, bundles.end_row);
        if (room < bytes) continue;
        EXPECT_EQ(kinds.size(), 4U);
        EXPECT_EQ(has_wide, cols > 900);
      }
    }
  }
}

}  // namespace
}  // namespace test::spmv
