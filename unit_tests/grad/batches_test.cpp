#include <numeric>
#include <spadix/spadix.hpp>

#include "support/tensors.hpp"
#include "support/tools.hpp"
#include "table/batch_check.hpp"

namespace test {
namespace {

using testing::ElementsAre;

/// 0, 1, 2 and so on.
template <class Layout = Kokkos::LayoutRight>
Batch<double, Layout> counting(int members, int rows, int cols) {
  const Batch<double, Layout> view("counting", members, rows, cols);
  ComplexList list(view.size());
  std::iota(list.begin(), list.end(), 0.0);
  return filled(view, list);
}

std::vector<double> batch_elements(const Expr& x) {
  return list_of(spadix::evaluate<Batch<double>>(exec(), x));
}

Csr<double> upper_triangle() { return make<Csr<double>>(Mat{{1, 2}, {0, 3}}); }

TEST(Batches, MultiplyWithARowOfValuesEach) {
  const Csr<double> a = upper_triangle();
  const auto v = make<Dense<double>>(Mat{{1, 2, 3}, {4, 5, 6}});
  const auto x = filled(Batch<double>("x", 2, 2, 1), {1, 10, 2, 20});
  const auto product = [&](const Expr& own, const Expr& by) {
    return matmul(with_values(a, own), by);
  };
  const auto [y, pullback] = spadix::vjp<Batch<double>>(exec(), product)(v, x);
  EXPECT_THAT(list_of(y), ElementsAre(21, 30, 108, 120));
  const auto [dv, dx] = pullback(filled(Batch<double>("g", 2, 2, 1), {1, 2, 3, 4}));
  EXPECT_THAT(list_of(dv), ElementsAre(1, 10, 20, 6, 60, 80));
  EXPECT_THAT(list_of(dx), ElementsAre(1, 8, 12, 39));
}

TEST(Batches, SumTheGradientOfAnOperandThatTheyShare) {
  const auto loss = [](const Expr& a, const Expr& x, const Expr& bias) {
    return sum(matmul(a, x) + bias);
  };
  const auto [value, da, dx, dbias] = spadix::value_and_grad(exec(), loss)(
      upper_triangle(), counting<Kokkos::LayoutLeft>(3, 2, 2), view_of<double>({1, 2}));
  EXPECT_EQ(value, 27 + 5 * 39 + 18);
  EXPECT_THAT(list_of(da), ElementsAre(27, 39, 39));
  EXPECT_THAT(list_of(dx), ElementsAre(1, 1, 5, 5, 1, 1, 5, 5, 1, 1, 5, 5));
  EXPECT_THAT(list_of(dbias), ElementsAre(6, 6));
}

TEST(Batches, ReduceAlongEachAxis) {
  const Expr x = counting(2, 2, 3);
  EXPECT_THAT(evaluated(sum(x, 0)), ElementsAre(6, 8, 10, 12, 14, 16));
  EXPECT_THAT(evaluated(sum(x, 1)), ElementsAre(3, 5, 7, 15, 17, 19));
  EXPECT_THAT(evaluated(mean(x, -1)), ElementsAre(1, 4, 7, 10));
  EXPECT_THAT(evaluated(spadix::stored::max(x, 1)), ElementsAre(3, 4, 5, 9, 10, 11));
  EXPECT_THAT(evaluated(sum(x * x)), ElementsAre(506));
}

TEST(Reshape, AndPermuteMoveElementsAsNumPyDoes) {
  const Expr x = counting<Kokkos::LayoutLeft>(2, 2, 3);
  EXPECT_THAT(evaluated(reshape(x, {4, -1})), ElementsAre(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11));
  EXPECT_THAT(batch_elements(permute(x, {1, 0, 2})),
              ElementsAre(0, 1, 2, 6, 7, 8, 3, 4, 5, 9, 10, 11));
  EXPECT_THAT(batch_elements(permute(x, {2, 0, 1})),
              ElementsAre(0, 3, 6, 9, 1, 4, 7, 10, 2, 5, 8, 11));
  EXPECT_THAT(batch_elements(permute(x, {1, 2, 0})),
              ElementsAre(0, 6, 1, 7, 2, 8, 3, 9, 4, 10, 5, 11));
  EXPECT_THAT(batch_elements(permute(x, {-1, 1, 0})),
              ElementsAre(0, 6, 3, 9, 1, 7, 4, 10, 2, 8, 5, 11));
}

TEST(Reshape, LeavesAPullbackItsOwnCopy) {
  const auto x = view_of<double>({1, 2, 3, 4});
  const auto squares = [](const Expr& own) { return square(reshape(own, {2, 1, 2})); };
  const auto [y, pullback] = spadix::vjp<Batch<double>>(exec(), squares)(x);
  fill(x, 0);
  filled(y, {1, 1, 1, 1});
  EXPECT_THAT(list_of(std::get<0>(pullback(y))), ElementsAre(2, 4, 6, 8));
}

TEST(Reshape, LeavesAPullbackItsOwnCopyWhereTwoCancel) {
  const auto x = view_of<double>({1, 2, 3, 4});
  const auto cubes = [](const Expr& batch) {
    const Expr flat = reshape(batch, {4});
    return sum(flat * flat * flat);
  };
  const auto slopes = [&](const Expr& own) {
    return std::get<0>(spadix::grad(exec(), cubes)(reshape(own, {2, 1, 2})));
  };
  const auto [y, pullback] = spadix::vjp<Batch<double>>(exec(), slopes)(x);
  fill(x, 0);
  filled(y, {1, 1, 1, 1});
  EXPECT_THAT(list_of(std::get<0>(pullback(y))), ElementsAre(6, 12, 18, 24));
}

TEST(Reshape, GivesAnEmptyBatchMembersOfAnySize) {
  const auto loss = [](const Expr& batch, const Expr& shared) {
    return sum(reshape(batch * shared, {0, 1, 3}) * counting(1, 1, 3));
  };
  for (const int cols : {0, 2}) {
    const auto [value, d_batch, d_shared] =
        spadix::value_and_grad(exec(), loss)(counting(0, 2, cols), counting(1, 2, cols));
    EXPECT_EQ(value, 0);
    EXPECT_EQ(d_batch.size(), 0U);
    EXPECT_EQ(list_of(d_shared), std::vector<double>(d_shared.size(), 0));
    EXPECT_EQ(d_shared.extent_int(2), cols);
  }
}

TEST(Batches, NameTheOpThatWouldNeedThemDense) {
  const Expr u = counting(200, 2000, 1);
  EXPECT_ERROR(evaluated(sum(exp(matmul(u, transpose(u))))), "200 x 2000 x 2000 for exp:");
}

TEST(Batches, NameTheShapesThatDoNotFit) {
  const Expr x = counting(2, 2, 3);
  EXPECT_ERROR(x + counting(3, 2, 3), "2 x 2 x 3 and 3 x 2 x 3, whose batches do not broadcast");
  EXPECT_ERROR(matmul(counting(4, 1, 2), x), "4 x 1 x 2 and 2 x 2 x 3, whose batches do not");
  EXPECT_ERROR(reshape(x, {5, -1}), "2 x 2 x 3 and the new shape is {5, -1}");
  EXPECT_ERROR(reshape(x, {1, 2, 2, 3}), "at most three axes");
  EXPECT_ERROR(permute(x, {0, 1, 1}), "each of its 3 axes once");
  EXPECT_ERROR(evaluated(reshape(upper_triangle(), {4})), "write to_dense()");
  EXPECT_ERROR(spadix::evaluate<Csr<double>>(exec(), x), "name a view of rank 3");
  EXPECT_ERROR(with_values(upper_triangle(), x), "or for a batch members x 3");
}

TEST(Batches, NameTheIndicesThatDoNotFit) {
  const Expr x = counting(2, 2, 3);
  const auto zeros = [](const std::vector<std::int64_t>& shape) {
    return indices_in_shape(std::vector<int>(64), shape);
  };
  EXPECT_ERROR(take_rows(x, zeros({2, 2})),
               "2 x 2 x 3 and the indices are 2 x 2, but a result has");
  EXPECT_ERROR(take_rows(sum(x, 0), zeros({1, 2, 2})), "list the indices in a vector");
  EXPECT_ERROR(gather(x, 0, zeros({2, 3})), "2 x 2 x 3 and the indices are 2 x 3, but they must");
  EXPECT_ERROR(gather(x, 2, zeros({3, 2, 1})), "3 x 2 x 1, whose batches do not broadcast");
  EXPECT_ERROR(gather(x, 2, zeros({2, 3, 1})), "off axis 2, at most its extent");
  EXPECT_ERROR(gather(sum(x, 0), 1, zeros({1, 2, 1})), "they must have its rank");
  EXPECT_ERROR(scatter_add(x, 2, zeros({2, 1}), counting(3, 2, 1)), "the source is 3 x 2 x 1");
  EXPECT_ERROR(batch_elements(gather(x, 0, indices_in_shape({0, 2}, {2, 1, 1}))), "has 2 members");
  EXPECT_ERROR(cross_entropy(x, zeros({3, 2})), "a vector of 2 or 2 x 2, not 3 x 2");
  EXPECT_ERROR(embedding_bag(x, zeros({1, 1, 1}), ints({0, 1})), "are 1 x 1 x 1 but must be a");
  EXPECT_ERROR(concat_columns(x, counting(3, 2, 3)), "2 x 2 x 3 and 3 x 2 x 3, whose batches");
  EXPECT_ERROR(spadix::concat_rows(x, counting(3, 2, 3)), "2 x 2 x 3 and 3 x 2 x 3, whose batches");
  EXPECT_ERROR(mse(x, counting(3, 2, 3)), "2 x 2 x 3 and 3 x 2 x 3, whose batches");
  EXPECT_ERROR(softmax(x, 3), "2 x 2 x 3 and has no axis 3");
}

TEST(Batches, ComeFromATableOfIndices) {
  Generator random(1);
  const std::vector<int> items{4, 0, 2, 2, 1, 4};
  for (const std::int64_t width : {1, 2, 3, 4, 5, 40}) {
    const auto rows = [&](const Tensors& x) {
      std::vector<double> all;
      for (const int i : items)
        all.insert(all.end(), &x[0].elements[i * width], &x[0].elements[i * width] + width);
      return all;
    };
    const auto take = [&](const Exprs& x) {
      return take_rows(x[0], indices_in_shape(items, {3, 2}));
    };
    const Tensor table = random_tensor(random, {5, width});
    check_tensors(take, rows, {table}, width % 2 == 0);
    EXPECT_EQ(take({tensor_expr(table)}).extent(0), 3);
    if (width == 1) check_tensors(take, rows, {random_tensor(random, {5})});
  }
  const Expr v = view_of<double>({10, 11, 12, 13, 14});
  EXPECT_THAT(batch_elements(take_rows(v, indices_in_shape(items, {3, 1, 2}))),
              ElementsAre(14, 10, 12, 12, 11, 14));
}

TEST(Batches, ShareAnOperandAmongTheirOwnIndices) {
  const auto indices = indices_in_shape({2, 0, 1, 1}, {2, 2, 1});
  const Expr one = counting(1, 2, 3);
  EXPECT_THAT(batch_elements(gather(one, 2, indices)), ElementsAre(2, 3, 1, 4));
  EXPECT_THAT(batch_elements(scatter_add(one, 2, indices, 10)),
              ElementsAre(0, 1, 12, 13, 4, 5, 0, 11, 2, 3, 14, 5));
  EXPECT_THAT(
      batch_elements(spadix::gather(counting(2, 2, 3), 2, indices_in_shape({2, 0}, {1, 2, 1}))),
      ElementsAre(2, 3, 8, 9));
}

TEST(Batches, OfSparseProductsAreGatheredFrom) {
  const Expr a = with_values(upper_triangle(), make<Dense<double>>(Mat{{1, 2, 3}, {4, 5, 6}}));
  EXPECT_THAT(batch_elements(gather(matmul(a, a), 2, indices_in_shape({1, 0, 0, 1}, {2, 2, 1}))),
              ElementsAre(8, 0, 16, 36));
}

TEST(Batches, HaveEveryEntryThatOneMemberHas) {
  const Expr x = filled(Batch<double>("x", 2, 2, 2), {1, 0, 0, 0, -1, 0, 0, 2});
  const auto ones = [](const Expr& y) {
    return batch_elements(stored::map(y, [](const Expr&) { return Expr(1); }));
  };
  EXPECT_THAT(ones(to_csr(x)), ElementsAre(1, 0, 0, 1, 1, 0, 0, 1));
  EXPECT_THAT(batch_elements(to_coo(x)), ElementsAre(1, 0, 0, 0, -1, 0, 0, 2));
  EXPECT_THAT(ones(scatter_add(to_csr(x), 2, indices_in_shape({1, 0}, {2, 1, 1}), 5)),
              ElementsAre(1, 1, 0, 1, 1, 1, 0, 1));
}

TEST(Batches, DropOtherElementsOfEachMember) {
  constexpr std::ptrdiff_t size = std::ptrdiff_t{20} * 30;
  const Expr x = Expr(counting(3, 20, 30)) * 0 + 1;
  const std::vector<double> mask = batch_elements(dropout(x, 0.5, 9));
  const auto of_member = [&](int b) {
    return std::vector(mask.begin() + b * size, mask.begin() + (b + 1) * size);
  };
  EXPECT_EQ(of_member(0), evaluated(dropout(mean(x, 0), 0.5, 9)));
  for (int b = 0; b < 3; ++b) {
    const std::vector<double> own = of_member(b);
    EXPECT_NEAR(std::accumulate(own.begin(), own.end(), 0.0), size, 100);
    EXPECT_NEAR(std::inner_product(own.begin(), own.end(), of_member((b + 1) % 3).begin(), 0.0),
                size, 170);
  }
  for (const Form form : sparse_forms) {
    const Expr at = transpose(expr_of(Generator(3).sample(form, 30, 20)));
    const Expr expected = to_dense(at) * tensor_expr({{3, 20, 30}, mask});
    EXPECT_EQ(batch_elements(at * dropout(x, 0.5, 9)), batch_elements(expected));
    EXPECT_EQ(batch_elements(dropout(at * x, 0.5, 9)), batch_elements(expected));
  }
}

/// The members of a batch, as matrices.
Exprs members_of(const Expr& x) {
  const Expr rows = reshape(x, {x.extent(0), -1});
  Exprs all;
  for (std::int64_t b = 0; b < x.extent(0); ++b)
    all.push_back(reshape(spadix::slice_rows(rows, b, b + 1), {x.extent(1), x.extent(2)}));
  return all;
}

using OfFactors = std::function<Expr(const Expr&, const Expr&)>;

Expr total_over_members(const OfFactors& f, const Expr& u, const Expr& v) {
  Expr total = 0;
  const Exprs left = members_of(u);
  for (std::size_t b = 0; b < left.size(); ++b)
    total += f(left[b], v.rank() == 3 ? members_of(v)[b] : v);
  return total;
}

/// On factors whose product the guard would refuse.
class LargeBatch : public testing::Test {
 protected:
  static constexpr int n = 1500;
  static constexpr int members = 3;

