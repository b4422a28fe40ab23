// Files that ask for too much. A refusal is prompt if it has read and allocated little.
#include <fcntl.h>
#include <zlib.h>

#include <array>
#include <csignal>
#include <spadix/io/matrix_file.hpp>
#include <spadix/io/matrix_market.hpp>
#include <spadix/io/part_reader.hpp>
#include <thread>

#include "io/memory_cap.hpp"
#include "support/tools.hpp"

namespace test::file_limits {
namespace {

const std::string coordinate = "%%MatrixMarket matrix coordinate real general\n";
const std::string array = "%%MatrixMarket matrix array real general\n";
constexpr std::size_t mebibyte = std::size_t{1} << 20;
constexpr bool on_host = std::is_same_v<Memory, Kokkos::HostSpace>;

template <class Matrix>
Matrix read_text(const std::string& text) {
  return spadix::read_matrix_market<Matrix>(exec(), Folder().write("m.mtx", text));
}

std::string repeated(const std::string& text, std::size_t times) {
  std::string all;
  for (std::size_t k = 0; k < times; ++k) all += text;
  return all;
}

/// Reads from a pipe that gives `head` and then `tail` over and over, and expects a refusal before
/// the writer has got rid of `most_bytes` of text.
template <class Matrix = Csr<double>>
void expect_stream_refused(const std::string& head, const std::string& tail, const char* cause,
                           std::size_t most_bytes, bool gzipped = false) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  ASSERT_GT(fcntl(ends[1], F_SETPIPE_SZ, 65536), 0);
  const auto handler = std::signal(SIGPIPE, SIG_IGN);
  const std::string block = repeated(tail, 65536 / tail.size());
  std::size_t written = 0;
  std::thread writer([&] {
    gzFile file = gzdopen(ends[1], gzipped ? "w1" : "wT");
    gzfwrite(head.data(), 1, head.size(), file);
    while (written < most_bytes && gzfwrite(block.data(), block.size(), 1, file) == 1) {
      written += block.size();
    }
    gzclose(file);
  });
  {
    const MemoryCap cap;
    EXPECT_ERROR(spadix::read_matrix_market<Matrix>(exec(), "/dev/fd/" + std::to_string(ends[0])),
                 cause);
  }
  close(ends[0]);
  writer.join();
  std::signal(SIGPIPE, handler);
  EXPECT_LT(written, most_bytes);
}

TEST(FileLimits, RefuseAnEndlessLine) {
  const char* cause = ":2: the line is longer than 64 MiB";
  expect_stream_refused(coordinate, "1", cause, 70 * mebibyte);
  expect_stream_refused(coordinate + "%", "c", cause, 70 * mebibyte);
  // The pipe's own buffer holds much text once that is compressed.
  expect_stream_refused(coordinate, "1 ", cause, 150 * mebibyte, true);
  expect_stream_refused("\xFE\xFF", {'\0', '1'}, ":1: the line is longer", 140 * mebibyte);
}

TEST(FileLimits, RefuseEndlessCommentsAndBlankLines) {
  const char* cause = "comments and blank lines go on for more than 4194304 lines or 64 MiB";
  expect_stream_refused("", "%\n", cause, 10 * mebibyte);
  expect_stream_refused(coordinate + "1 1 1\n1 1 1\n", "\n", cause, 6 * mebibyte);
  expect_stream_refused(coordinate, "%" + std::string(1000, 'c') + "\n", cause, 70 * mebibyte);
}

TEST(FileLimits, CountOnlyTheBlankLinesInARow) {
  const std::string gap(3 * mebibyte, '\n');
  EXPECT_EQ(read_text<Coo<float>>(coordinate + "1 1 1" + gap + "1 1 1" + gap).nnz(), 1);
}

TEST(FileLimits, RefuseALineOfTooManyFields) {
  const MemoryCap cap;
  EXPECT_ERROR(read_text<Dense<float>>(array + "1 5000000\n" + repeated("1 ", 5'000'000)),
               ":3: the line has more than 4194304 fields");
}

template <class Matrix>
void expect_vast_counts_refused() {
  const Recorder recorder;
  const std::string head = coordinate + "2 2 1000000000000000\n";
  EXPECT_ERROR(read_text<Matrix>(head + "1 1 1\n"), "ends after 1 of the 1000000000000000 entries");
  const char* cause = "the file declares 2 x 2 with 1000000000000000 entries, which as a";
  expect_stream_refused<Matrix>(head, "1 1 1\n", cause, 4 * mebibyte);
  expect_stream_refused<Matrix>(head, "1 1 1\n", cause, 100 * mebibyte, true);
  const std::string vast = array + "1000000 1000000000\n";
  expect_stream_refused<Matrix>(vast, "1\n", "declares 1000000 x 1000000000, which", 4 * mebibyte);
  EXPECT_ERROR(read_text<Matrix>(vast + "1000000000000000*1\n"),
               "GB of memory, but the machine has");
  EXPECT_EQ(recorder.peak_bytes, 0);
}

TEST(FileLimits, RefuseCountsThatNoMemoryHolds) {
  expect_vast_counts_refused<Csr<double>>();
  expect_vast_counts_refused<Coo<float>>();
  expect_vast_counts_refused<Hybrid<float>>();
  expect_vast_counts_refused<Dense<double>>();
}

TEST(FileLimits, RefuseAShapeOnlyInTheFormatsThatPayForIt) {
  const std::string head = coordinate + "2147483647 2147483647 ";
  std::string many_rows = head + "10000\n";
  for (int row = 1; row <= 10'000; ++row) many_rows += std::to_string(row) + " 1 1\n";
  const Recorder recorder;
  const MemoryCap cap;
  EXPECT_EQ(read_text<Coo<double>>(many_rows).nnz(), 10'000);
  EXPECT_EQ(read_text<Hybrid<double>>(coordinate + "2147483647 2 1\n7 1 1\n").nnz(), 2);
  EXPECT_ERROR(read_text<Vector<double>>(head + "0\n"), "2147483647, which is not a vector");
  EXPECT_ERROR(read_text<Dense<double>>(head + "0\n"),
               on_host ? "which as a view needs 36893488113 GB of memory" : "cannot allocate");
  EXPECT_ERROR(read_text<Hybrid<double>>(many_rows),
               on_host ? "which as a Hybrid needs 343597 GB of memory" : "cannot allocate");
  if (MemoryCap::applies) {
    EXPECT_ERROR(read_text<Csr<double>>(head + "0\n"), "which as a Csr needs 17.18 GB of memory");
    EXPECT_ERROR(read_text<Csr<double>>(coordinate + "150000000 1 0\n"), "see ulimit -v");
  }
  EXPECT_LT(recorder.peak_bytes, 1'000'000);
}

TEST(FileLimits, AllowWhatFitsAndCountTheSortOnlyWhereThereIsOne) {
  if (!MemoryCap::applies) GTEST_SKIP() << "the address space cannot be capped here";
  const Folder folder;
  const auto file_of = [&](const char* name, const std::string& first, const std::string& second) {
    std::ofstream file(folder / name);
    file << coordinate << "1 2000000 2000000\n" << first << second;
    for (int j = 3; j <= 2'000'000; ++j) file << "1 " << j << " 1\n";
    return folder / name;
  };
  const std::string sorted = file_of("sorted", "1 1 1\n", "1 2 1\n");
  const std::string unsorted = file_of("unsorted", "1 2 1\n", "1 1 1\n");
  const MemoryCap cap(70'000'000);
  EXPECT_ERROR(spadix::read_matrix_market<Csr<double>>(exec(), unsorted), "needs 0.08 GB");
  EXPECT_EQ(spadix::read_matrix_market<Csr<double>>(exec(), sorted).nnz(), 2'000'000);
}

TEST(FileLimits, NameTheFileWhenAnAllocationFails) {
  if (!MemoryCap::applies) GTEST_SKIP() << "the address space cannot be capped here";
  const MemoryCap cap(10'000'000);
  EXPECT_ERROR(spadix::read_matrix_market<Coo<float>>(exec(), "/dev/zero"),
               "/dev/zero: the process has run out of memory");
}

TEST(FileLimits, LetAReaderOfPartsRefuseBeforeItKeepsEntries) {
  std::vector<std::string> sizes;
  const auto open = [&](const std::string& text, double most) {
    const spadix::detail::PartReader<double> reader(
        Folder().write("m", text), 1, 2, [&](const auto& size) {
          sizes.push_back(size.text());
          if (static_cast<double>(size.rows) + size.entries > most) throw spadix::Error("refused");
        });
  };
  const MemoryCap cap;
  EXPECT_ERROR(open(coordinate + "2147483647 1 0\n", 1e6), "refused");
  EXPECT_ERROR(open(coordinate + "1 1 9999999\n" + repeated("1 1 1\n", 70'000), 1e6), "refused");
  EXPECT_THAT(sizes, testing::ElementsAre("2147483647 x 1", "1 x 1", "1 x 1 with 9999999 entries"));
}

TEST(FileLimits, FollowTheTightestControlGroup) {
  using spadix::detail::control_group_limit;
  const Folder root;
  const auto put = [&](const std::string& name, const std::string& text) {
    std::filesystem::create_directories((root.path() / name).parent_path());
    root.write(name, text);
  };
  EXPECT_EQ(control_group_limit(root.path()), infinity);
  put("proc/self/cgroup", "0::/jobs/7/step\n");
  put("sys/fs/cgroup/jobs/7/step/memory.max", "max\n");
  put("sys/fs/cgroup/jobs/7/memory.max", "4000000000\n");
  put("sys/fs/cgroup/jobs/memory.max", "9000000000\n");
  EXPECT_EQ(control_group_limit(root.path()), 4e9);

  // A container sees its own group at the top, whatever the group's name.
  put("proc/self/cgroup", "5:cpu:/jobs/7\n4:memory:/containers/a\n0::/\n");
  put("sys/fs/cgroup/memory/memory.limit_in_bytes", "5000000000\n");
  EXPECT_EQ(control_group_limit(root.path()), 5e9);
}

}  // namespace
}  // namespace test::file_limits
