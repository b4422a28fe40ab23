// The loop picks each op at run time, so the compiler cannot contract one with the next.
#include <spadix/ops/pointwise/block_functions.hpp>
#include <spadix/ops/pointwise/formulas.hpp>
#include <spadix/ops/pointwise/register_loop.hpp>
#include <spadix/ops/pointwise/tiled_program.hpp>

namespace spadix::detail::pointwise {
namespace {

/// Function<code>, but for a host alone: a device's compiler refuses its vectors.
template <Opcode code>
struct OnVectors;

#define SPADIX_POINTWISE(name, formula)                             \
  template <>                                                       \
  struct OnVectors<Opcode::name> {                                  \
    template <class T>                                              \
    [[gnu::always_inline]] static T of(T a, [[maybe_unused]] T b) { \
      return formula;                                               \
    }                                                               \
  };
#include <spadix/ops/pointwise/function_list.hpp>

template <class Vectors, class T>
class BatchRegisters {
 public:
  static constexpr int lanes = Vectors::template lanes<T>;
  static constexpr int batch = batch_vectors * lanes;

  static void run(const RegisterJob& job) {
    Vectors::run([&job] {
      const RegisterJob copy = job;  // which no store can change
      BatchRegisters own;
      own.row_bytes_ = own.row_end_ = copy.cols * size;
      while (own.position_ < copy.count * size) {
        const RegisterOp* op = copy.first;
        while (own.perform(op, copy)) {
        }
        own.position_ += batch * size;
        if (own.position_ == own.row_end_) {
          own.row_ += size;
          own.row_end_ += own.row_bytes_;
        }
      }
    });
  }

 private:
  using V = Vector<T, lanes>;
  static constexpr Offset size = sizeof(T);

  [[gnu::always_inline]] static T* at(const Address& address, Offset position) {
    return opaque(reinterpret_cast<T*>(address.start + (position & address.mask)));
  }

  template <Opcode code>
  [[gnu::always_inline]] static V formula(V a, V b) {
    if constexpr (code == Opcode::times_if_both) {
      // GCC takes 512-bit vectors apart for two comparisons at once.
      V product = formula<Opcode::times>(a, b);
      Vectors::pin(product);
      return formula<Opcode::keep_if>(product, b);
    } else {
      return OnVectors<code>::of(a, b);
    }
  }

  [[gnu::always_inline]] void load(const RegisterOp& op) {
    const T* const a = at(op.a, position_);
    SPADIX_UNROLL
    for (int k = 0; k < batch_vectors; ++k) held_[k] = load_vector<lanes>(a + k * lanes);
  }

  template <int action>
  [[gnu::always_inline]] void apply(const RegisterOp& op) {
    constexpr Opcode code = in_registers[action / RegisterOp::per_function];
    constexpr bool is_number = (action & RegisterOp::b_is_number) != 0;
    const T* const b = at(op.b, is_number ? row_ : position_);
    const V number = make_vector<T, lanes>([x = *b](int) { return x; });
    SPADIX_UNROLL
    for (int k = 0; k < batch_vectors; ++k) {
      const V other = is_number ? number : load_vector<lanes>(b + k * lanes);
      held_[k] = (action & RegisterOp::swaps_operands) != 0 ? formula<code>(other, held_[k])
                                                            : formula<code>(held_[k], other);
    }
    if constexpr ((action & RegisterOp::stores) != 0) {
      T* const out = at(op.out, position_);
      SPADIX_UNROLL
      for (int k = 0; k < batch_vectors; ++k) store_vector<lanes>(out + k * lanes, held_[k]);
    }
  }

  template <int action>
  [[gnu::always_inline]] void add_up(const RegisterOp& op) {
    T* const out = at(op.out, action == RegisterOp::sum_row ? row_ : position_);
    const V* const v = held_;
    V sum = ((v[0] + v[1]) + (v[2] + v[3])) + ((v[4] + v[5]) + (v[6] + v[7]));
    if constexpr (action == RegisterOp::add_to_columns) {
      SPADIX_UNROLL
      for (int k = 0; k < batch_vectors; ++k)
        store_vector<lanes>(out + k * lanes, load_vector<lanes>(out + k * lanes) + v[k]);
    } else if constexpr (action == RegisterOp::add_to_total) {
      store_vector<lanes>(out, load_vector<lanes>(out) + sum);
    } else {
      T* const so_far = at(op.b, 0);
      if (position_ + row_bytes_ != row_end_) sum += load_vector<lanes>(so_far);
      store_vector<lanes>(so_far, sum);
      if (position_ + batch * size == row_end_) *out = sum_lanes<T, lanes>(sum);
    }
  }

