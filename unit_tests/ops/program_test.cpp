// A program's elements have the bits that its functions give one at a time, however a CPU passes
// them from one to the next.
#include <cmath>
#include <spadix/ops/pointwise/register_loop.hpp>
#include <spadix/ops/pointwise/tiled_program.hpp>

#include "support/containers.hpp"
#include "support/tools.hpp"

namespace test {
namespace {

namespace sd = spadix::detail;
using sd::pointwise::Opcode;

/// Builds a program, and computes each of its values by a kernel of its own.
template <class Scalar>
class ProgramBesideOps {
 public:
  ProgramBesideOps(const sd::Context& ctx, Generator& random, int rows, int cols)
      : ctx_(ctx), random_(random), rows_(rows), cols_(cols) {}

  /// Some of its elements are special.
  int input(int rows, int cols) {
    using Limits = std::numeric_limits<Scalar>;
    const double special[] = {0.0, -0.0, INFINITY, -INFINITY,     NAN,
                              1,   -90,  40,       Limits::max(), Limits::denorm_min()};
    Mat x = random_.matrix(rows, cols);
    for (double& element : x.elements)
      element = random_.below(8) == 0 ? special[random_.below(10)] : 3 * element;
    sd::Array array = sd::describe(make<Dense<Scalar>>(x)).values;
    inputs_.push_back(array);
    if (rows != rows_) array.row_stride = 0;
    if (cols != cols_) array.col_stride = 0;
    array.rows = rows_;
    array.cols = cols_;
    alone_.push_back(array);
    return program_.input();
  }
  int matrix() { return input(rows_, cols_); }
  int constant(double number) {
    alone_.push_back(sd::constant_array(ctx_, type, rows_, cols_, number));
    return program_.constant(number);
  }
  int apply(Opcode code, int a, int b) {
    const sd::pointwise::Kernel kernel{"", "test", code};
    const sd::Array out = blank();
    kernel.run(ctx_, alone_[a], alone_[b], out);
    alone_.push_back(out);
    return program_.apply(kernel, a, b);
  }

  /// With `in_place`, the first output takes over the first input.
  testing::AssertionResult agree_on(const std::vector<int>& outputs, bool in_place = false) const {
    sd::pointwise::Program program = program_;
    std::vector<sd::Array> arrays = inputs_;
    for (const int value : outputs) {
      program.output(value);
      arrays.push_back(in_place && value == outputs[0] ? inputs_[0] : blank());
    }
    program.bring_readers_forward();
    sd::pointwise::Operands operands{rows_, cols_, {}};
    for (std::size_t k = 0; k < arrays.size(); ++k) operands.arrays[k] = &arrays[k];
    sd::pointwise::run(ctx_, "test", program, operands);
    for (std::size_t k = 0; k < outputs.size(); ++k) {
      const auto got = elements(arrays[inputs_.size() + k]);
      const auto wanted = elements(alone_[outputs[k]]);
      for (std::size_t i = 0; i < got.size(); ++i) {
        if (std::isnan(got[i]) && std::isnan(wanted[i])) continue;
        if (got[i] != wanted[i] || std::signbit(got[i]) != std::signbit(wanted[i])) {
          return testing::AssertionFailure()
                 << "output " << k << " has " << got[i] << " for " << wanted[i] << " at " << i;
        }
      }
    }
    return testing::AssertionSuccess();
  }

 private:
  static constexpr sd::ScalarType type =
      sizeof(Scalar) == 4 ? sd::ScalarType::float32 : sd::ScalarType::float64;

  sd::Array blank() const { return sd::scratch_array(ctx_, "test", type, rows_, cols_); }
  std::vector<Scalar> elements(const sd::Array& array) const {
    return ctx_.read(array.as<const Scalar>(), array.size());
  }

