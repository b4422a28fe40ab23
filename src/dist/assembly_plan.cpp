#include <spadix/dist/assembly_plan.hpp>
#include <spadix/dist/planning.hpp>

namespace spadix::detail {
namespace {

/// A global row and column. A vector has column 0 alone.
struct Place {
  Offset row;
  Offset column;

  bool operator==(const Place& other) const { return row == other.row && column == other.column; }
  bool operator<(const Place& other) const {
    return row != other.row ? row < other.row : column < other.column;
  }
};

/// Values in the order of their keys, and those of one key in the order in which they were listed.
struct Buckets {
  /// list(add) calls add(key, value) for each value, and runs twice.
  template <class List>
  Buckets(Offset keys, const List& list) : starts(keys + 1) {
    list([&](Offset key, Offset) { ++starts[key + 1]; });
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    Offsets next = starts;
    values.resize(starts.back());
    list([&](Offset key, Offset value) { values[next[key]++] = value; });
  }

  void sort_each_without_repeats() {
    auto kept = values.begin();
    for (std::size_t key = 0; key + 1 < starts.size(); ++key) {
      const auto first = values.begin() + starts[key];
      const auto last = values.begin() + starts[key + 1];
      starts[key] = kept - values.begin();
      std::sort(first, last);
      std::for_each(first, std::unique(first, last), [&](Offset value) { *kept++ = value; });
    }
    values.erase(kept, values.end());
    starts.back() = count_of(values);
  }

  Offsets starts;
  Offsets values;
};

Offsets indices_below(const Context& ctx, const char* op, const char* name, const Integers& given,
                      Offset bound) {
  Offsets indices = downloaded(ctx, op, name, given);
  for (std::size_t p = 0; p < indices.size(); ++p) {
    if (indices[p] < 0 || indices[p] >= bound)
      fail(op, name, "[", p, "] is ", indices[p], ", but the ranks own ", bound, " ", name,
           " in all");
  }
  return indices;
}

/// The places that a rank lists, and those in its rows that the others do.
class Contributions {
 public:
  /// Collective. It sets the plan's links, but for `shared`. Without `columns`, it is a vector's.
  Contributions(const Context& ctx, const char* op, AssemblyPlan& plan, Offset own_rows,
                Offset own_cols, const Integers& rows, const Integers* columns)
      : own_rows_(own_rows) {
    const Group& group = group_of(ctx, op);
    coordinated(ctx, [&] { check_sparse_extents(op, own_rows, own_cols); });
    const Offsets row_starts = starts_of(group, own_rows);
    const Offset cols = starts_of(group, own_cols).back();
    first_row_ = row_starts[group.rank()];

    std::vector<Place> to_send;
    coordinated(ctx, [&] {
      if (columns != nullptr && columns->count != rows.count) {
        fail(op, "there are ", rows.count, " rows and ", columns->count,
             " columns, but each contribution needs one of each");
      }
      rows_ = indices_below(ctx, op, "rows", rows, row_starts.back());
      if (columns != nullptr) columns_ = indices_below(ctx, op, "columns", *columns, cols);
      for (Offset p = 0; p < rows.count; ++p) {
        if (!is_own(listed(p))) ghosts_.push_back(listed(p));
      }
      sort_without_repeats(ghosts_);
      to_send = ghosts_;
    });
    plan.ghosts = count_of(ghosts_);
    arrived_ = connect(ctx, op, plan, row_starts, std::move(to_send),
                       [](const Place& place) { return place.row; });
  }

  /// The global columns in each own row.
  Buckets pattern() const {
    Buckets rows(own_rows_, [&](const auto& add) {
      for (Offset p = 0; p < count_of(rows_); ++p) {
        if (is_own(listed(p))) add(rows_[p] - first_row_, columns_[p]);
      }
      for (const Place& place : arrived_) add(place.row - first_row_, place.column);
    });
    rows.sort_each_without_repeats();
    return rows;
  }

  /// Completes the plan. item_at(own row, column) numbers the `own` items.
  template <class ItemAt>
  void number(const Context& ctx, AssemblyPlan& plan, Offset own, const ItemAt& item_at) const {
    const auto item_of = [&](const Place& place) {
      return is_own(place) ? item_at(place.row - first_row_, place.column)
                           : own + place_in(ghosts_, place);
    };
    Offsets items(arrived_.size());
    std::transform(arrived_.begin(), arrived_.end(), items.begin(), item_of);
    plan.own = own;
    plan.shared = list_of(ctx, items);

    items.resize(rows_.size());
    for (Offset p = 0; p < count_of(items); ++p) items[p] = item_of(listed(p));
    const Buckets sources(own + plan.ghosts, [&](const auto& add) {
      for (Offset p = 0; p < count_of(items); ++p) add(items[p], p);
    });
    plan.sums = std::make_shared<EntryMap>(EntryMap{count_of(items), own + plan.ghosts,
                                                    uploaded(ctx, sources.values),
                                                    uploaded(ctx, sources.starts)});
  }

 private:
  Place listed(Offset p) const { return {rows_[p], columns_.empty() ? 0 : columns_[p]}; }
  bool is_own(const Place& place) const {
    return place.row >= first_row_ && place.row < first_row_ + own_rows_;
  }

  Offset first_row_ = 0;
  Offset own_rows_;
  Offsets rows_;
  Offsets columns_;
  std::vector<Place> ghosts_;  // ascending
  std::vector<Place> arrived_;
};

}  // namespace

std::shared_ptr<const AssemblyPlan> plan_matrix(const Context& ctx, Offset own_rows,
                                                Offset own_cols, const Integers& rows,
                                                const Integers& columns) {
  const Region region("spadix::dist::plan_assembly");
  const auto plan = std::make_shared<AssemblyPlan>();
  const Contributions contributions(ctx, "dist::Assembly", *plan, own_rows, own_cols, rows,
                                    &columns);
  Buffer<Offset> row_offsets;
  Offsets global_columns;
  coordinated(ctx, [&] {
    Buckets pattern = contributions.pattern();
    contributions.number(ctx, *plan, count_of(pattern.values), [&](Offset row, Offset column) {
      const auto all = pattern.values.begin();
      return std::lower_bound(all + pattern.starts[row], all + pattern.starts[row + 1], column) -
             all;
    });
    row_offsets = uploaded(ctx, pattern.starts);
    global_columns = std::move(pattern.values);
  });
  plan->halo =
      make_halo(ctx, own_rows, own_cols, {row_offsets.get(), own_rows + 1, 1, sizeof(Offset), true},
                std::move(global_columns), nullptr);
  return plan;
}

std::shared_ptr<const AssemblyPlan> plan_vector(const Context& ctx, Offset own_rows,
                                                const Integers& rows) {
  const Region region("spadix::dist::plan_assembly");
  const auto plan = std::make_shared<AssemblyPlan>();
  const Contributions contributions(ctx, "dist::VectorAssembly", *plan, own_rows, 1, rows, nullptr);
  coordinated(ctx, [&] {
    contributions.number(ctx, *plan, own_rows, [](Offset row, Offset) { return row; });
  });
  return plan;
}

}  // namespace spadix::detail
