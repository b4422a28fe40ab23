// The topic model, run as a user runs it.
#include <sys/wait.h>

#include <cmath>
#include <regex>
#include <set>
#include <spadix/io/matrix_file.hpp>

#include "support/environment.hpp"

namespace test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

struct Outcome {
  int status;
  std::string out;
  std::string errors;
};

Outcome run_in(const Folder& folder, const std::string& arguments) {
  setenv("FOLDER", folder.path().c_str(), 1);
  setenv("FACTORIZE", SPADIX_FACTORIZE, 1);
  const int status =
      std::system((R"(cd "$FOLDER" && "$FACTORIZE" )" + arguments + " >out 2>errors").c_str());
  return {WEXITSTATUS(status), read_bytes(folder / "out"), read_bytes(folder / "errors")};
}

/// The first and the last loss.
std::pair<double, double> losses(const Outcome& outcome) {
  std::smatch match;
  const std::regex last_line(R"(\nfirst_loss=(\S+) last_loss=(\S+) ms_per_step=[0-9.]+\n$)");
  if (!std::regex_search(outcome.out, match, last_line)) {
    throw std::runtime_error("no last line in: " + outcome.out + outcome.errors);
  }
  return {std::stod(match[1]), std::stod(match[2])};
}

const std::string banner = "%%MatrixMarket matrix coordinate integer general\n";
const std::string counts = banner + "2 3 4\n1 1 8\n1 2 4\n2 3 6\n2 2 1\n";

TEST(Factorize, RecoversThePlantedTopics) {
  const Outcome outcome = run_in(Folder(), "--steps 150");
  EXPECT_THAT(outcome.out, HasSubstr("18000 documents x 1000 words, 180000 entries"));
  EXPECT_LT(losses(outcome).second, 0.6 * losses(outcome).first);
  std::set<std::string> found;
  const std::regex pure(R"(%\): ([a-j])\d+( \1\d+){9}\n)");
  for (std::sregex_iterator it(outcome.out.begin(), outcome.out.end(), pure), end; it != end;
       ++it) {
    found.insert((*it)[1]);
  }
  EXPECT_GE(found.size(), 8U) << outcome.out;
}

TEST(Factorize, SavesFactorsThatFitAndRepeatsForASeed) {
  const Folder folder;
  folder.write("t.mtx", counts);
  folder.write("words", "\xEF\xBB\xBFred\r\ngreen \r\nblue\r\n\r\n");
  const std::string arguments = "t.mtx --rank 2 --steps 400 --vocab words --out 'new folder/run'";
  const Outcome outcome = run_in(folder, arguments + " --seed 3");
  EXPECT_THAT(outcome.out, HasSubstr("%): red green blue\n"));
  EXPECT_THAT(outcome.errors, testing::Not(HasSubstr("step")));  // no bar without a terminal
  const auto W = spadix::detail::parse_matrix_file<double>(folder / "new folder/run/W.mtx").values;
  const auto H = spadix::detail::parse_matrix_file<double>(folder / "new folder/run/H.mtx").values;
  EXPECT_NEAR(W.at(0) * H.at(0) + W.at(2) * H.at(1), 8, 0.2);
  EXPECT_NEAR(W.at(1) * H.at(4) + W.at(3) * H.at(5), 6, 0.2);
  EXPECT_EQ(losses(run_in(folder, arguments + " --seed 3")), losses(outcome));
  EXPECT_NE(losses(run_in(folder, arguments + " --seed 4")), losses(outcome));
}

TEST(Factorize, ExplainsItselfAndBadInput) {
  const Folder folder;
  const Outcome help = run_in(folder, "--help");
  EXPECT_EQ(help.status, 0);
  EXPECT_THAT(help.out, HasSubstr("--vocab"));

  folder.write("t.mtx", counts);
  folder.write("negative.mtx", banner + "2 2 1\n2 1 -3\n");
  folder.write("empty.mtx", banner + "2 2 0\n");
  folder.write("cut.mtx", banner + "2 2 2\n1 1 1\n");
  folder.write("short", "a\nb\n");
  for (const auto& [arguments, cause] : std::vector<std::pair<std::string, std::string>>{
           {"--rank 0", "--rank"},
           {"--steps many", "--steps"},
           {"--vocab short", "requires FILE"},
           {"missing.mtx", "missing.mtx: cannot open"},
           {"negative.mtx", "row 2, column 1 is -3"},
           {"empty.mtx", "no counts above zero"},
           {"cut.mtx", "cut.mtx:3: the file ends"},
           {"t.mtx --vocab short", "short has 2 lines, and the matrix 3 columns"},
           {"t.mtx --out short", "cannot create the folder short"}}) {
    const Outcome outcome = run_in(folder, arguments);
    EXPECT_NE(outcome.status, 0) << arguments;
    EXPECT_THAT(outcome.errors, HasSubstr(cause));
  }
}

using FactorizeKos = WithData;

TEST_F(FactorizeKos, FindsTopicsThatAReaderRecognises) {
  setenv("KOS", std::filesystem::absolute(data_path("matrices/kos")).c_str(), 1);
  const Outcome outcome = run_in(Folder(), R"("$KOS.mtx.gz" --vocab "$KOS.vocab.txt")");
  EXPECT_THAT(outcome.out, ContainsRegex("iraq[a-z ]* (troops|military)"));
  EXPECT_THAT(outcome.out, ContainsRegex("senate[a-z ]* (district|race|seat)"));
  EXPECT_THAT(outcome.errors, HasSubstr("the lines from 6907 ('temp') on are not used"));
  EXPECT_LT(losses(outcome).second, 1.5e6);
}

}  // namespace
}  // namespace test
