// Each pass alone, on graphs that are built from terms.
#include <spadix/grad/ir/pattern_memo.hpp>
#include <spadix/grad/passes/bounds.hpp>
#include <spadix/grad/passes/differentiate.hpp>
#include <spadix/grad/passes/fuse.hpp>
#include <spadix/grad/passes/lower.hpp>
#include <spadix/grad/passes/reuse.hpp>
#include <spadix/grad/passes/simplify.hpp>
#include <spadix/grad/passes/split.hpp>
#include <spadix/grad/rules/arithmetic.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/gate.hpp>
#include <spadix/grad/rules/products.hpp>
#include <spadix/grad/rules/pullback.hpp>
#include <spadix/grad/rules/sums.hpp>
#include <spadix/grad/runtime/run.hpp>
#include <spadix/grad/transforms.hpp>

#include "support/check.hpp"
#include "support/containers.hpp"

namespace test {
namespace {

namespace sd = spadix::detail;
namespace term = sd::term;
using sd::Term;
using sd::Terms;
using testing::Contains;
using testing::ElementsAre;
using testing::Not;
using testing::UnorderedElementsAre;

class Passes : public testing::Test {
 protected:
  static Term leaf(const Mat& x) {
    return term::input(sd::describe(make<Dense<double>>(x)).values);
  }

  sd::Support pattern(int rows, int cols, double density) {
    return sd::describe(
               make<Csr<double>>(random.sample(Form::csr, rows, cols, density, Tidiness::clean)))
        .support;
  }

  /// In the order in which they would run, without those of constants.
  static std::vector<std::string> kernels(const Terms& roots) {
    std::vector<std::string> names;
    for (const Term& step : sd::Plan(roots).steps) {
      if (!step->is_view() && step->op->kind != sd::Op::Kind::output && !step->inputs.empty())
        names.emplace_back(step->op->name());
    }
    return names;
  }

  std::vector<double> numbers(const Terms& roots) const {
    std::vector<double> all;
    for (const sd::Array& result : sd::run(setting.ctx, sd::Plan(roots))) {
      const sd::Array packed = sd::contiguous(setting.ctx, result);
      for (const double x : setting.ctx.read(packed.as<const double>(), packed.size()))
        all.push_back(x);
    }
    return all;
  }

