// Reads what this release wrote, in the current folder. With --write it writes those files instead.
#include <filesystem>
#include <fstream>
#include <limits>
#include <random>
#include <string_view>

#include "program.hpp"

namespace released {
namespace {

bool is_writing = false;

constexpr int steps_before = 3;
constexpr int steps_in_all = 6;

/// A dense and a sparse parameter of each scalar type.
struct Model {
  template <class Optimizer, class Options>
  Optimizer optimizer_with(const Options& options) const {
    return Optimizer(Exec(), options, dense64, sparse64, dense32, sparse32);
  }

  /// The gradients are exact in float. One is for a single row, so that `lazy` matters.
  template <class Optimizer>
  void train(Optimizer& optimizer, int begin, int end) const {
    for (int step = begin; step < end; ++step) {
      const double t = step / 8.0;
      const Numbers g{0.5 + t, t - 1, 0.25 - t};
      const auto row = vector_with<int>({step % 2 == 0 ? 0.0 : 1.0});
      optimizer.step(Hybrid(Exec(), 2, row, matrix_with(1, {g[2], g[0]})),
                     sparse64.with_values(vector_with(g)), vector_with<float>(g),
                     sparse32.with_values(vector_with<float>(g)));
    }
  }

  void write(std::ostream& text) const {
    for (const double x : numbers_in(dense64, sparse64, dense32, sparse32)) text << ' ' << x;
    text << '\n';
  }

  void read(std::istream& text) const {
    const auto next = [&](std::size_t count) {
      Numbers numbers(count);
      for (double& x : numbers) text >> x;
      return numbers;
    };
    filled(dense64, next(4));
    filled(sparse64.values(), next(3));
    filled(dense32, next(3));
    filled(sparse32.values(), next(3));
  }

  Dense dense64 = matrix_with(2, {1, -2, 1.5, -1.25});
  Csr sparse64 = upper_csr({1.5, -1, 2});
  Kokkos::View<float*> dense32 = vector_with<float>({-1, 2, 1.25});
  spadix::Coo<float> sparse32{Exec(),
                              2,
                              3,
                              vector_with<int>({1, 0, 1}),
                              vector_with<int>({2, 1, 0}),
                              vector_with<float>({2, -1.5, 1})};
};

/// NAME.state is saved part way. NAME.txt has the parameters then, and at the end of the same run.
template <class Optimizer, class Options>
void resume(const std::string& name, const Options& options) {
  const Model model;
  if (is_writing) {
    std::ofstream text(name + ".txt");
    text.precision(17);
    auto optimizer = model.optimizer_with<Optimizer>(options);
    model.train(optimizer, 0, steps_before);
    optimizer.save(name + ".state");
    model.write(text);
    model.train(optimizer, steps_before, steps_in_all);
    model.write(text);
    return;
  }

  const Model end;
  std::ifstream text(name + ".txt");
  model.read(text);
  end.read(text);
  EXPECT(text.good());
  Options others;
  others.lazy = !options.lazy;
  auto optimizer = model.optimizer_with<Optimizer>(others);
  optimizer.load(name + ".state");
  expect_near(fields_in(optimizer.options()), fields_in(options), name.c_str(), __LINE__, 0);
  model.train(optimizer, steps_before, steps_in_all);
  // Compilers differ in which multiplications and additions they fuse.
  expect_near(numbers_in(model.dense64, model.sparse64), numbers_in(end.dense64, end.sparse64),
              name.c_str(), __LINE__, 4 * std::numeric_limits<double>::epsilon());
  expect_near(numbers_in(model.dense32, model.sparse32), numbers_in(end.dense32, end.sparse32),
              name.c_str(), __LINE__, 4 * std::numeric_limits<float>::epsilon());
}

void optimizer_states() {
  resume<spadix::Sgd>("sgd", spadix::SgdOptions{0.05, 0.8, 0.02, false});
  resume<spadix::Adagrad>("adagrad", spadix::AdagradOptions{0.06, 1e-3, 0.03, true});
  resume<spadix::Rmsprop>("rmsprop", spadix::RmspropOptions{0.04, 0.7, 2e-3, 0.05, false});
  resume<spadix::Adadelta>("adadelta", spadix::AdadeltaOptions{0.5, 0.6, 3e-3, 0.04, true});
  resume<spadix::Adam>("adam", spadix::AdamOptions{0.07, 0.6, 0.8, 4e-3, 0.06, true});
  resume<spadix::AdamW>("adamw", spadix::AdamWOptions{0.03, 0.7, 0.85, 5e-3, 0.2, false});
}

void matrix_files() {
  const Exec exec;
  const double infinity = std::numeric_limits<double>::infinity();
  const Coo sparse(exec, 3, 4, vector_with<int>({2, 0, 2, 0, 2}), vector_with<int>({3, 1, 3, 0, 0}),
                   vector_with({0.1, -1.0 / 3, 1e300, 0, -infinity}));
  const auto dense = matrix_with<float>(2, {0.1, -2, 3e38, 1e-30, 0, 1.0 / 3});
  if (is_writing) {
    spadix::write_matrix_market(exec, "sparse.mtx", sparse);
    spadix::write_matrix_market(exec, "dense.mtx.gz", dense);
    return;
  }

  const auto C = spadix::read_matrix_market<Coo>(exec, "sparse.mtx");
  EXPECT(numbers_in(C.rows(), C.cols(), C.row_indices(), C.columns(), C) ==
         numbers_in(3, 4, sparse.row_indices(), sparse.columns(), sparse));
  const auto A = spadix::read_matrix_market<Csr>(exec, "sparse.mtx");
  EXPECT(numbers_in(A) == Numbers{0, -1.0 / 3, -infinity, 1e300});
  EXPECT_NUMBERS((spadix::read_matrix_market<Hybrid>(exec, "sparse.mtx").row_indices()), 0, 2);
  const auto D = spadix::read_matrix_market<spadix::Dense<float>>(exec, "dense.mtx.gz");
  EXPECT(D.extent(0) == 2 && numbers_in(D) == numbers_in(dense));
  EXPECT(throws_error([&] { return spadix::read_matrix_market<Vector>(exec, "absent.mtx"); }));
}

/// What the present library writes, it reads.
void round_trips() {
  const std::string path = std::filesystem::temp_directory_path() /
                           ("spadix-released-" + std::to_string(std::random_device()()));
  const Vector x = vector_with({1, 4});
  spadix::write_matrix_market(Exec(), path, x);
  EXPECT_NUMBERS((spadix::read_matrix_market<Vector>(Exec(), path)), 1, 4);
  const spadix::Adam saved(Exec(), {0.25}, x);
  saved.save(path);
  spadix::Adam loaded(Exec(), {}, x);
  loaded.load(path);
  EXPECT(loaded.options().learning_rate == 0.25);
  std::remove(path.c_str());
}

}  // namespace
}  // namespace released

int main(int argc, char** argv) {
  using namespace released;
  is_writing = argc == 2 && std::string_view(argv[1]) == "--write";
  return run_parts({optimizer_states, matrix_files, round_trips});
}
