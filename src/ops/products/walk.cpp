#include <spadix/backends/cpu/dot_rows.hpp>
#include <spadix/backends/cpu/fused_schedule.hpp>
#include <spadix/formats/structure/entry_loops.hpp>
#include <spadix/formats/structure/row_plans.hpp>
#include <spadix/ops/pointwise/block_functions.hpp>
#include <spadix/ops/pointwise/row_softmax.hpp>
#include <spadix/ops/pointwise/tiled_program.hpp>
#include <spadix/ops/products/block_products.hpp>
#include <spadix/ops/products/products.hpp>
#include <spadix/ops/products/walk.hpp>

namespace spadix::detail {
namespace {

using Does = Walk::Does;

/// A value that only the walk reads lies in a slot on the thread's stack, a block at a time.
constexpr int most_slots = 8;
constexpr Offset slot_size = 1024;
constexpr Offset most_block_entries = slot_size - pointwise::chunk;

bool find_row_past_slot(const Context& ctx, const RowPlan& plan) {
  const Offset* offsets = plan.offsets.get();
  const auto is_long = KOKKOS_LAMBDA(Offset i) { return offsets[i + 1] - offsets[i] > slot_size; };
  return find_first(ctx, "spadix::pattern::long_rows", plan.rows, is_long) < plan.rows;
}

/// A walk with its arrays. Pointers are indexed as whole arrays would be, even those to slots.
template <class Scalar>
class Walker {
 public:
  Walker(const Context& ctx, const Support& rows, const Walk& walk)
      : ctx_(ctx),
        rows_(rows),
        walk_(walk),
        plan_(row_plan(ctx, rows)),
        count_(static_cast<int>(walk.stages.size())),
        values_(walk.inputs + walk.stages.size()),
        functions_(pointwise::block_functions<Scalar>(ctx)) {}

  void run(const std::vector<Array>& inputs, const std::vector<Array>& outputs) {
    take_inputs(inputs);
    for (std::size_t k = 0; k < outputs.size(); ++k) {
      const Array& out = outputs[k];
      values_[walk_.outputs[k]].array = out.is_contiguous() ? out : scratch(out.rows, out.cols);
    }
    pair_products();
    place_results();
    const Offset work = size_blocks();

    if (!totals_.empty()) {
      records_ = scratch_array(ctx_, "spadix::walk::totals", ScalarType::float64, plan_->rows,
                               static_cast<Offset>(totals_.size()) + 1);
    }
    for_row_blocks(ctx_, "spadix::walk::rows", *plan_, work, 1, access_,
                   [&](const RowBlock& all) { walk_rows(all); });
    if (!totals_.empty()) for_parts(ctx_, "spadix::walk::totals", 1, [&](int) { add_records(); });

    for (std::size_t k = 0; k < outputs.size(); ++k) {
      if (!outputs[k].is_contiguous()) copy(ctx_, values_[walk_.outputs[k]].array, outputs[k]);
    }
  }

 private:
  struct Place {
    Array array;       // beside a slot, for rows that are longer than that
    Offset width = 0;  // of a result's dense rows
    int slot = -1;
    int last_reader = -1;
    int partner = -1;  // the stage that is computed in one loop with this one
    bool is_number = false;
    bool rereads = false;  // whether an earlier stage has gathered the same rows
  };

  Place& result(int stage) { return values_[walk_.inputs + stage]; }
  const Place& result(int stage) const { return values_[walk_.inputs + stage]; }
  Array scratch(Offset rows, Offset cols) const {
    return scratch_array(ctx_, "spadix::walk::buffer", scalar_type_of<Scalar>(), rows, cols);
  }

  void take_inputs(const std::vector<Array>& inputs) {
    for (int k = 0; k < walk_.inputs; ++k) values_[k].array = inputs[k];
    for (int s = 0; s < count_; ++s) {
      const Walk::Stage& stage = walk_.stages[s];
      for (const int v : {stage.a, stage.b}) {
        Place& value = values_[v];
        const bool is_gathered = stage.gathers() && v == stage.b;
        if (is_gathered) result(s).rereads = value.last_reader >= 0;
        value.last_reader = s;
        if (v >= walk_.inputs) continue;
        if (is_gathered && stage.width > 1)
          value.array = packed_rows(ctx_, value.array, rows_.nnz());
        const bool reads_rows = is_gathered || stage.does == Does::dots;
        if (!reads_rows || !value.array.has_unit_col_stride())
          value.array = contiguous(ctx_, value.array);
        value.is_number |= stage.does == Does::function && value.array.size() == 1;
        if (is_gathered && value.array.bytes() > access_.read_bytes)
          access_ = reads_of(*plan_, value.array);
      }
      if (stage.does == Does::dots && !fits_one_tile(ctx_, scalar_type_of<Scalar>(), stage.width))
        entry_rows_ = positions_of(ctx_, rows_.structure).rows;
    }
  }