  sd::Setting setting{sd::make_context(exec()),
                      {},
                      std::make_shared<sd::PatternMemo>(),
                      sd::ScalarType::float64,
                      1e6};
  Generator random{1};
  Term u = leaf(random.matrix(600, 3));
  Term v = leaf(random.matrix(3, 600));
  Term product = term::gemm(u, v);
  sd::Support mask = pattern(600, 600, 0.001);
};

TEST_F(Passes, LowerAsksForDerivativesAndPatternsAndRunsNeither) {
  const Expr x = view_of<double>({0, 2});
  const auto [slope] = spadix::grad(exec(), [](const Expr& y) { return sum(square(y)); })(x);
  sd::Lowering lowering(setting, "test", {slope, to_csr(exp(x))});
  const auto question = lowering.advance();
  ASSERT_TRUE(question.has_value());
  EXPECT_THAT(kernels({question->x}), ElementsAre("exp"));
  const sd::Support answer = pattern(1, 2, 1);
  lowering.answer(question->x, answer);
  EXPECT_FALSE(lowering.advance().has_value());
  const sd::Values results = lowering.results();
  EXPECT_THAT(kernels({results[0].term}), ElementsAre("square", "sum", "pullback"));
  EXPECT_TRUE(results[1].support == answer);
}

TEST_F(Passes, DifferentiateAnswersOneOrderAtATime) {
  const Term x = term::mark(leaf({{3}}));
  const Term one = term::filled_like(x, 1);
  const Terms slope = term::pullback({term::multiply(x, term::square(x))}, {one}, {x});
  Terms graph{slope[0], term::pullback(slope, {one}, {x})[0]};
  graph = sd::differentiate(setting.ctx, graph);
  EXPECT_THAT(kernels(graph), Contains("pullback").Times(1));
  graph = sd::differentiate(setting.ctx, graph);
  EXPECT_FALSE(sd::contain(graph, sd::codes(sd::Code::pullback, sd::Code::mark)));
  EXPECT_THAT(numbers(graph), ElementsAre(27, 18));
}

TEST_F(Passes, DifferentiateRecomputesWhatLiesBetweenGates) {
  const auto gate = [](const Term& x, bool is_exit) {
    return sd::make_term<term::Gate>({x}, 1, 1, 7, is_exit);
  };
  const Term x = leaf({{0}});
  const Term y = gate(term::exp(gate(x, false)), true);
  const Terms graph =
      sd::differentiate(setting.ctx, {y, term::pullback({y}, {leaf({{2}})}, {x})[0]});
  EXPECT_THAT(kernels(graph), ElementsAre("exp", "exp", "times"));
  EXPECT_THAT(numbers(graph), ElementsAre(1, 2));
}

TEST_F(Passes, SimplifyComputesAProductOnceAndOnlyWhereItIsRead) {
  const Term first = term::restrict_to(term::exp(product), mask);
  const Term second = term::restrict_to(product, pattern(600, 600, 0.001));
  const auto simplified = [&](const Terms& graph) {
    const Terms result = sd::simplify(setting, graph);
    EXPECT_TRUE(near(numbers(result), numbers(graph), 1e-14));
    return kernels(result);
  };
  EXPECT_THAT(simplified({first}), ElementsAre("sddmm", "exp"));
  EXPECT_THAT(simplified({first, second}),
              UnorderedElementsAre("sddmm", "lookup", "lookup", "exp"));
  EXPECT_THAT(simplified({first, product}), UnorderedElementsAre("matmul", "restrict", "exp"));
  setting.options.rewrite = false;
  EXPECT_THAT(simplified({first}), ElementsAre("matmul", "exp", "restrict"));
}

TEST_F(Passes, SimplifyExpandsASumOnlyToAvoidAnArray) {
  const Term sparse = term::densify(mask, leaf(random.matrix(1, static_cast<int>(mask.nnz()))));
  const Terms expanded{term::sum(term::subtract(product, sparse), {true, true})};
  EXPECT_THAT(
      kernels(sd::simplify(setting, expanded)),
      testing::AllOf(Contains("extended"), Not(Contains("matmul")), Not(Contains("densify"))));
  EXPECT_TRUE(near(numbers(sd::simplify(setting, expanded)), numbers(expanded), 1e-12));
  const Terms as_written{term::sum(term::subtract(leaf(Mat(600, 600)), sparse), {true, true})};
  EXPECT_EQ(sd::simplify(setting, as_written), as_written);
}

TEST_F(Passes, FuseJoinsTheAdjointsOfAProductInANodeWithTwoOutputs) {
  const Term values = leaf(random.matrix(1, static_cast<int>(mask.nnz())));
  const Term sampled = term::sddmm(mask, u, term::transpose(v));
  const Terms both{sampled, term::spmm(mask.flipped(), values, u)};
  EXPECT_THAT(kernels(sd::fuse(both)), ElementsAre("sddmm+spmm"));
  EXPECT_TRUE(near(numbers(sd::fuse(both)), numbers(both), 1e-14));
  const Terms in_turn{term::spmm(mask.flipped(), sampled, u)};
  EXPECT_EQ(sd::fuse(in_turn), in_turn);
}

TEST_F(Passes, BoundsFollowZerosThroughPointwiseOpsAndTransposes) {
  const Term sparse = term::densify(mask, leaf(Mat(1, static_cast<int>(mask.nnz()))));
  EXPECT_TRUE(sd::bound_of(setting, "test", {term::transpose(term::sqrt(sparse))}) ==
              mask.flipped());
  EXPECT_FALSE(sd::bound_of(setting, "test", {term::exp(sparse)}));
}

TEST_F(Passes, SplitFindsWhatTheBackwardHalfReads) {
  const Term seed = term::hole(*u);
  const Term saved = term::exp(term::square(u));
  EXPECT_THAT(sd::read_by_backward({term::times(seed, saved)}, {seed}), ElementsAre(saved));
}

TEST_F(Passes, ReuseReadsWhatRanEarly) {
  const Term early = term::exp(product);
  const Terms later{term::abs(product)};
  ASSERT_THAT(sd::worth_keeping(early, later, false), ElementsAre(product));
  const sd::Computed computed{{product->op, sd::run(setting.ctx, sd::Plan({product}))[0]}};
  EXPECT_THAT(kernels(sd::reuse(computed, later)), ElementsAre("abs"));
  EXPECT_EQ(numbers(sd::reuse(computed, later)), numbers(later));
}

TEST_F(Passes, KeepTheBatchAndTheScalarTypeOfEachNode) {
  const auto batched = [](sd::Offset members) {
    return term::hole({sd::ScalarType::float32, 600, 600, members});
  };
  const Terms graph =
      sd::simplify(setting, {term::restrict_to(term::add(batched(1), batched(4)), mask)});
  EXPECT_STREQ(graph[0]->op->name(), "add");
  EXPECT_EQ(graph[0]->members, 4);
  EXPECT_EQ(graph[0]->bytes(), 4.0 * 4 * static_cast<double>(mask.nnz()));
  EXPECT_THAT(sd::describe(setting, sd::Plan(graph)), testing::HasSubstr("4 x 1 x "));
  EXPECT_ERROR(term::add(batched(2), batched(3)), "batches of 2 and 3 do not broadcast");
}

TEST(Restriction, OfASparseProductGoesThroughPointwiseOpsAndObeysTheOptions) {
  Generator random(3);
  for (const Function& f :
       {FUNCTION(x[0] * (2 * matmul(x[1], x[2]))),
        FUNCTION(transpose(tanh(matmul(x[1], x[2]) / 3)) * x[0]),
        FUNCTION(stored::map(
            x[0],
            [&](const auto& a) { return a + matmul(x[1], x[2]) / (sum(square(x[2]), 0) + 1); })),
        FUNCTION(x[0] * matmul(x[1], x[2]))}) {
    for (const Form form : sparse_forms) {
      const std::vector<Sample> arguments{random.sample(form, 8, 8),
                                          random.sample(Form::csr, 8, 8, 0.2),
                                          random.sample(form, 8, 8, 0.2)};
      check(f, arguments);
    }
  }

  constexpr int n = 100'000;
  std::vector<int> rows(n);
  std::iota(rows.begin(), rows.end(), 0);
  const Expr column = Coo<double>(exec(), n, n, view_of<int>(rows), Vector<int>("zeros", n),
                                  view_of<double>(std::vector<double>(n, 1)));
  constexpr int row = 5;
  const Expr mask =
      Coo<double>(exec(), n, n, view_of<int>({row}), view_of<int>({row}), view_of<double>({3}));
  const Expr outer = matmul(column, transpose(column));
  EXPECT_THAT(entries_of(mask * (2 * outer)).values, ElementsAre(6));
  spadix::Options whole;
  whole.rewrite = false;
  EXPECT_ERROR(spadix::evaluate<Coo<double>>(exec(), mask * outer, whole), "a sparse product of");
}

}  // namespace
}  // namespace test
