#include <algorithm>
#include <numeric>
#include <spadix/ops/implicit/front_tree.hpp>

namespace spadix::detail {
namespace {

/// Items by a key in [0, keys), each group in the order in which `each` emits them.
template <class Item>
struct ByKey {
  template <class Each>
  ByKey(Index keys, const Each& each) : starts(keys + std::size_t{2}) {
    each([&](Index key, const Item&) { ++starts[key + std::size_t{2}]; });
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    items.resize(starts.back());
    each([&](Index key, const Item& item) { items[starts[key + 1]++] = item; });
  }

  template <class Visit>
  void visit(Index key, const Visit& body) const {
    std::for_each(items.begin() + starts[key], items.begin() + starts[key + 1], body);
  }

  std::vector<Offset> starts;
  std::vector<Item> items;
};

/// Calls visit(index, row, column) for each entry.
template <class Visit>
void visit_stored(const std::vector<Offset>& offsets, const std::vector<Index>& columns,
                  const Visit& visit) {
  for (Index i = 0; i + std::size_t{1} < offsets.size(); ++i) {
    for (Offset p = offsets[i]; p < offsets[i + 1]; ++p) visit(p, i, columns[p]);
  }
}

/// The factor's columns, in the order of their turns.
struct ColumnTree {
  ColumnTree(const ByKey<Index>& earlier_neighbours, Index n) : parent(n, -1), below(n) {
    // Row i of the factor has the columns on the paths from its neighbours up to i.
    std::vector<Index> last_row(n, -1);
    for (Index i = 0; i < n; ++i) {
      last_row[i] = i;
      earlier_neighbours.visit(i, [&](Index j) {
        for (; last_row[j] != i; j = parent[j]) {
          last_row[j] = i;
          ++below[j];
          if (parent[j] < 0) parent[j] = i;
        }
      });
    }
  }

