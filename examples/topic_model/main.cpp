// Fits a Poisson topic model to word counts. The loss is written as on paper; spadix computes W H
// only at the entries of T, and factors its sum, so no documents x words array is ever made.
#include <chrono>
#include <cmath>
#include <cstdio>
#include <filesystem>
#include <spadix/spadix.hpp>

#include "corpus.hpp"
#include "report.hpp"
#include "settings.hpp"

namespace factorize {
namespace {

using Exec = Kokkos::DefaultExecutionSpace;
using Dense = spadix::Dense<float>;
using spadix::Expr;

Dense random_normal(std::int64_t rows, std::int64_t cols, double mean, std::mt19937_64& random) {
  Dense view("factor", rows, cols);
  const auto host = Kokkos::create_mirror_view(view);
  std::normal_distribution<float> normal(static_cast<float>(mean), 0.1F);
  std::generate_n(host.data(), host.size(), [&] { return normal(random); });
  Kokkos::deep_copy(view, host);
  return view;
}

void create_folder(const std::string& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error)
    throw std::runtime_error("cannot create the folder " + folder + ": " + error.message());
}

void run(const Settings& settings) {
  const Exec exec;
  std::mt19937_64 random(settings.seed);
  const Corpus corpus =
      settings.file ? read_corpus(*settings.file, settings.vocab) : planted_corpus(random);
  if (settings.out) create_folder(*settings.out);  // before the work, in case it fails
  const spadix::Csr<float>& T = corpus.counts;
  std::printf("%ld documents x %ld words, %ld entries; rank %d, %d steps on %s with %d threads\n",
              long{T.rows()}, long{T.cols()}, long{T.nnz()}, settings.rank, settings.steps,
              Exec::name(), exec.concurrency());

  // The parameters are logarithms, which keeps W and H positive. They start where W H has the
  // mean of T.
  const double cells = static_cast<double>(T.rows()) * static_cast<double>(T.cols());
  const double start = std::log(corpus.total / cells / settings.rank) / 2;
  const Dense log_W = random_normal(T.rows(), settings.rank, start, random);
  const Dense log_H = random_normal(settings.rank, T.cols(), start, random);

  const auto poisson = spadix::value_and_grad(exec, [&](const Expr& w, const Expr& h) {
    const Expr W = exp(w);
    const Expr H = exp(h);
    return sum(matmul(W, H)) - sum(T * log(matmul(W, H) + 1e-9));
  });
  spadix::AdamOptions options;
  options.learning_rate = 0.1;
  options.beta2 = 0.99;
  spadix::Adam adam(exec, options, log_W, log_H);

  double first_loss = 0;
  double last_loss = 0;
  const auto began = std::chrono::steady_clock::now();
  for (int step = 1; step <= settings.steps; ++step) {
    const auto [loss, dw, dh] = poisson(log_W, log_H);
    if (!std::isfinite(loss))
      throw std::runtime_error("the loss overflowed: scale the counts down");
    adam.step(dw, dh);
    if (step == 1) first_loss = loss;
    last_loss = loss;
    show_progress(step, settings.steps, loss);
  }
  exec.fence();
  const std::chrono::duration<double, std::milli> elapsed =
      std::chrono::steady_clock::now() - began;

  const auto W = spadix::evaluate<Dense>(exec, spadix::exp(log_W));
  const auto H = spadix::evaluate<Dense>(exec, spadix::exp(log_H));
  exec.fence();
  print_topics(W, H, corpus.words);
  if (settings.out) {
    const std::filesystem::path folder = *settings.out;
    spadix::write_matrix_market(exec, folder / "W.mtx", W);
    spadix::write_matrix_market(exec, folder / "H.mtx", H);
    std::printf("saved W.mtx and H.mtx in %s\n", folder.c_str());
  }
  std::printf("first_loss=%.8g last_loss=%.8g ms_per_step=%.3f\n", first_loss, last_loss,
              elapsed.count() / settings.steps);
}

}  // namespace
}  // namespace factorize

int main(int argc, char** argv) {
  try {
    factorize::Settings settings;
    if (const auto status = factorize::parse_arguments(argc, argv, settings)) return *status;
    const Kokkos::ScopeGuard kokkos;
    factorize::run(settings);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "factorize: %s\n", error.what());
    return 1;
  }
}