  /// In one loop, the compiler computes once what the two formulas share.
  template <int index>
  [[gnu::always_inline]] void call_with_slope(const RegisterOp& op) {
    constexpr Opcode code = with_slopes[index];
    Vectors::run([a = at(op.a, position_), slope = at(op.b, position_), y = at(op.out, position_)] {
      map_pair<batch>(a, y, slope, Function<code>{}, Function<adjoint_of(code)>{});
    });
  }

  /// Does the next op, and returns whether another follows.
  [[gnu::always_inline]] bool perform(const RegisterOp*& next, const RegisterJob& job) {
    const RegisterOp& op = *next;
#define SPADIX_CASES(method, action)   \
  case (action) + RegisterOp::loads_a: \
    load(op);                          \
    [[fallthrough]];                   \
  case (action):                       \
    this->method<(action)>(op);        \
    return own_branch<(action)>(++next != job.last);
#define SPADIX_ACTION(n) SPADIX_CASES(apply, n)
#define SPADIX_4_TIMES(CASES, n, step) \
  CASES(n) CASES((n) + (step)) CASES((n) + 2 * (step)) CASES((n) + 3 * (step))
#define SPADIX_8_ACTIONS(n) \
  SPADIX_ACTION(n) SPADIX_ACTION((n) + 2) SPADIX_ACTION((n) + 4) SPADIX_ACTION((n) + 6)
#define SPADIX_32_ACTIONS(n) SPADIX_4_TIMES(SPADIX_8_ACTIONS, n, 8)
    static_assert(RegisterOp::add_to_columns == 6 * 32 && std::size(with_slopes) == 4);
    switch (op.action) {
      SPADIX_32_ACTIONS(0)
      SPADIX_32_ACTIONS(32)
      SPADIX_32_ACTIONS(64)
      SPADIX_32_ACTIONS(96)
      SPADIX_32_ACTIONS(128)
      SPADIX_32_ACTIONS(160)
      SPADIX_CASES(add_up, RegisterOp::add_to_columns)
      SPADIX_CASES(add_up, RegisterOp::add_to_total)
      SPADIX_CASES(add_up, RegisterOp::sum_row)
      case RegisterOp::fetch:
        for (Offset k = 0; k < batch * size; k += cache_line)
          prefetch(op.a.start + position_ + op.b.mask + k);
        return own_branch<RegisterOp::fetch>(++next != job.last);
      case RegisterOp::call:
        static_cast<const BlockFunction<T>*>(job.functions)[static_cast<int>(op.function)](
            {at(op.a, position_), at(op.b, position_), at(op.out, position_),
             op.a_repeats ? 0 : chunk, op.b_repeats ? 0 : chunk, batch});
        break;
      case RegisterOp::call_with_slope:
        call_with_slope<0>(op);
        break;
      case RegisterOp::call_with_slope + 1:
        call_with_slope<1>(op);
        break;
      case RegisterOp::call_with_slope + 2:
        call_with_slope<2>(op);
        break;
      case RegisterOp::call_with_slope + 3:
        call_with_slope<3>(op);
        break;
      default:
        __builtin_unreachable();
    }
#undef SPADIX_32_ACTIONS
#undef SPADIX_8_ACTIONS
#undef SPADIX_4_TIMES
#undef SPADIX_ACTION
#undef SPADIX_CASES
    SPADIX_UNROLL
    for (int k = 0; k < batch_vectors; ++k) held_[k] = V{};  // so that no call has to save them
    return ++next != job.last;
  }

  V held_[batch_vectors] = {};
  Offset position_ = 0;  // of the batch in the tile
  Offset row_ = 0;       // of its row in a value that has one element a row
  Offset row_end_ = 0;
  Offset row_bytes_ = 0;
};

}  // namespace

RegisterLoop register_loop(const Context& ctx, ScalarType type) {
  RegisterLoop loop{};
  with_scalar(type, [&](auto zero) {
    with_width(ctx, [&](auto width) {
      using Registers = BatchRegisters<InHardware<decltype(width)>, decltype(zero)>;
      loop = {Registers::run, Registers::batch,
              static_cast<const void*>(block_functions<decltype(zero)>(ctx))};
    });
  });
  return loop;
}

}  // namespace spadix::detail::pointwise