  const sd::Context& ctx_;
  Generator& random_;
  int rows_;
  int cols_;
  sd::pointwise::Program program_;
  std::vector<sd::Array> inputs_;
  std::vector<sd::Array> alone_;  // by value
};

template <class Scalar>
class Programs : public testing::Test {
 protected:
  sd::Context ctx = sd::make_context(exec());
  Generator random{1};
};
using ProgramScalars = testing::Types<float, double>;
TYPED_TEST_SUITE(Programs, ProgramScalars);

TYPED_TEST(Programs, EachFunctionInRegistersTakesEachKindOfOperand) {
  for (const Opcode code : sd::pointwise::in_registers) {
    for (const bool is_output : {false, true}) {
      ProgramBesideOps<TypeParam> p(this->ctx, this->random, 17, 128);
      const int x = p.matrix();
      const int y = p.matrix();
      const int column = p.input(17, 1);
      std::vector<int> outputs;
      for (int form = 0; form < 8; ++form) {
        // A product that a sum reads next would round differently if the two were contracted.
        const int a = (form & 1) != 0 ? p.apply(Opcode::multiply, x, y) : x;
        const int b = (form & 2) != 0 ? column : y;
        const int value = (form & 4) != 0 ? p.apply(code, b, a) : p.apply(code, a, b);
        outputs.push_back(is_output ? value : p.apply(Opcode::subtract, value, y));
      }
      EXPECT_TRUE(p.agree_on(outputs)) << static_cast<int>(code) << ", " << is_output;
    }
  }
}

TYPED_TEST(Programs, AFunctionComputesItsAdjointsSlopeOnlyAtTheSameOperand) {
  for (const Opcode code : sd::pointwise::with_slopes) {
    const Opcode adjoint = sd::pointwise::adjoint_of(code);
    ProgramBesideOps<TypeParam> p(this->ctx, this->random, 1, 2100);
    const int x = p.matrix();
    const int g = p.matrix();
    const int z = p.apply(Opcode::add, x, x);
    const int y = p.apply(code, z, z);
    const int seeded = p.apply(adjoint, p.constant(-2), z);
    const int same = p.apply(adjoint, p.apply(Opcode::multiply, g, y), z);
    const int other = p.apply(adjoint, g, p.apply(Opcode::add, x, g));  // in z's slot
    const int at_input = p.apply(code, x, x);
    EXPECT_TRUE(p.agree_on({p.apply(adjoint, g, x), y, seeded, same, other, at_input}, true))
        << static_cast<int>(code);
  }
}

TYPED_TEST(Programs, HoldMoreValuesThanThereAreCells) {
  ProgramBesideOps<TypeParam> p(this->ctx, this->random, 1, 2100);
  const int x = p.matrix();
  std::vector<int> powers{x};
  for (int k = 0; k < 40; ++k) powers.push_back(p.apply(Opcode::multiply, powers.back(), x));
  int total = powers.back();
  for (const int power : powers) total = p.apply(Opcode::add, total, power);
  EXPECT_TRUE(p.agree_on({total}));
}

TYPED_TEST(Programs, SeededOnesKeepTheirBitsOnRaggedTilesAndInPlace) {
  const std::pair<int, int> shapes[] = {{1, 2051}, {17, 128}, {300, 7}, {7, 300}, {2, 1100}};
  Generator& draw = this->random;
  for (int trial = 0; trial < 20; ++trial) {
    const auto [rows, cols] = shapes[trial % 5];
    ProgramBesideOps<TypeParam> p(this->ctx, draw, rows, cols);
    std::vector<int> pool{p.matrix(),      p.input(rows, 1), p.input(1, cols),
                          p.constant(0.3), p.input(1, 1),    p.matrix()};
    const auto pick = [&] {
      const int count = static_cast<int>(pool.size());
      return pool[draw.below(2) == 0 ? draw.below(6) : count - 1 - draw.below(4)];
    };
    std::vector<int> outputs;
    for (int step = 1; step <= 24; ++step) {
      const Opcode code = draw.below(4) == 0
                              ? static_cast<Opcode>(draw.below(static_cast<int>(Opcode::input)))
                              : sd::pointwise::in_registers[draw.below(8)];
      const int a = pick();
      pool.push_back(p.apply(code, a, pick()));
      if (step % 4 == 0) outputs.push_back(pool.back());
    }
    EXPECT_TRUE(p.agree_on(outputs, trial % 2 == 0)) << trial;
  }
}

}  // namespace
}  // namespace test
