// Running a MemberProgram. Each thread takes one range of members, a block at a time. The lanes
// past a short block's end repeat its last member.
#include <algorithm>
#include <spadix/backends/cpu/member_lanes.hpp>
#include <spadix/ops/pointwise/block_functions.hpp>
#include <spadix/ops/pointwise/tiled_program.hpp>
#include <spadix/ops/products/closed_forms.hpp>
#include <spadix/ops/products/elimination.hpp>
#include <spadix/ops/products/member_program.hpp>
#include <spadix/ops/products/scatter_plan.hpp>

namespace spadix::detail {
namespace {

static_assert(member_lanes == pointwise::chunk, "a slot is one chunk of a block function");

template <class T>
struct LaneSquares {
  const T* slots;
  const int* a;
  T* out;
  T* is_doubtful;  // for each lane
};

/// Returns whether any lane is doubtful.
template <class Width, SquareFunction function, int n, class T>
bool closed_form_of_lanes(const LaneSquares<T>& block) {
  bool any = false;
  Width::run([&] {
    const T* in[n * n];
    for (int k = 0; k < n * n; ++k) in[k] = slot_at(block.slots, block.a[k]);
    T* const out = block.out;
    T* const is_doubtful = block.is_doubtful;
    SPADIX_INDEPENDENT
    for (int lane = 0; lane < member_lanes; ++lane) {
      double a[n * n];
      double y[n * n];
      SPADIX_UNROLL
      for (int k = 0; k < n * n; ++k) a[k] = in[k][lane];
      is_doubtful[lane] = closed_form<function, n, T>(a, y) ? 0 : 1;
      SPADIX_UNROLL
      for (int k = 0; k < (function == SquareFunction::determinant ? 1 : n * n); ++k)
        slot_at(out, k)[lane] = static_cast<T>(y[k]);
    }
    int count = 0;
    for (int lane = 0; lane < member_lanes; ++lane) count += is_doubtful[lane] != 0 ? 1 : 0;
    any = count > 0;
  });
  return any;
}

template <class T>
using LaneForm = bool (*)(const LaneSquares<T>&);

template <class Width, int n, class T>
LaneForm<T> lane_form(SquareFunction function) {
  using F = SquareFunction;
  if (function == F::determinant) return closed_form_of_lanes<Width, F::determinant, n, T>;
  if (function == F::cofactors) return closed_form_of_lanes<Width, F::cofactors, n, T>;
  return closed_form_of_lanes<Width, F::inverse, n, T>;
}

template <class Width, class T>
LaneForm<T> lane_form_of_order(SquareFunction function, int n) {
  if (n == 1) return lane_form<Width, 1, T>(function);
  return n == 2 ? lane_form<Width, 2, T>(function) : lane_form<Width, 3, T>(function);
}

template <class T>
class MemberRun {
 public:
  using Step = MemberProgram::Step;
  using Kind = MemberProgram::Kind;

  MemberRun(const Context& ctx, const std::vector<Step>& steps, Offset members,
            const std::vector<Array>& inputs, const std::vector<Array>& outputs)
      : ctx_(ctx),
        members_(members),
        parts_(static_cast<int>(std::clamp<Offset>(members / least_members, 1, ctx.threads()))),
        functions_(pointwise::block_functions<T>(ctx)) {
    with_width(ctx, [&](auto width) { multiply_ = multiply_lanes<decltype(width), T>; });
    steps_.reserve(steps.size());
    for (const Step& step : steps)
      steps_.push_back(bound(step, step.is_output() ? outputs : inputs));
  }

  void run(const char* label, int slots) const {
    const Buffer<char> memory =
        ctx_.scratch(label, Offset{parts_} * slots * member_lanes * Offset{sizeof(T)});
    std::vector<Offset> singular(parts_, members_);
    for (const Bound& step : steps_) {
      if (step.own->kind == Kind::collect) fill(ctx_, step.array, 0);
    }
    for_parts(ctx_, label, parts_, [&](int part) {
      singular[part] = run_part(part, slot_at(reinterpret_cast<T*>(memory.get()), part * slots));
    });
    const Offset first = *std::min_element(singular.begin(), singular.end());
    if (first < members_) refuse_singular_member(first, members_);
    for (const Bound& step : steps_) {
      if (step.own->kind == Kind::collect) sum_seams(ctx_, *step.plan, step.aside, step.array);
    }
  }

