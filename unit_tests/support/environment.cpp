#include "environment.hpp"

#include <Kokkos_Core.hpp>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <set>

namespace test {
namespace {

std::set<std::string> flags;

/// Kokkos starts only once tests run, so that listing them needs no GPU.
class KokkosEnvironment : public testing::Environment {
  void SetUp() override { Kokkos::initialize(); }
  void TearDown() override { Kokkos::finalize(); }
};

}  // namespace

bool uses_teams() { return flags.count("--teams") > 0; }
bool uses_stream() { return flags.count("--stream") > 0; }
bool uses_poison() { return flags.count("--poison") > 0; }

std::filesystem::path data_path(const std::string& name) {
  const char* folder = std::getenv("SPADIX_DATA_DIR");
  return (folder != nullptr ? folder : source_path("../shared/data")) / name;
}

std::filesystem::path source_path(const std::string& name) {
  const char* moved = std::getenv("SPADIX_SOURCE_DIR");  // as in the bundle of scripts/gpu_check
  return std::filesystem::path(moved != nullptr ? moved : SPADIX_SOURCE_DIR) / name;
}

Folder::Folder() {
  std::string name = std::filesystem::temp_directory_path() / "spadix-test-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot create " + name);
  path_ = name;
}

Folder::~Folder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string Folder::write(const std::string& name, const std::string& bytes) const {
  std::ofstream(path_ / name, std::ios::binary) << bytes;
  return path_ / name;
}

std::string read_bytes(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

void WithData::SetUp() {
  if (std::filesystem::exists(data_path("matrices"))) return;
  const std::string reason =
      "no public data in " + data_path("").string() + ": set SPADIX_DATA_DIR";
  ASSERT_EQ(std::getenv("SPADIX_REQUIRE_DATA"), nullptr) << reason;
  GTEST_SKIP() << reason;
}

}  // namespace test

int main(int argc, char** argv) {
  testing::InitGoogleMock(&argc, argv);
  test::flags.insert(argv + 1, argv + argc);
  for (const std::string& flag : test::flags) {
    if (flag == "--teams" || flag == "--stream" || flag == "--poison" || flag == "--help") continue;
    std::cerr << "unknown argument " << flag
              << ": beside GoogleTest's, there are --teams, --stream and --poison\n";
    return 2;
  }
  testing::AddGlobalTestEnvironment(new test::KokkosEnvironment);
  return RUN_ALL_TESTS();
}
