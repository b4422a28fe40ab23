#include <zlib.h>

#include <cstring>
#include <numeric>
#include <spadix/optim/optimizers.hpp>

#include "io/memory_cap.hpp"
#include "support/containers.hpp"
#include "support/tools.hpp"

namespace test {
namespace {

struct Model {
  explicit Model(unsigned seed, Generator random = Generator(1))
      : table(make<Left<float>>(Generator(seed).matrix(6, 3))),
        weights(make<Coo<float>>(random.sample(Form::coo, 4, 4, 0.5, Tidiness::messy))) {}

  template <class Optimizer>
  void train(Optimizer& optimizer, unsigned seed) const {
    Generator random(seed);
    for (int step = 0; step < 3; ++step) {
      optimizer.step(make<Hybrid<float>>(random.sample(Form::hybrid, 6, 3)),
                     make<Dense<float>>(random.matrix(4, 4)));
    }
  }

  Left<float> table;
  Coo<float> weights;
};

template <class Optimizer, class Options>
void expect_to_resume(const Options& options, const std::string& name) {
  const Folder folder;
  const Model whole(1);
  Optimizer first(exec(), options, whole.table, whole.weights);
  whole.train(first, 1);
  first.save(folder / name);
  const Model resumed(2);
  set_values(resumed.table, values_of(whole.table));
  set_values(resumed.weights, values_of(whole.weights));
  whole.train(first, 2);

  Optimizer second(exec(), {}, resumed.table, resumed.weights);
  second.load(folder / name);
  resumed.train(second, 2);
  EXPECT_EQ(values_of(resumed.table), values_of(whole.table));
  EXPECT_EQ(values_of(resumed.weights), values_of(whole.weights));
}

TEST(StateFile, ResumesTrainingBitForBit) {
  expect_to_resume<spadix::Sgd>(spadix::SgdOptions{0.1}, "state");
  expect_to_resume<spadix::Sgd>(spadix::SgdOptions{0.1, 0.9, 0.01, false}, "state");
  expect_to_resume<spadix::Adagrad>(spadix::AdagradOptions{0.3}, "state");
  expect_to_resume<spadix::Rmsprop>(spadix::RmspropOptions{0.3, 0.5}, "state");
  expect_to_resume<spadix::Adadelta>(spadix::AdadeltaOptions{0.3, 0.5}, "state");
  expect_to_resume<spadix::Adam>(spadix::AdamOptions{0.3, 0.5}, "state.gz");
  expect_to_resume<spadix::AdamW>(spadix::AdamWOptions{0.3, 0.5}, "state");
}

/// Format version 1, which every later release must open: Sgd at a rate of 0.5 and a momentum of
/// 0.25, after one step with the gradient {4, 8} on a Csr<float> of 1 x 3 with the columns {2, 0}.
std::string version_1() {
  const std::string hex =
      "737061646978206f7074696d697a6572"
      "0100000000000000"
      "53676420202020202020202020202020"
      "000000000000e03f"
      "000000000000d03f"
      "0000000000000000"
      "0100000000000000"
      "0100000000000000"
      "0100000000000000"
      "0400000000000000"
      "0100000000000000"
      "0300000000000000"
      "0200000000000000"
      "284c9eae00000000"
      "0100000000000000"
      "0000804000000041"
      "6d53c04e00000000";
  std::string bytes;
  for (std::size_t k = 0; k < hex.size(); k += 2)
    bytes += static_cast<char>(std::stoi(hex.substr(k, 2), nullptr, 16));
  return bytes;
}

Csr<float> two_zeros(const std::vector<int>& columns) {
  return {exec(), 1, 3, view_of<int>({0, 2}), view_of<int>(columns), view_of<float>({0, 0})};
}

TEST(StateFile, OpensAndWritesVersionOne) {
  const Folder folder;
  const Csr<float> p = two_zeros({2, 0});
  spadix::Sgd sgd(exec(), {}, p);
  sgd.load(folder.write("old", version_1()));
  sgd.save(folder / "new");
  EXPECT_EQ(read_bytes(folder / "new"), version_1());
  sgd.step(p.with_values(view_of<float>({1, 0})));
  EXPECT_TRUE(near(values_of(p), {-1, -1}));
}

TEST(StateFile, RefusesEveryCutOrChangedByteAndKeepsItsState) {
  const Folder folder;
  const std::string good = version_1();
  const Csr<float> p = two_zeros({2, 0});
  spadix::Sgd sgd(exec(), {1}, p);
  for (std::size_t k = 0; k < good.size(); ++k) {
    EXPECT_ERROR(sgd.load(folder.write("cut", good.substr(0, k))),
                 k < 16 ? "not the saved state" : "truncated");
    std::string changed = good;
    changed[k] ^= 0x40;
    EXPECT_ERROR(sgd.load(folder.write("changed", changed)), "changed: ");
  }
  EXPECT_ERROR(sgd.load(folder.write("long", good + "x")), "goes on after its end");
  EXPECT_ERROR(sgd.load(folder / "missing"), "missing: cannot open");
  EXPECT_ERROR(sgd.load(folder.path()), "cannot read the file");
  EXPECT_ERROR(sgd.save(folder / "no/such/folder"), "cannot write the file");
  sgd.step(p.with_values(view_of<float>({1, 0})));
  EXPECT_TRUE(near(values_of(p), {-1, 0}));
}

TEST(StateFile, NamesWhatDoesNotMatch) {
  const Folder folder;
  const std::string path = folder.write("state", version_1());
  const Csr<float> p = two_zeros({2, 0});
  EXPECT_ERROR(spadix::Adam(exec(), {}, p).load(path), "the state is for 'Sgd', not for Adam");
  EXPECT_ERROR(spadix::Sgd(exec(), {}, p, two_zeros({2, 0})).load(path),
               "for 1 parameters, but the optimizer has 2");
  EXPECT_ERROR(spadix::Sgd(exec(), {}, two_zeros({0, 2})).load(path), "another order of them");
  EXPECT_ERROR(
      spadix::Sgd(exec(), {}, view_of<double>({1, 2, 3})).load(path),
      "parameter 0 is 1 x 3 dense in double, but the state is for 1 x 3 with 2 entries in float");
  std::string newer = version_1();
  newer[16] = 2;
  EXPECT_ERROR(spadix::Sgd(exec(), {}, p).load(folder.write("newer", newer)), "format version 2");
}

/// Version 1 with another number in one of its 8-byte fields, and the checksum to match.
std::string with_field(std::size_t field, std::int64_t number) {
  std::string bytes = version_1();
  std::memcpy(&bytes[8 * field], &number, 8);
  const std::uint64_t checksum =
      crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size() - 8);
  std::memcpy(&bytes[bytes.size() - 8], &checksum, 8);
  return bytes;
}

TEST(StateFile, TakesNoSizeFromTheFile) {
  const Folder folder;
  constexpr std::int64_t vast = 1'000'000'000'000;
  spadix::Sgd sgd(exec(), {1}, two_zeros({2, 0}));
  sgd.save(folder / "before");
  const auto load = [&](std::size_t field, std::int64_t number) {
    sgd.load(folder.write("state", with_field(field, number)));
  };
  const Recorder recorder;
  const MemoryCap cap;
  EXPECT_ERROR(load(8, 2), "it gives lazy as 2");
  EXPECT_ERROR(load(9, -1), "it counts -1 steps");
  EXPECT_ERROR(load(10, vast), "is for 1000000000000 parameters");
  EXPECT_ERROR(load(11, vast), "with 2 entries in an unknown type");
  EXPECT_ERROR(load(12, vast), "is for 1000000000000 x 3");
  EXPECT_ERROR(load(14, vast), "with 1000000000000 entries");
  EXPECT_ERROR(load(16, vast), "1000000000000 arrays of state");
  EXPECT_ERROR(sgd.load("/dev/zero"), "not the saved state");
  EXPECT_LT(recorder.peak_bytes, 10'000);
  sgd.save(folder / "after");
  EXPECT_EQ(read_bytes(folder / "after"), read_bytes(folder / "before"));
}

TEST(StateFile, MovesLargeArraysInPieces) {
  const Folder folder;
  std::vector<double> gradient(300'000);
  std::iota(gradient.begin(), gradient.end(), 0);
  const Vector<double> p("p", gradient.size());
  spadix::Sgd first(exec(), {0, 0.5}, p);
  first.step(view_of<double>(gradient));
  first.save(folder / "state");

  spadix::Sgd second(exec(), {}, p);
  second.load(folder / "state");
  second.set_options({2, 0.5});
  second.step(Vector<double>("zeros", gradient.size()));
  for (double& g : gradient) g = -g;
  EXPECT_TRUE(values_of(p) == gradient);
}

}  // namespace
}  // namespace test