  /// For a batch of right factors, and for a shared one.
  void expect_same(const OfFactors& of_batch, const OfFactors& as_loop) {
    spadix::Options options;
    options.max_dense_bytes = 1 << 20;
    for (const Expr& right : {v, mean(v, 0)}) {
      const auto results = [&](const OfFactors& f) {
        const auto [value, du, dv] = spadix::value_and_grad(exec(), f)(u, right);
        return tensor_elements(
            spadix::concat_columns({reshape(value, {1}) / n, reshape(du, {-1}), reshape(dv, {-1})}),
            options);
      };
      EXPECT_TRUE(near(results(of_batch), results(as_loop), 1e-10));
    }
    EXPECT_ERROR(tensor_elements(matmul(u, v), options), "refusing to allocate");
  }
  void expect_sum_of_members(const OfFactors& f, double factor = 1) {
    expect_same([&](const Expr& a, const Expr& b) { return factor * f(a, b); },
                [&](const Expr& a, const Expr& b) { return total_over_members(f, a, b); });
  }

  static Expr scattered_counts() {
    Sample s{Form::csr, n, n, {}, {}, {}, {}};
    for (int k = 0; k < 3 * n; ++k) s.add(k / 3, k * 7919 % n, 1 + k % 4);
    return expr_of(s);
  }

