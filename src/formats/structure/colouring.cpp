#include <algorithm>
#include <numeric>
#include <spadix/formats/structure/colouring.hpp>
#include <spadix/formats/structure/column_colours.hpp>

namespace spadix::detail {
namespace {

/// The rows with more than `longest` entries are taken as rows, and the rest by their columns.
struct RowSplit {
  Offset longest;
  Offset colours;  // at the least
};

RowSplit best_split(const HostRows& all) {
  RowSplit best{all.longest(), all.longest()};
  std::vector<Index> order(all.rows());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](Index a, Index b) { return all.length(a) > all.length(b); });
  std::vector<Index> in_column(all.cols);
  Offset most = 0;
  for (std::size_t k = 0; k < order.size() && most < best.colours; ++k) {
    const Index i = order[k];
    for (Offset p = all.offsets[i]; p < all.offsets[i + 1]; ++p)
      most = std::max<Offset>(most, ++in_column[all.columns[p]]);
    const Offset next = k + 1 < order.size() ? all.length(order[k + 1]) : 0;
    if (next < all.length(i) && next + most < best.colours) best = {next, next + most};
  }
  return best;
}

template <class Keeps>
HostRows entries_where(const HostRows& all, const Keeps& keeps) {
  HostRows kept{all.cols};
  kept.offsets.reserve(all.offsets.size());
  for (Offset i = 0; i < all.rows(); ++i) {
    for (Offset p = all.offsets[i]; p < all.offsets[i + 1]; ++p) {
      if (keeps(i, all.columns[p])) kept.columns.push_back(all.columns[p]);
    }
    kept.offsets.push_back(static_cast<Offset>(kept.columns.size()));
  }
  return kept;
}

template <class T>
Buffer<T> on_instance(const Context& ctx, const std::vector<T>& items) {
  const auto count = static_cast<Offset>(items.size());
  Buffer<T> buffer = ctx.allocate<T>("spadix::colouring::indices", count);
  ctx.upload(buffer.get(), items.data(), count * Offset{sizeof(T)});
  return buffer;
}

/// `sources` are places in products of `length` elements each.
LineColours line_colours(const Context& ctx, const ColumnColours& found, Offset length,
                         const std::vector<Offset>& sources) {
  return {found.count, static_cast<Offset>(found.colour.size()), on_instance(ctx, found.colour),
          picking(ctx, found.count * length, sources)};
}

/// Decides which entries come from the colours of rows, and colours both sides.
class Colourist {
 public:
  Colourist(HostRows rows, bool is_symmetric, const std::function<void(Offset)>& check,
            bool only_rows)
      : rows_(std::move(rows)),
        transpose_(is_symmetric ? HostRows() : rows_.transposed()),
        columns_(is_symmetric ? rows_ : transpose_),
        longest_row_(rows_.longest()) {
    const Offset least = only_rows ? take_all_by_rows() : split(is_symmetric);
    if (check) check(least);
    if (!is_split_) {
      of_columns_ = colour_columns(rows_, columns_);
      return;
    }
    const HostRows forward = entries_where(rows_, [&](Offset i, Offset j) {
      return !is_by_row(i, j) && !(is_symmetric && is_by_row(j, i));
    });
    of_columns_ = colour_columns(forward, forward.transposed());
    const HostRows reverse =
        entries_where(columns_, [&](Offset j, Offset i) { return is_by_row(i, j); });
    of_rows_ = colour_columns(reverse, reverse.transposed());
  }

  Colouring general(const Context& ctx) const {
    Colouring all;
    std::vector<Offset> sources(rows_.columns.size());
    if (of_columns_.count > 0) {
      for_entries([&](Offset p, Offset i, Offset j) {
        sources[p] = is_by_row(i, j) ? -1 : of_columns_.colour[j] * rows_.rows() + i;
      });
      all.columns = line_colours(ctx, of_columns_, rows_.rows(), sources);
    }
    if (of_rows_.count > 0) {
      for_entries([&](Offset p, Offset i, Offset j) {
        sources[p] = is_by_row(i, j) ? of_rows_.colour[i] * rows_.cols + j : -1;
      });
      all.rows = line_colours(ctx, of_rows_, rows_.cols, sources);
    }
    return all;
  }