 private:
  static constexpr Offset least_members = 8 * Offset{member_lanes};  // of a thread

  /// A step with what it needs in this run.
  struct Bound {
    const Step* own;
    Array array = {};
    std::shared_ptr<const ScatterPlan> plan = nullptr;
    Array aside = {};
    int inner = 0;  // of a product, or a square's order
    LaneForm<T> form = nullptr;
  };
  struct Block {
    T* slots;
    Offset first;
    int count;
  };

  Offset first_member(int part) const {
    const Offset blocks = ceil_div(members_, member_lanes);
    return std::min(members_, part_start(blocks, parts_, part) * member_lanes);
  }

  Bound bound(const Step& step, const std::vector<Array>& arrays) const {
    Bound x{&step};
    if (step.kind == Kind::product) {
      x.inner = static_cast<int>(step.a.size()) / step.rows;
    } else if (step.kind == Kind::square) {
      x.inner = step.a.size() == 1 ? 1 : step.a.size() == 4 ? 2 : 3;
      with_width(ctx_, [&](auto width) {
        x.form = lane_form_of_order<decltype(width), T>(step.function, x.inner);
      });
    } else if (step.kind == Kind::load || step.kind == Kind::store) {
      x.array = arrays[step.array].regrouped(members_, step.rows, step.cols).value();
    } else if (step.kind == Kind::shared || step.kind == Kind::look_up) {
      x.array = arrays[step.array];
    } else if (step.map) {
      x.array = arrays[step.array].regrouped(1, step.map->targets, step.cols).value();
      std::vector<Offset> bounds(parts_ + 1);
      for (int part = 0; part <= parts_; ++part) bounds[part] = first_member(part) * step.rows;
      x.plan = scatter_plan(ctx_, *step.map, bounds);
      if (step.kind == Kind::collect)
        x.aside =
            scratch_array(ctx_, "spadix::collect::aside", x.array.type, x.plan->aside, step.cols);
    }
    return x;
  }

  /// Returns the first member that has no inverse, or else the count of all.
  Offset run_part(int part, T* slots) const {
    for (const Bound& step : steps_) {
      if (step.own->is_fixed()) spread(step, slots);
    }
    Offset singular = members_;
    const Offset end = first_member(part + 1);
    for (Offset first = first_member(part); first < end && singular == members_;
         first += member_lanes) {
      const Block block{slots, first,
                        static_cast<int>(std::min<Offset>(member_lanes, end - first))};
      for (const Bound& step : steps_) {
        const Step& own = *step.own;
        switch (own.kind) {
          case Kind::load:
            load(step, block);
            break;
          case Kind::look_up:
            gather(step, block, own.list->row_indices.get());
            break;
          case Kind::distribute:
            gather(step, block, step.plan->places.get());
            break;
          case Kind::apply:
            apply(own, slots);
            break;
          case Kind::product:
            multiply_({slots, own.a.data(), own.b.data(), slot_at(slots, own.out), own.rows,
                       step.inner, own.cols});
            break;
          case Kind::square:
            singular = std::min(singular, of_square(step, block));
            break;
          case Kind::store:
            store(step, block);
            break;
          case Kind::collect:
            scatter(step, block);
            break;
          default:
            break;
        }
      }
    }
    return singular;
  }

  static void spread(const Bound& step, T* slots) {
    const Step& own = *step.own;
    const Strided<const T> a = step.array.template strided<const T>();
    for (int k = 0; k < own.results(); ++k) {
      const T x =
          own.kind == Kind::constant ? static_cast<T>(own.number) : a(k / own.cols, k % own.cols);
      std::fill_n(slot_at(slots, own.out + k), member_lanes, x);
    }
  }

  static void load(const Bound& step, const Block& block) {
    const Step& own = *step.own;
    const StridedBatch<const T> a = step.array.template strided_batch<const T>();
    load_lanes<T>({a.member(block.first), a.member_stride}, block.count, own.rows, own.cols,
                  slot_at(block.slots, own.out));
  }