  Generator random{5};
  const Expr u = tensor_expr(random_tensor(random, {members, n, 2})) + 1.5;
  const Expr v = tensor_expr(random_tensor(random, {members, 2, n})) + 1.5;
  const Expr t = scattered_counts();
};

TEST_F(LargeBatch, HasALikelihoodAtItsCounts) {
  expect_sum_of_members([&](const Expr& a, const Expr& b) {
    return sum(2 * matmul(a, b)) / n - sum(t * log(matmul(a, b) + 1e-9));
  });
}

TEST_F(LargeBatch, HasAMaskedSoftmax) {
  const auto logits = [&](const Expr& a, const Expr& b) {
    return where(t, matmul(a, b), -infinity);
  };
  expect_sum_of_members([&](const Expr& a, const Expr& b) {
    return sum(square(matmul(softmax(logits(a, b)), a))) + sum(logsumexp(logits(a, b), -1));
  });
  const OfFactors squares = [&](const Expr& a, const Expr& b) {
    return sum(square(softmax(logits(a, b))));
  };
  expect_same(
      [&](const Expr& a, const Expr& b) { return norm(softmax(logits(a, b))); },
      [&](const Expr& a, const Expr& b) { return sqrt(total_over_members(squares, a, b)); });
  const OfFactors powers = [&](const Expr& a, const Expr& b) {
    return exp(logsumexp(logits(a, b)));
  };
  expect_same([&](const Expr& a, const Expr& b) { return log(powers(a, b)); },
              [&](const Expr& a, const Expr& b) { return log(total_over_members(powers, a, b)); });
}

TEST_F(LargeBatch, HasSquaredErrorsFromGramMatrices) {
  expect_sum_of_members([&](const Expr& a, const Expr& b) { return n * mse(matmul(a, b), t); },
                        members);
  const OfFactors squares = [&](const Expr& a, const Expr& b) {
    return sum(square(matmul(a, b) - t));
  };
  expect_same(
      [&](const Expr& a, const Expr& b) { return norm(matmul(a, b) - t); },
      [&](const Expr& a, const Expr& b) { return sqrt(total_over_members(squares, a, b)); });
}

TEST_F(LargeBatch, MultipliesInTheCheapestOrder) {
  expect_sum_of_members(
      [&](const Expr& a, const Expr& b) { return sum(sin(matmul(matmul(a, b), a) / n)); });
}

TEST_F(LargeBatch, IsSummedOverItsMembersByItsFactors) {
  const auto loss = [&](const Expr& y) { return n * mse(y, t) + sum(y - t) / n + sum(t * log(y)); };
  const OfFactors product = [](const Expr& a, const Expr& b) { return matmul(a, b); };
  expect_same([&](const Expr& a, const Expr& b) { return loss(mean(matmul(a, b), 0)); },
              [&](const Expr& a, const Expr& b) {
                return loss(total_over_members(product, a, b) / members);
              });
}

TEST_F(LargeBatch, IsReducedOverItsMembersOnlyWhereItIsRead) {
  const OfFactors powers = [](const Expr& a, const Expr& b) { return exp(matmul(a, b)); };
  const OfFactors weighted = [](const Expr& a, const Expr& b) {
    return exp(matmul(a, b)) * matmul(a, b);
  };
  expect_same(
      [&](const Expr& a, const Expr& b) {
        const Expr y = matmul(a, b);
        return sum(t * logsumexp(y, 0)) + sum(t * softmax(y, 0) * y);
      },
      [&](const Expr& a, const Expr& b) {
        const Expr total = total_over_members(powers, a, b);
        return sum(t * log(total)) + sum(t * total_over_members(weighted, a, b) / total);
      });
}

TEST_F(LargeBatch, IsGatheredFromWithIndicesForEachMember) {
  std::vector<int> items(std::size_t{members} * n);
  for (int& item : items) item = random.below(n);
  expect_same(
      [&](const Expr& a, const Expr& b) {
        return sum(sin(gather(matmul(a, b), 2, indices_in_shape(items, {members, n, 1}))));
      },
      [&](const Expr& a, const Expr& b) {
        auto next = items.begin();
        const OfFactors own = [&](const Expr& left, const Expr& right) {
          next += n;
          return sum(sin(gather(matmul(left, right), 1, Ints{2, n, 1, {next - n, next}})));
        };
        return total_over_members(own, a, b);
      });
}

TEST(Batches, OfLookupsAddUpAsALoopDoes) {
  Generator random(2);
  const Ints indices = picks(40, 6);
  const Ints offsets = ints({0, 11, 11, 40});
  for (const std::int64_t width : {3, 9}) {
    const Expr tables = tensor_expr(random_tensor(random, {3, 6, width}));
    const Expr weights = tensor_expr(random_tensor(random, {3, 1, 40}));
    // More lookups of one table than a launch has arrays.
    const OfFactors bags = [&](const Expr& w, const Expr& table) {
      const Expr own = w.rank() == 3 ? reshape(w, {3, 40}) : reshape(w, {40});
      Expr total = sum(sin(embedding_bag(table, indices, offsets, Reduce::sum, own)));
      for (int k = 1; k < 10; ++k) total += sum(cos(take_rows(table, picks(k, 6))));
      return total;
    };
    const OfFactors labelled = [&](const Expr&, const Expr& table) {
      const Ints labels = picks(6, width);
      const Expr both = cross_entropy(table, labels) +
                        cross_entropy(table, labels, spadix::IgnoredIndex(labels.items[0]));
      return table.rank() == 3 ? 3 * both : both;
    };
    const auto slopes = [&](const OfFactors& f, const Expr& table) {
      const auto [dw, dtable] = spadix::grad(exec(), f)(weights, table);
      return evaluated(concat_columns(reshape(dw, {-1}), reshape(dtable, {-1})));
    };
    for (const OfFactors& f : {bags, labelled}) {
      const OfFactors loop = [&](const Expr& w, const Expr& x) {
        return total_over_members(f, w, x);
      };
      EXPECT_TRUE(near(slopes(f, tables), slopes(loop, tables), 1e-13));
    }
    const OfFactors shared = [&](const Expr& w, const Expr& table) {
      const Expr own = w.rank() == 3 ? w : reshape(w, {40});
      return sum(sin(embedding_bag(table, indices, offsets, Reduce::sum, own)));
    };
    const OfFactors loop = [&](const Expr& w, const Expr& x) {
      return total_over_members(shared, w, x);
    };
    const Expr table = tensor_expr(random_tensor(random, {6, width}));
    EXPECT_TRUE(near(slopes(shared, table), slopes(loop, table), 1e-13));
  }
}

TEST(Batches, AssembleMoreContributionsThanACacheHolds) {
  constexpr int count = 600'000;
  constexpr int rows = 1000;
  std::vector<int> places(count);
  for (int k = 0; k < count; ++k) places[k] = k % 997 * 13 % rows;
  const auto indices = view_of<int>(places);
  const Coo<double> like(exec(), rows, rows, indices, indices, Vector<double>("values", count));
  Generator random(4);
  const auto local = random_view<Dense<double>>(random, 2, count);
  const auto loss = [&](const Expr& v) { return sum(square(assemble(like, v))) / 2; };
  const std::vector<double> given = values_of(local);
  std::vector<double> sums(std::size_t{2} * rows);
  const auto sum_of = [&](int k) -> double& { return sums[k / count * rows + places[k % count]]; };
  for (int k = 0; k < 2 * count; ++k) sum_of(k) += given[k];
  std::vector<double> expected(given.size());
  for (int k = 0; k < 2 * count; ++k) expected[k] = sum_of(k);
  EXPECT_TRUE(near(values_of(std::get<0>(spadix::grad(exec(), loss)(local))), expected));
}

TEST(Batches, KeepTheirPlanWhileValuesIndicesAndSeedsChange) {
  Generator random(6);
  const auto a = make<Csr<double>>(random.sample(Form::csr, 5, 5));
  const auto v = random_view<Dense<double>>(random, 3, a.nnz());
  const auto x = random_view<Batch<double, Kokkos::LayoutLeft>>(random, 3, 5, 2);
  const Batch<int> labels("labels", 3, 5, 1);
  std::uint64_t seed = 0;
  const auto loss = [&](const Expr& own, const Expr& by) {
    const Expr y = matmul(stored::softmax(with_values(a, own)), dropout(by, 0.25, seed));
    return sum(gather(softmax(y, 0), 2, labels)) + sum(square(stored::max(y, 0)));
  };
  const auto kept = spadix::value_and_grad(exec(), loss);
  for (; seed < 8; ++seed) {
    set_values(v, values_of(random_view<Dense<double>>(random, 3, a.nnz())));
    if (seed == 5) Kokkos::deep_copy(labels, 1);
    const auto [value, dv, dx] = kept(v, x);
    const auto [fresh, fresh_dv, fresh_dx] = spadix::value_and_grad(exec(), loss)(v, x);
    EXPECT_EQ(value, fresh);
    EXPECT_EQ(list_of(dv), list_of(fresh_dv));
    EXPECT_EQ(list_of(dx), list_of(fresh_dx));
    const auto pullback = std::get<1>(spadix::vjp(exec(), loss)(v, x));
    for (int call = 0; call < 3; ++call)
      EXPECT_TRUE(near(list_of(std::get<1>(pullback(1.0))), list_of(dx), 1e-13));
    if (seed != 4) continue;
    kept(v, x);
    const Recorder recorder;
    kept(v, x);
    EXPECT_THAT(recorder.allocations, testing::IsEmpty());
  }
}

}  // namespace
}  // namespace test