  /// A row is also a column, so the rows' colours become more colours of columns.
  Colouring symmetric(const Context& ctx) const {
    const Offset n = rows_.cols;
    ColumnColours both = of_columns_;
    for (Offset i = 0; i < n && is_split_; ++i) {
      if (of_rows_.colour[i] >= 0)
        both.colour[i] = static_cast<Index>(both.count) + of_rows_.colour[i];
    }
    both.count += of_rows_.count;

    std::vector<Offset> sources;
    std::vector<Offset> starts{0};
    std::vector<Offset> pairs;
    pairs.reserve(rows_.columns.size());
    // By row: its first entry above the diagonal that has not been paired.
    std::vector<Offset> above(n);
    for_entries([&](Offset p, Offset i, Offset j) {
      if (j > i) return;
      above[i] = p + 1;
      sources.push_back(is_by_row(i, j) ? both.colour[i] * n + j : both.colour[j] * n + i);
      pairs.push_back(p);
      if (j < i) pairs.push_back(std::max(above[j], rows_.offsets[j]));
      if (j < i) above[j] = pairs.back() + 1;
      starts.push_back(static_cast<Offset>(pairs.size()));
    });
    const auto mirror = std::make_shared<EntryMap>();
    mirror->sources = static_cast<Offset>(pairs.size());
    mirror->targets = static_cast<Offset>(sources.size());
    mirror->source = on_instance(ctx, pairs);
    mirror->starts = on_instance(ctx, starts);
    return {line_colours(ctx, both, n, sources), {}, mirror};
  }

 private:
  /// Returns how many colours it takes at the least. A second sweep has a cost of its own, and a
  /// bound may be far off, so a split must save a few colours, and a quarter.
  Offset split(bool is_symmetric) {
    constexpr Offset short_row = 7;
    if (longest_row_ <= short_row) return longest_row_;
    const RowSplit by_rows = best_split(rows_);
    const RowSplit by_columns = is_symmetric ? by_rows : best_split(columns_);
    const Offset least = std::min(by_rows.colours, by_columns.colours);
    is_split_ = longest_row_ - least >= std::max<Offset>(4, longest_row_ / 4);
    if (!is_split_) return longest_row_;
    if (by_rows.colours == least) {
      longest_row_ = by_rows.longest;
    } else {
      longest_column_ = by_columns.longest;
    }
    return least;
  }

  Offset take_all_by_rows() {
    is_split_ = true;
    longest_row_ = 0;
    return columns_.longest();
  }

  bool is_by_row(Offset i, Offset j) const {
    return is_split_ && (rows_.length(i) > longest_row_ || columns_.length(j) <= longest_column_);
  }

  template <class Visit>
  void for_entries(const Visit& visit) const {
    for (Offset i = 0; i < rows_.rows(); ++i) {
      for (Offset p = rows_.offsets[i]; p < rows_.offsets[i + 1]; ++p)
        visit(p, i, rows_.columns[p]);
    }
  }

  const HostRows rows_;
  const HostRows transpose_;
  const HostRows& columns_;
  bool is_split_ = false;
  Offset longest_row_;         // longer rows are taken as rows
  Offset longest_column_ = 0;  // and so are the entries of columns up to this length
  ColumnColours of_columns_;
  ColumnColours of_rows_;
};

}  // namespace

EntryMapPtr picking(const Context& ctx, Offset count, const std::vector<Offset>& sources) {
  const auto map = std::make_shared<EntryMap>();
  map->sources = count;
  map->targets = static_cast<Offset>(sources.size());
  map->source = on_instance(ctx, sources);
  return map;
}

std::shared_ptr<const Colouring> colouring_of(const Context& ctx, const StructurePtr& structure,
                                              bool is_symmetric,
                                              const std::function<void(Offset)>& check,
                                              bool only_rows) {
  const auto build = [&] {
    const auto groups = row_groups(ctx, {structure});
    const Colourist colourist(
        {structure->cols, ctx.read(groups->offsets.get(), structure->rows + 1),
         ctx.read(groups->columns.get(), structure->nnz)},
        is_symmetric, check, only_rows);
    return is_symmetric ? colourist.symmetric(ctx) : colourist.general(ctx);
  };
  return structure->cached(ctx, build, nullptr, {is_symmetric ? 1 : 0, only_rows ? 1 : 0});
}

}  // namespace spadix::detail
