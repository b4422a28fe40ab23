#include <fstream>
#include <spadix/optim/optimizers.hpp>

#include "support/tensors.hpp"

namespace test {
namespace {

using spadix::detail::Method;
using spadix::detail::method_of;
using spadix::detail::Operand;
using spadix::detail::Optimizer;

template <class Scalar>
Operand operand_of(const Sample& sample) {
  Operand operand;
  with_container<Scalar>(sample, [&](const auto& x) {
    if constexpr (spadix::detail::is_operand<std::decay_t<decltype(x)>>)
      operand = spadix::detail::describe(x);
  });
  return operand;
}

/// The stored values, by rows.
template <class Scalar>
std::vector<double> stored_values(const Operand& x) {
  const auto ctx = spadix::detail::make_context(exec());
  const auto packed = contiguous(ctx, x.values);
  std::vector<Scalar> host(packed.size());
  ctx.download(host.data(), packed.data, packed.bytes());
  return {host.begin(), host.end()};
}

/// The methods of optimizers.tsv, by its first two columns.
std::map<std::string, Method> reference_methods() {
  return {
      {"SGD\tlr=0.1 momentum=0.9 weight_decay=0.01", method_of(spadix::SgdOptions{0.1, 0.9, 0.01})},
      {"Adagrad\tlr=0.1", method_of(spadix::AdagradOptions{0.1})},
      {"RMSprop\tlr=0.01", method_of(spadix::RmspropOptions{})},
      {"Adadelta\tlr=1.0", method_of(spadix::AdadeltaOptions{})},
      {"Adam\tlr=0.1", method_of(spadix::AdamOptions{0.1})},
      {"AdamW\tlr=0.1 weight_decay=0.05",
       method_of(spadix::AdamWOptions{0.1, 0.9, 0.999, 1e-8, 0.05})}};
}

class OptimizerReference : public WithData {
 protected:
  template <class Scalar>
  static void expect_pytorch_steps(const std::string& key, const Method& method, Form form,
                                   Form gradient_form) {
    const Operand p = operand_of<Scalar>(sample_of(form, {{1, -2}, {0.5, 3}, {-1, 0.25}}));
    Optimizer optimizer(spadix::detail::make_context(exec()), method, {p});
    std::ifstream table(data_path("optimizers.tsv"));
    int steps = 0;
    for (std::string line; std::getline(table, line);) {
      if (line.rfind(key + "\t", 0) != 0) continue;
      std::istringstream fields(line.substr(key.size()));
      int t = 0;
      fields >> t;
      ASSERT_EQ(t, ++steps);
      Sample g = sample_of(gradient_form, Mat(3, 2) + 1);
      g.values = generate({3, 2}, [&](int i, int j) {
                   return (i + 1) * ((t + j) % 2 == 0 ? 1 : -1) + t / 4.0;
                 }).elements;
      optimizer.step({operand_of<Scalar>(g)});
      EXPECT_TRUE(near(stored_values<Scalar>(p), {std::istream_iterator<double>(fields), {}},
                       tolerance_of<Scalar> / 10))
          << key << ", " << g.name();
    }
    EXPECT_EQ(steps, 4);
  }
};

TEST_F(OptimizerReference, MatchesPyTorchForEveryPairOfFormats) {
  for (const auto& [key, method] : reference_methods()) {
    for (const Form form : matrix_forms) {
      for (const Form gradient_form : matrix_forms) {
        expect_pytorch_steps<double>(key, method, form, gradient_form);
        expect_pytorch_steps<float>(key, method, form, gradient_form);
      }
    }
  }
}

/// Each stored value is followed by a dense optimizer of its own, which takes the same steps but,
/// if it is lazy, only where the gradient has an entry.
void expect_dense_steps(const Method& method, Form form, Form gradient_form, bool transposed) {
  Generator random(5);
  const Sample start = random.sample(form, 5, 4, 0.5, Tidiness::messy);
  const Operand p = operand_of<double>(start);
  const auto ctx = spadix::detail::make_context(exec());
  Optimizer optimizer(ctx, method, {p});

  const auto values = view_of<double>(start.values);
  const auto first = view_of<double>(std::vector<double>(values.size()));
  const auto second = view_of<double>(std::vector<double>(values.size()));
  using spadix::detail::array_of;
  for (int t = 1; t <= 3; ++t) {
    const Sample g =
        random.sample(gradient_form, transposed ? 4 : 5, transposed ? 5 : 4, 0.4, Tidiness::messy);
    optimizer.step({transposed ? operand_of<double>(g).transposed() : operand_of<double>(g)});
    const Mat whole = transposed ? transpose(g.dense()) : g.dense();
    const auto picked = array_of(view_of<double>(start.pick(whole)));
    for (int k = 0; k < picked.cols; ++k) {
      if (method.lazy && !whole.has(start.row_indices[k], start.columns[k])) continue;
      method.apply(ctx, method, t,
                   {array_of(values).columns(k, 1),
                    {array_of(first).columns(k, 1), array_of(second).columns(k, 1)},
                    picked.columns(k, 1),
                    {},
                    nullptr,
                    nullptr});
    }
    EXPECT_TRUE(near(stored_values<double>(p), values_of(values), 1e-14))
        << method.name << ", " << start.name() << ", " << g.name();
  }
}

TEST(Optimizers, ALazyStepSkipsAbsentEntriesAndAnEagerOneTakesThemAsZero) {
  for (auto& [key, method] : reference_methods()) {
    method.options.back().value = 0.25;  // the weight decay
    for (const bool lazy : {true, false}) {
      method.lazy = lazy;
      for (const Form form : matrix_forms) {
        for (const Form gradient_form : matrix_forms) {
          for (const bool transposed : {false, true})
            expect_dense_steps(method, form, gradient_form, transposed);
        }
      }
    }
  }
}

TEST(Optimizers, AddWeightDecayToTheGradient) {
  for (auto& [key, method] : reference_methods()) {
    if (std::string(method.name) == "AdamW") continue;
    const auto run = [&, &own = method](double decay) {
      own.options.back().value = decay;
      const Operand p = operand_of<double>(sample_of(Form::right, Mat{{2}}));
      Optimizer optimizer(spadix::detail::make_context(exec()), own, {p});
      for (const double g : {1.0, -3.0}) {
        optimizer.step({operand_of<double>(
            sample_of(Form::right, Mat{{g + (0.5 - decay) * stored_values<double>(p)[0]}}))});
      }
      return stored_values<double>(p);
    };
    EXPECT_TRUE(near(run(0.5), run(0), 1e-15)) << key;
  }
}

TEST(Optimizers, StepOnceForARepeatedRow) {
  const auto p = make<Dense<double>>(Mat{{1}, {5}});
  spadix::Adagrad adagrad(exec(), {0.5, 0}, p);
  adagrad.step(Hybrid<double>(exec(), 2, view_of<int>({0, 0}), make<Dense<double>>(Mat{{3}, {4}})));
  EXPECT_TRUE(near(values_of(p), {0.5, 5}));
  adagrad.step(make<Dense<double>>(Mat{{24}, {0}}));  // the accumulator is 49 + 24^2 = 25^2
  EXPECT_TRUE(near(values_of(p), {0.5 - 0.5 * 24 / 25, 5}, 1e-15));
}

TEST(Optimizers, LazyAndDenseAdamDifferOnAnAbsentRow) {
  for (const bool lazy : {true, false}) {
    const auto p = view_of<double>({0});
    spadix::AdamOptions options{0.1};
    options.lazy = lazy;
    spadix::Adam adam(exec(), options, p);
    adam.step(make<Hybrid<double>>(Mat{{1}}));
    const double first = values_of(p)[0];
    adam.step(make<Hybrid<double>>(Mat{{0}}));
    EXPECT_NEAR(values_of(p)[0] - first, lazy ? 0 : -0.0670, lazy ? 0 : 1e-4);
  }
}

TEST(Optimizers, TakeListsAndNewOptions) {
  const std::vector list{view_of<double>({1}), view_of<double>({2})};
  const auto A = make<Csr<double>>(Mat{{0, 3}});
  const std::vector ones{view_of<double>({1}), view_of<double>({1})};
  const auto dA = A.with_values(view_of<double>({2}));
  spadix::Sgd sgd(exec(), {0.5}, list, A);
  sgd.step(std::tuple(ones, dA));
  sgd.set_options({0.25, 0.5});
  sgd.step(ones, dA);
  sgd.step(ones, dA);
  EXPECT_EQ(sgd.options().momentum, 0.5);
  EXPECT_TRUE(near(values_of(list[1]), {2 - 0.5 - 0.25 - 0.375}));
  EXPECT_TRUE(near(values_of(A), {3 - 1 - 0.5 - 0.75}));
}

TEST(Optimizers, RefuseBadArgumentsBeforeChangingAnything) {
  const auto p = view_of<double>({1, 2});
  const auto A = make<Csr<double>>(Mat{{3, 0}});
  const auto g = view_of<double>({1, 1});
  spadix::Adam adam(exec(), {0.5}, p, A);
  EXPECT_ERROR(adam.step(g), "1 gradients for 2 parameters");
  EXPECT_ERROR(adam.step(g, g), "gradient 1 is a vector of 2 but must be 1 x 2");
  EXPECT_ERROR(adam.step(view_of<float>({1, 1}), A), "holds float");
  EXPECT_ERROR(adam.step(g, A), "gradient 1 shares memory with parameter 1");
  EXPECT_ERROR(adam.set_options({0.1, 1}), "beta1 is 1 but must be");
  EXPECT_ERROR(spadix::Rmsprop(exec(), {not_a_number}, p), "Rmsprop: learning_rate is nan");
  EXPECT_ERROR(spadix::AdamW(exec(), {}, p, p), "parameter 1 shares memory with parameter 0");

  adam.step(g, A.with_values(view_of<double>({-1})));
  EXPECT_TRUE(near(values_of(p), {0.5, 1.5}, 1e-7));
  EXPECT_TRUE(near(values_of(A), {3.5}, 1e-7));
}

TEST(Optimizers, StepOnABatchInAnyLayoutAsOnItsElements) {
  using Cube = Kokkos::View<double***, Kokkos::LayoutStride, Memory>;
  Generator random(1);
  const auto cube = [&](const std::array<int, 3>& steps) {
    const auto memory = random_view<Vector<double>>(random, 200);
    return std::pair(
        Cube(memory.data(), Kokkos::LayoutStride(3, steps[0], 2, steps[1], 4, steps[2])), memory);
  };
  const std::vector<std::array<int, 3>> layouts{{8, 4, 1},  {1, 3, 6},  {4, 12, 1}, {2, 1, 6},
                                                {10, 5, 1}, {11, 4, 1}, {13, 5, 1}, {2, 7, 17}};
  const Folder folder;
  for (const auto& of_parameter : layouts) {
    const auto [p, memory] = cube(of_parameter);
    const Vector<double> other = view_of<double>({1});
    const Vector<double> flat = view_of<double>(list_of(p));
    spadix::Adam oracle(exec(), {0.1}, flat);
    spadix::Adam adam(exec(), {0.1}, p, other);
    for (const auto& of_gradient : layouts) {
      const auto [g, kept] = cube(of_gradient);
      oracle.step(view_of<double>(list_of(g)));
      adam.step(g, view_of<double>({1}));
      adam.save(folder / "state");
      adam.load(folder / "state");
    }
    EXPECT_TRUE(near(list_of(p), list_of(flat), 1e-14));
  }
}

TEST(Optimizers, KeepABatchApartFromOtherShapes) {
  const Folder folder;
  spadix::Adam batch(exec(), {}, Batch<float>("p", 1, 3, 4));
  spadix::Adam matrix(exec(), {}, Dense<float>("p", 3, 4));
  batch.save(folder / "batch");
  matrix.save(folder / "matrix");
  EXPECT_ERROR(batch.load(folder / "matrix"),
               "is 1 x 3 x 4 dense in float, but the state is for 3");
  EXPECT_ERROR(matrix.load(folder / "batch"), "the state is for 1 x 3 x 4 dense");
  EXPECT_ERROR(spadix::Adam(exec(), {}, Batch<float>("p", 2, 3, 4)).load(folder / "batch"),
               "the state is for 1 x 3 x 4 dense");
  EXPECT_ERROR(batch.step(Batch<float>("g", 2, 3, 4)), "is 2 x 3 x 4 but must be 1 x 3 x 4");

  spadix::Adam empty(exec(), {}, Batch<float>("p", 0, 3, 4));
  empty.step(Batch<float>("g", 0, 3, 4));
  empty.save(folder / "empty");
  EXPECT_NO_THROW(empty.load(folder / "empty"));
}

}  // namespace
}  // namespace test
