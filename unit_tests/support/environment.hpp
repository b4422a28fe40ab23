// What a test needs from outside: the public data, a scratch folder, and a way to expect errors.
#pragma once

#include <gmock/gmock.h>

#include <filesystem>
#include <spadix/error.hpp>
#include <string>

namespace test {

/// Set by --teams, which runs the GPU's schedule on the host.
bool uses_teams();
/// Set by --stream, which under CUDA gives every call a stream other than the default one.
bool uses_stream();
/// Set by --poison, which under AddressSanitizer keeps the host away from views.
bool uses_poison();

std::filesystem::path data_path(const std::string& name);
std::filesystem::path source_path(const std::string& name);

/// A new empty folder, which goes when this object does.
class Folder {
 public:
  Folder();
  ~Folder();
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;

  std::string operator/(const std::string& name) const { return path_ / name; }
  const std::filesystem::path& path() const { return path_; }
  /// Returns the file's path.
  std::string write(const std::string& name, const std::string& bytes) const;

 private:
  std::filesystem::path path_;
};

std::string read_bytes(const std::string& path);

/// Skips without the public data, or fails if SPADIX_REQUIRE_DATA is set.
class WithData : public testing::Test {
 protected:
  void SetUp() override;
};

}  // namespace test

/// Expects a spadix::Error whose message contains `text`.
#define EXPECT_ERROR(statement, text) \
  EXPECT_THAT([&] { statement; }, testing::ThrowsMessage<spadix::Error>(testing::HasSubstr(text)))
