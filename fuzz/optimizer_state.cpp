// Any bytes are either refused and change nothing, or are a state that saves and resumes alike.
#include <zlib.h>

#include <array>
#include <cstring>
#include <spadix/formats/coo.hpp>
#include <spadix/optim/optimizers.hpp>

#include "harness.hpp"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t room);

namespace fuzz {
namespace {

template <class T>
Kokkos::View<T*, Memory> view_of(std::initializer_list<T> items) {
  Kokkos::View<T*, Memory> view("items", items.size());
  std::copy(items.begin(), items.end(), view.data());
  return view;
}

/// An optimizer after one step, on a parameter that is laid out by columns, a sparse one and an
/// empty one.
template <class Optimizer>
class Training {
 public:
  Training() { step(); }

  void step() {
    const spadix::Dense<float, Memory> gradient("gradient", 2, 2);
    gradient(0, 1) = 3;
    optimizer.step(gradient, sparse_.with_values(view_of<double>({0.5, -4})), empty_);
  }

  std::string saved() const {
    const std::string path = scratch_path("saved");
    optimizer.save(path);
    return read_file(path);
  }

  std::string parameters() const {
    return std::string(reinterpret_cast<const char*>(dense_.data()), 4 * sizeof(float)) +
           std::string(reinterpret_cast<const char*>(sparse_.values().data()), 2 * sizeof(double));
  }

 private:
  Kokkos::View<float**, Kokkos::LayoutLeft, Memory> dense_{"dense", 2, 2};
  spadix::Coo<double, Memory> sparse_{
      Exec(), 2, 3, view_of({1, 0}), view_of({2, 0}), view_of<double>({1, 2})};
  Kokkos::View<float*, Memory> empty_{"empty", 0};

 public:
  Optimizer optimizer{Exec(), {}, dense_, sparse_, empty_};
};

template <class Optimizer>
const std::string& valid_state() {
  static const std::string state = Training<Optimizer>().saved();
  return state;
}

template <class Optimizer>
void check(const std::string& path, std::string_view bytes) {
  Training<Optimizer> first;
  const std::string parameters = first.parameters();
  const bool accepted = accepts(path, [&] { first.optimizer.load(path); });
  require(first.parameters() == parameters, "loading leaves the parameters alone");
  if (!accepted) {
    require(first.saved() == valid_state<Optimizer>(), "a refused state changes nothing");
    return;
  }
  const bool is_gzipped = bytes[0] == '\x1F';
  require(is_gzipped || first.saved() == bytes, "an accepted state is saved as it came");

  Training<Optimizer> second;
  first.optimizer.save(scratch_path("saved.gz"));
  second.optimizer.load(scratch_path("saved.gz"));
  first.step();
  second.step();
  require(first.parameters() == second.parameters() && first.saved() == second.saved(),
          "a reloaded state takes the same step");
}

struct Kind {
  std::string_view padded_name;
  const std::string& (*valid_state)();
  void (*check)(const std::string&, std::string_view);
};

template <class Optimizer>
constexpr Kind kind(std::string_view padded_name) {
  return {padded_name, valid_state<Optimizer>, check<Optimizer>};
}

constexpr std::array kinds{kind<spadix::Sgd>("Sgd "),         kind<spadix::Adagrad>("Adagrad "),
                           kind<spadix::Rmsprop>("Rmsprop "), kind<spadix::Adadelta>("Adadelta "),
                           kind<spadix::Adam>("Adam "),       kind<spadix::AdamW>("AdamW ")};

}  // namespace
}  // namespace fuzz

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  // The optimizer that the bytes name, or else the last.
  const auto kind = std::find_if(fuzz::kinds.begin(), fuzz::kinds.end() - 1, [&](const auto& k) {
    return bytes.find(k.padded_name) != std::string_view::npos;
  });
  kind->check(fuzz::write_file("input", bytes), bytes);
  return 0;
}

/// Now and then it starts from what an optimizer has saved, so the seeds cannot go stale. Most
/// inputs get the right checksum, without which nothing would be accepted.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t room, unsigned seed) {
  if (seed % 64 == 1) {
    const std::string& state = fuzz::kinds[seed / 64 % fuzz::kinds.size()].valid_state();
    size = state.copy(reinterpret_cast<char*>(data), room);
  }
  size = LLVMFuzzerMutate(data, size, room);
  if (std::uint64_t checksum = 0; seed % 8 != 0 && size >= sizeof checksum) {
    checksum = crc32_z(0, data, size - sizeof checksum);
    std::memcpy(data + size - sizeof checksum, &checksum, sizeof checksum);
  }
  return size;
}
