#include "settings.hpp"

#include <CLI/CLI.hpp>

namespace factorize {

std::optional<int> parse_arguments(int argc, char** argv, Settings& settings) {
  CLI::App app(
      "Fits a Poisson topic model, T ~ W H with positive W and H, to a sparse matrix T of counts.",
      "factorize");
  app.option_defaults()->always_capture_default();
  auto* file = app.add_option("FILE", settings.file,
                              "Counts as Matrix Market, plain or gzipped, with a row for each "
                              "document. Without it: 18,000 x 1,000 at 1%, from planted topics");
  app.add_option("--rank", settings.rank, "The number of topics")->check(CLI::Range(1, 10'000));
  app.add_option("--steps", settings.steps, "Steps of Adam")->check(CLI::Range(1, 1'000'000'000));
  app.add_option("--seed", settings.seed, "Seeds the start, and the generated counts");
  app.add_option("--vocab", settings.vocab, "A text file whose k-th line names the k-th column")
      ->type_name("FILE")
      ->needs(file);
  app.add_option("--out", settings.out, "Save the factors there, as W.mtx and H.mtx")
      ->type_name("DIR");
  app.footer("The last line of output is: first_loss=... last_loss=... ms_per_step=...");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error);
  }
  return std::nullopt;
}

}  // namespace factorize
