#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace factorize {

struct Settings {
  std::optional<std::string> file;
  std::optional<std::string> vocab;
  std::optional<std::string> out;
  int rank = 10;
  int steps = 300;
  std::int64_t seed = 0;
};

/// Fills in the settings. Returns an exit status if the program should stop, as after --help.
std::optional<int> parse_arguments(int argc, char** argv, Settings& settings);

}  // namespace factorize