  /// Dots and a product that gather the same rows share a loop, unless one waits for the other.
  void pair_products() {
    for (int late = 0; late < count_; ++late) {
      const Walk::Stage& second = walk_.stages[late];
      if (!result(late).rereads || !can_share_loop<Scalar>(ctx_, second.width)) continue;
      for (int early = std::max(0, second.a - walk_.inputs + 1); early < late; ++early) {
        const Walk::Stage& first = walk_.stages[early];
        if (!first.gathers() || first.b != second.b || first.does == second.does ||
            result(early).partner >= 0) {
          continue;
        }
        result(early).partner = late;
        result(late).partner = early;
        break;
      }
    }
  }

  bool ran_with_earlier(int s) const { return result(s).partner >= 0 && result(s).partner < s; }

  void place_results() {
    int free_after[most_slots];
    std::fill_n(free_after, most_slots, -1);
    Array spills[most_slots];
    const auto place = [&](int s, int now) {
      Place& value = result(s);
      const Walk::Stage& stage = walk_.stages[s];
      value.width = stage.does == Does::dots ? 0 : stage.width;
      if (stage.does == Does::total) totals_.push_back(s);
      if (value.array.data != nullptr) return;
      int* const slot =
          std::find_if(free_after, free_after + most_slots, [&](int last) { return last < now; });
      if (slot == free_after + most_slots) {
        value.array = value.width > 0 ? scratch(plan_->rows, value.width) : scratch(1, rows_.nnz());
        return;
      }
      *slot = std::max(value.last_reader, now);
      value.slot = static_cast<int>(slot - free_after);
      slots_ = std::max(slots_, value.slot + 1);
      if (value.width > 0 || !has_row_past_slot()) return;
      if (spills[value.slot].data == nullptr) spills[value.slot] = scratch(1, rows_.nnz());
      value.array = spills[value.slot];
    };
    for (int s = 0; s < count_; ++s) {
      if (ran_with_earlier(s)) continue;
      place(s, s);
      if (result(s).partner >= 0) place(result(s).partner, s);
    }
  }

  bool has_row_past_slot() const {
    return *rows_.structure->cached(ctx_, [&] { return find_row_past_slot(ctx_, *plan_); });
  }

  /// A block's gathered rows stay in a core's caches if a later stage reads them again. Blocks that
  /// fit the nearest one lose more between the stages than they gain. Returns the work of an entry,
  /// in dense columns of a product.
  Offset size_blocks() {
    Offset work = 0;
    for (int s = 0; s < count_; ++s) {
      const Walk::Stage& stage = walk_.stages[s];
      work += stage.gathers() ? stage.width + 2 : 2;
      if (result(s).width > 0 && result(s).slot >= 0)
        block_rows_ = std::min(block_rows_, slot_size / stage.width);
      if (result(s).rereads && !ran_with_earlier(s))
        block_entries_ =
            std::min(block_entries_, core_cache_bytes / (stage.width * Offset{sizeof(Scalar)}));
    }
    return work;
  }

  void walk_rows(const RowBlock& all) const {
    if (all.first >= all.end) return;
    alignas(cache_line) Scalar slots[most_slots * slot_size];
    alignas(cache_line) Scalar numbers[2 * Walk::most_stages][pointwise::chunk];
    Scalar* at[Walk::most_values];
    double sums[Walk::most_stages] = {};
    std::fill_n(slots, slots_ * slot_size, Scalar(0));  // vectors run past what a block wrote
    for (std::size_t v = 0, used = 0; v < values_.size(); ++v) {
      at[v] = values_[v].array.template as<Scalar>();
      if (!values_[v].is_number) continue;
      std::fill_n(numbers[used], pointwise::chunk, *at[v]);
      at[v] = numbers[used++];
    }

    const Offset* offsets = all.offsets;
    for (RowBlock block = all; block.first < all.end; block.first = block.end) {
      const Offset begin = offsets[block.first];
      const Offset most = std::min(all.end, block.first + block_rows_);
      block.end = block.first + 1;
      while (block.end < most && offsets[block.end + 1] - begin <= block_entries_) ++block.end;
      const bool fits = offsets[block.end] - begin <= slot_size;
      for (std::size_t v = walk_.inputs; v < values_.size(); ++v) {
        const Place& value = values_[v];
        if (value.slot < 0) continue;
        Scalar* const slot = slots + value.slot * slot_size;
        at[v] = value.width > 0 ? slot - block.first * value.width
                : fits          ? slot - begin
                                : value.array.template as<Scalar>();
      }
      const Offset limit = fits ? std::min(offsets[all.end], begin + slot_size) : offsets[all.end];
      for (int s = 0; s < count_; ++s) run_stage(s, block, limit, at, sums[s]);
    }
    if (totals_.empty()) return;
    double* record = record_at(all.first);
    *record = static_cast<double>(all.end);
    for (const int s : totals_) *++record = sums[s];
  }

  /// Each run of rows leaves its end and its totals at its first row, so that they are added in one
  /// order whichever thread took them.
  double* record_at(Offset row) const { return records_.as<double>() + row * records_.cols; }