  static void store(const Bound& step, const Block& block) {
    const Step& own = *step.own;
    const StridedBatch<T> a = step.array.template strided_batch<T>();
    store_lanes<T>(block.slots, own.a.data(), block.count, own.rows, own.cols,
                   {a.member(block.first), a.member_stride});
  }

  /// A block's part of a list. It also asks for the next block's.
  ListedLanes listed(const Step& step, const Block& block, const Index* all) const {
    const Offset end = std::min(members_, block.first + 2 * Offset{member_lanes}) * step.rows;
    for (Offset k = (block.first + member_lanes) * step.rows; k < end; k += cache_line / 4)
      prefetch(all + k);
    return {all + block.first * step.rows, block.count, step.rows, step.cols};
  }

  void gather(const Bound& step, const Block& block, const Index* all) const {
    static constexpr decltype(&gather_lanes<0, T>) by_width[] = {
        gather_lanes<0, T>, gather_lanes<1, T>, gather_lanes<2, T>, gather_lanes<3, T>};
    const Step& own = *step.own;
    by_width[own.cols <= 3 ? own.cols : 0](
        listed(own, block, all), step.plan ? step.plan->seams.get() : nullptr,
        step.array.template strided<const T>(), slot_at(block.slots, own.out));
  }

  void scatter(const Bound& step, const Block& block) const {
    static constexpr decltype(&scatter_lanes<0, T>) by_width[] = {
        scatter_lanes<0, T>, scatter_lanes<1, T>, scatter_lanes<2, T>, scatter_lanes<3, T>};
    const Step& own = *step.own;
    by_width[own.cols <= 3 ? own.cols : 0](listed(own, block, step.plan->places.get()), block.slots,
                                           own.a.data(), step.array.template as<T>(),
                                           step.aside.template as<T>());
  }

  /// One call serves each run of elements whose operands' slots are evenly spaced.
  void apply(const Step& step, T* slots) const {
    const int* a = step.a.data();
    const int* b = step.b.data();
    const int size = step.results();
    for (int first = 0, end = 0; first < size; first = end) {
      const int next = std::min(first + 1, size - 1);
      const int a_step = a[next] - a[first];
      const int b_step = b[next] - b[first];
      for (end = first + 1; end < size; ++end) {
        if (a[end] - a[end - 1] != a_step || b[end] - b[end - 1] != b_step) break;
      }
      functions_[static_cast<int>(step.code)](
          {slot_at(slots, a[first]), slot_at(slots, b[first]), slot_at(slots, step.out + first),
           a_step * member_lanes, b_step * member_lanes, (end - first) * member_lanes});
    }
  }

  /// Returns as `run_part` does.
  Offset of_square(const Bound& step, const Block& block) const {
    const Step& own = *step.own;
    T* out = slot_at(block.slots, own.out);
    alignas(cache_line) T is_doubtful[member_lanes];
    if (!step.form({block.slots, own.a.data(), out, is_doubtful})) return members_;
    const int n = step.inner;
    for (int lane = 0; lane < block.count; ++lane) {
      if (is_doubtful[lane] == 0) continue;
      T a[largest_closed_order * largest_closed_order] = {};
      for (int k = 0; k < n * n; ++k) a[k] = slot_at(block.slots, own.a[k])[lane];
      const Strided<T> result{out + lane, Offset{n} * member_lanes, member_lanes};
      if (!eliminate_small<T>(own.function, n, {a, n, 1}, result)) return block.first + lane;
    }
    return members_;
  }

  const Context& ctx_;
  Offset members_;
  int parts_;
  const pointwise::BlockFunction<T>* functions_;
  void (*multiply_)(const LaneProduct<T>&) = nullptr;
  std::vector<Bound> steps_;
};

}  // namespace

void MemberProgram::run(const Context& ctx, const char* label, Offset members,
                        const std::vector<Array>& inputs, const std::vector<Array>& outputs) const {
  if (outputs[0].type == ScalarType::float32) {
    MemberRun<float>(ctx, steps_, members, inputs, outputs).run(label, slots_);
  } else {
    MemberRun<double>(ctx, steps_, members, inputs, outputs).run(label, slots_);
  }
}

}  // namespace spadix::detail