  std::vector<Index> parent;
  std::vector<Index> below;  // the entries under the diagonal
};

/// The calls, the moves of its elements, and the products.
double work_of_front(double pivots, double below) {
  const double order = pivots + below;
  return 1500 + 2 * order * order + 0.15 * pivots * order * order;
}

/// For each column, the last of its front. A front joins its parent if that saves work, and fills
/// in few zeros.
std::vector<Index> last_columns(const ColumnTree& tree) {
  const auto n = static_cast<Index>(tree.parent.size());
  std::vector<Index> pivots(n, 1);
  std::vector<double> zeros(n);
  std::vector<Index> last(n);
  for (Index j = 0; j < n; ++j) {
    last[j] = j;
    const Index up = tree.parent[j];
    if (up < 0) continue;
    const double both = pivots[j] + pivots[up];
    const double order = both + tree.below[up];
    const double added = pivots[j] * (order - pivots[j] - tree.below[j]);
    const double all_zeros = zeros[j] + zeros[up] + added;
    const bool pays =
        work_of_front(both, tree.below[up]) <=
        work_of_front(pivots[j], tree.below[j]) + work_of_front(pivots[up], tree.below[up]);
    if (added > 0 && !(pays && (order <= 24 || all_zeros <= 0.2 * both * order))) continue;
    last[j] = up;
    pivots[up] += pivots[j];
    zeros[up] = all_zeros;
  }
  for (Index j = n; j-- > 0;) last[j] = last[last[j]];
  return last;
}

/// Sets the fronts' `parent` and `first`, and returns each column's front. The largest subtree of
/// each comes first, so that few fronts wait for their children at any time.
std::vector<Index> arrange_fronts(const ColumnTree& tree, std::vector<FrontTree::Front>& fronts) {
  const std::vector<Index> last = last_columns(tree);
  const auto n = static_cast<Index>(last.size());
  const auto parent_of = [&](Index j) { return tree.parent[j] < 0 ? n : last[tree.parent[j]]; };
  std::vector<Index> heads;
  std::vector<Index> sizes(n + std::size_t{1});
  for (Index j = 0; j < n; ++j) {
    if (last[j] != j) continue;
    heads.push_back(j);
    sizes[parent_of(j)] += ++sizes[j];
  }
  std::stable_sort(heads.begin(), heads.end(),
                   [&](Index a, Index b) { return sizes[a] > sizes[b]; });
  fronts.resize(heads.size() + 1);
  std::vector<Index> front_of(n);
  std::vector<Index> next(n + std::size_t{1});  // where the subtree of its next child starts
  for (const Index j : heads) {
    const Index up = parent_of(j);
    next[j] = next[up];
    next[up] += sizes[j];
    FrontTree::Front& front = fronts[front_of[j] = next[up] - 1];
    front.first = next[j];
    front.parent = up < n ? front_of[up] : -1;
  }
  for (Index j = 0; j < n; ++j) front_of[j] = front_of[last[j]];
  return front_of;
}

}  // namespace

FrontTree::FrontTree(const std::vector<Offset>& offsets, const std::vector<Index>& columns,
                     const std::vector<Index>& turns) {
  const auto n = static_cast<Index>(turns.size());
  const auto neighbours = [&](const auto& emit) {
    visit_stored(offsets, columns, [&](Offset, Index i, Index j) {
      if (i != j) emit(std::max(turns[i], turns[j]) - 1, std::min(turns[i], turns[j]) - 1);
    });
  };
  const std::vector<Index> by_turn = arrange_fronts({{n, neighbours}, n}, fronts);
  const auto front_of = [&](Index i) { return by_turn[turns[i] - 1]; };
  const ByKey<Index> pivots(count(), [&](const auto& emit) {
    for (Index i = 0; i < n; ++i) emit(front_of(i), i);
  });
  std::vector<Index> rank(n);
  for (Index k = 0; k < n; ++k) rank[pivots.items[k]] = k;
  ByKey<Entry> stored(count(), [&](const auto& emit) {
    visit_stored(offsets, columns, [&](Offset p, Index i, Index j) {
      emit(std::min(front_of(i), front_of(j)), Entry{p, i, j});
    });
  });

  std::vector<Index> seen_in(n, -1);
  std::vector<Index> place(n);
  for (Index s = 0; s < count(); ++s) {
    Front& front = fronts[s];
    const auto include = [&](Index i) {
      if (seen_in[i] != s) unknowns.push_back(i);
      seen_in[i] = s;
    };
    const auto for_rows_of_children = [&](const auto& visit) {
      for (Index c = s - 1; c >= front.first; c = fronts[c].first - 1) {
        for (Offset r = fronts[c].row + fronts[c].pivots; r < fronts[c + 1].row; ++r) visit(r);
      }
    };
    pivots.visit(s, include);
    front.pivots = static_cast<Index>(pivots.starts[s + 1] - pivots.starts[s]);
    stored.visit(s, [&](const Entry& entry) {
      include(entry.row);
      include(entry.column);
    });
    for_rows_of_children([&](Offset r) { include(unknowns[r]); });
    std::sort(unknowns.begin() + front.row + front.pivots, unknowns.end(),
              [&](Index a, Index b) { return rank[a] < rank[b]; });

    Front& next = fronts[s + 1];
    next.row = static_cast<Offset>(unknowns.size());
    front.order = static_cast<Index>(next.row - front.row);
    next.entry = stored.starts[s + 1];
    next.number = front.number + Offset{front.order} * front.pivots;
    next.work = front.work + work_of_front(front.pivots, front.order - front.pivots);
    largest_order = std::max(largest_order, front.order);

    for (Index k = 0; k < front.order; ++k) place[unknowns[front.row + k]] = k;
    places.resize(unknowns.size());
    for_rows_of_children([&](Offset r) { places[r] = place[unknowns[r]]; });
    for (Offset e = front.entry; e < next.entry; ++e) {
      Entry& entry = stored.items[e];
      entry = {entry.index, place[entry.row], place[entry.column]};
    }
  }
  entries = std::move(stored.items);
}

}  // namespace spadix::detail