  void add_records() const {
    for (std::size_t k = 0; k < totals_.size(); ++k) {
      double total = 0;
      for (Offset row = 0; row < plan_->rows; row = static_cast<Offset>(*record_at(row)))
        total += record_at(row)[k + 1];
      *result(totals_[k]).array.template as<Scalar>() = static_cast<Scalar>(total);
    }
  }

  void run_stage(int s, const RowBlock& block, Offset limit, Scalar* const* at, double& sum) const {
    const Walk::Stage& stage = walk_.stages[s];
    Scalar* const out = at[walk_.inputs + s];
    const Offset begin = stage.width > 0 ? block.first * stage.width : block.offsets[block.first];
    const Offset end = stage.width > 0 ? block.end * stage.width : block.offsets[block.end];
    switch (stage.does) {
      case Does::dots:
      case Does::product:
        if (!ran_with_earlier(s)) multiply(s, block, limit, at);
        return;
      case Does::softmax:
        return softmax_block<Scalar>(ctx_, block, at[stage.a], out);
      case Does::softmax_adjoint:
        return softmax_adjoint_block<Scalar>(ctx_, block, at[stage.a], at[stage.b], out);
      case Does::function: {
        constexpr Offset whole = pointwise::chunk;  // spares the function its remainder
        const Offset rounded = begin + ceil_div(end - begin, whole) * whole;
        return apply(stage, at, out, begin, stage.width == 0 && rounded <= limit ? rounded : end);
      }
      case Does::total:
        sum += total_of(at[stage.a], begin, end);
    }
  }

  void multiply(int s, const RowBlock& block, Offset limit, Scalar* const* at) const {
    const auto rows_of = [&](int v, Offset width) {
      return Strided<const Scalar>{at[v], v < walk_.inputs ? values_[v].array.row_stride : width,
                                   1};
    };
    const Walk::Stage& own = walk_.stages[s];
    ProductOperands<Scalar> in{plan_.get(), entry_rows_, own.width, rows_of(own.b, own.width)};
    const int stages[] = {s, result(s).partner};
    for (const int k : stages) {
      if (k < 0) continue;
      const Walk::Stage& stage = walk_.stages[k];
      if (stage.does == Does::dots) {
        in.left = rows_of(stage.a, stage.width);
        in.dots = at[walk_.inputs + k];
      } else {
        in.values = at[stage.a];
        in.y = {at[walk_.inputs + k], stage.width, 1};
      }
    }
    if (result(s).partner >= 0) return spmm_and_sddmm_block(ctx_, block, in);
    own.does == Does::dots ? sddmm_block(ctx_, block, limit, in) : spmm_block(ctx_, block, in);
  }

  void apply(const Walk::Stage& stage, Scalar* const* at, Scalar* out, Offset begin,
             Offset end) const {
    const auto step = [&](int v) { return values_[v].is_number ? 0 : pointwise::chunk; };
    for (Offset p = begin; p < end; p += slot_size) {
      const auto from = [&](int v) { return values_[v].is_number ? at[v] : at[v] + p; };
      functions_[static_cast<int>(stage.function)](
          {from(stage.a), from(stage.b), out + p, step(stage.a), step(stage.b),
           static_cast<int>(std::min(slot_size, end - p))});
    }
  }

  double total_of(const Scalar* terms, Offset begin, Offset end) const {
    double total = 0;
    with_width(ctx_, [&](auto vectors) {
      vectors.run([&] {
        for (Offset p = begin; p < end; p += slot_size) {
          Scalar sum = 0;
          sum_block_rows<decltype(vectors)::template lanes<Scalar>>(
              terms + p, &sum, 1, static_cast<int>(std::min(slot_size, end - p)));
          total += sum;
        }
      });
    });
    return total;
  }

  const Context& ctx_;
  const Support& rows_;
  const Walk& walk_;
  std::shared_ptr<const RowPlan> plan_;
  int count_;  // of the stages
  std::vector<Place> values_;
  const pointwise::BlockFunction<Scalar>* functions_;
  const Index* entry_rows_ = nullptr;
  std::vector<int> totals_;  // the stages
  Array records_;
  RowAccess access_;
  int slots_ = 0;
  Offset block_rows_ = slot_size;
  Offset block_entries_ = most_block_entries;
};

}  // namespace

bool suits_walks(const Context& ctx, const Support& rows) {
  constexpr Offset least_entries = 2048;  // fewer stay in the cache from one kernel to the next
  if (ctx.schedule() != Schedule::tiles || rows.transposed || rows.is_whole_rows() ||
      rows.nnz() < std::max(least_entries, rows.rows())) {
    return false;
  }
  const auto plan = row_plan(ctx, rows);
  return !plan->order && !should_cut_rows(ctx, *plan, Walk::widest_row);
}

void run_walk(const Context& ctx, const Support& rows, const Walk& walk,
              const std::vector<Array>& inputs, const std::vector<Array>& outputs) {
  with_scalar(outputs[0].type,
              [&](auto zero) { Walker<decltype(zero)>(ctx, rows, walk).run(inputs, outputs); });
}

}  // namespace spadix::detail
