#include "programs/run_example.hpp"

#include <sys/wait.h>

#include <regex>

namespace test {

Outcome run_in(const Folder& folder, const std::string& arguments, const std::string& program) {
  setenv("FOLDER", folder.path().c_str(), 1);
  const char* moved = std::getenv("SPADIX_EXAMPLES");  // as in the bundle of scripts/gpu_check
  const std::filesystem::path examples = moved != nullptr ? moved : SPADIX_EXAMPLES;
  setenv("PROGRAM", (examples / program).c_str(), 1);
  setenv("DATA", std::filesystem::absolute(data_path("")).c_str(), 1);
  const int status =
      std::system((R"(cd "$FOLDER" && "$PROGRAM" )" + arguments + " >out 2>errors").c_str());
  return {WEXITSTATUS(status), read_bytes(folder / "out"), read_bytes(folder / "errors")};
}

double figure(const Outcome& outcome, const std::string& name) {
  std::smatch match;
  if (!std::regex_search(outcome.out, match, std::regex(name + R"(=(\S+)[^\n]*\n$)"))) {
    throw std::runtime_error("no " + name + " in: " + outcome.out + outcome.errors);
  }
  return std::stod(match[1]);
}

}  // namespace test
