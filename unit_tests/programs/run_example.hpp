// Runs an example as a user does.
#pragma once

#include "support/environment.hpp"

namespace test {

struct Outcome {
  int status;
  std::string out;
  std::string errors;
};

/// The arguments go through the shell, where $DATA is the folder of the public data.
Outcome run_in(const Folder& folder, const std::string& arguments,
               const std::string& program = "factorize");

/// The number after `name=` in the last line.
double figure(const Outcome& outcome, const std::string& name);

}  // namespace test
