#ifdef SPADIX_HAS_MUMPS

#include <algorithm>
#include <atomic>
#include <spadix/backends/primitives/host_loops.hpp>
#include <spadix/ops/implicit/front_sweep.hpp>

namespace spadix::detail {
namespace {

/// A tree as subtrees for the threads, and the fronts above those.
class Crown {
 public:
  Crown(const Context& ctx, const FrontTree& tree) : ctx_(ctx), tree_(tree) {
    constexpr double least_work = 1e6;
    const double total = tree.fronts.back().work;
    threads_ = ctx.on_device() || total < least_work ? 1 : ctx.threads();
    const double most_work = threads_ == 1 ? 0 : total / (3.0 * threads_);
    for (Index s = tree.count() - 1; s >= 0; --s) {
      const FrontTree::Front& front = tree.fronts[s];
      // The roots' fronts all live at once, so each must be small beside its part of the factor.
      const Offset numbers = tree.fronts[s + 1].number - tree.fronts[front.first].number;
      const bool is_root =
          work_under(s) <= most_work && Offset{front.order} * front.order <= 2 * numbers;
      if (!is_root || front.parent >= 0) steps.push_back({s, is_root});
      if (!is_root) continue;
      roots_.push_back(s);
      ends_.push_back((ends_.empty() ? 0 : ends_.back()) + work_under(s));
      s = front.first;
    }
  }

  /// Runs body(root) for each subtree.
  void for_subtrees(const std::function<void(Index)>& body) const {
    if (roots_.empty()) return;
    const auto parts = static_cast<int>(std::min(roots_.size(), std::size_t{16} * threads_));
    const auto start = [&](int part) {
      const auto found = std::upper_bound(ends_.begin(), ends_.end(), ends_.back() * part / parts);
      return part == parts ? roots_.end() : roots_.begin() + (found - ends_.begin());
    };
    std::atomic<bool> lacks_memory{false};
    for_parts(ctx_, "spadix::logdet::subtrees", parts, [&](int part) {
      try {
        std::for_each(start(part), start(part + 1), std::cref(body));
      } catch (const std::bad_alloc&) {
        lacks_memory = true;
      }
    });
    if (lacks_memory) throw std::bad_alloc();
  }

  /// A front above the subtrees, or the root of one that has a parent.
  struct Step {
    Index front;
    bool is_root;
  };
  /// Parents first.
  std::vector<Step> steps;

 private:
  double work_under(Index s) const {
    return tree_.fronts[s + 1].work - tree_.fronts[tree_.fronts[s].first].work;
  }

  const Context& ctx_;
  const FrontTree& tree_;
  int threads_;
  std::vector<Index> roots_;
  std::vector<double> ends_;  // the work up to each, and with it
};

}  // namespace

OwnedBlock::OwnedBlock(Offset its_rows, Offset its_cols)
    : FrontBlock{nullptr, its_rows, its_cols, its_rows},
      memory(allocate_factors(static_cast<std::size_t>(its_rows * its_cols))) {
  if (!memory) throw std::bad_alloc();
  data = memory.get();
}

bool sweep_up(const Context& ctx, const FrontTree& tree, bool is_lower,
              const std::function<bool(Index, const FrontBlock&)>& step) {
  std::vector<OwnedBlock> live(tree.count());
  const auto opened = [&](Index s) -> const FrontBlock& {
    if (!live[s].memory) clear_block(live[s] = {tree.fronts[s].order, tree.fronts[s].order});
    return live[s];
  };
  // At once, since a front may have a great many children.
  const auto hand_up = [&](Index s) {
    const FrontTree::Front& front = tree.fronts[s];
    const OwnedBlock own = std::move(live[s]);
    if (front.parent < 0) return;
    const FrontBlock& parent = opened(front.parent);
    const Index* places = &tree.places[front.row];
    for (Offset j = front.pivots; j < own.rows; ++j) {
      double* target = &parent(0, places[j]);
      for (Offset i = is_lower ? j : front.pivots; i < own.rows; ++i)
        target[places[i]] += own(i, j);
    }
  };

  const Crown crown(ctx, tree);
  std::atomic<bool> goes_on{true};
  crown.for_subtrees([&](Index root) {
    for (Index s = tree.fronts[root].first; s <= root && goes_on; ++s) {
      if (!step(s, opened(s))) goes_on = false;
      if (s < root || tree.fronts[s].parent < 0) hand_up(s);
    }
  });
  for (auto next = crown.steps.rbegin(); next != crown.steps.rend() && goes_on; ++next) {
    if (!next->is_root) goes_on = step(next->front, opened(next->front));
    hand_up(next->front);
  }
  return goes_on;
}

void sweep_down(const Context& ctx, const FrontTree& tree, int layers,
                const std::function<void(Index, const FrontBlock&)>& step) {
  std::vector<OwnedBlock> live(tree.count());
  const auto inherit = [&](Index s) {
    const FrontTree::Front& front = tree.fronts[s];
    const FrontBlock& own = live[s] = {front.order, Offset{layers} * front.order};
    if (front.parent < 0) return;
    const FrontBlock& parent = live[front.parent];
    const Index* places = &tree.places[front.row];
    for (int layer = 0; layer < layers; ++layer) {
      for (Offset j = front.pivots; j < own.rows; ++j) {
        const double* source = &parent(0, layer * parent.rows + places[j]);
        double* target = &own(0, layer * own.rows + j);
        for (Offset i = front.pivots; i < own.rows; ++i) target[i] = source[places[i]];
      }
    }
    if (front.first == tree.fronts[front.parent].first) live[front.parent] = {};
  };
  const auto visit = [&](Index s) {
    step(s, live[s]);
    if (tree.fronts[s].first == s) live[s] = {};
  };

  const Crown crown(ctx, tree);
  for (const auto& [s, is_root] : crown.steps) {
    inherit(s);
    if (!is_root) visit(s);
  }
  crown.for_subtrees([&](Index root) {
    for (Index s = root; s >= tree.fronts[root].first; --s) {
      if (s < root || tree.fronts[s].parent < 0) inherit(s);
      visit(s);
    }
  });
}

void sweep_vector(
    const FrontTree& tree, double* x,
    const std::function<void(Index, bool, const FrontBlock&, const FrontBlock&)>& step) {
  const OwnedBlock y(tree.largest_order, 1);
  for (const bool is_up : {true, false}) {
    for (Index k = 0; k < tree.count(); ++k) {
      const Index s = is_up ? k : tree.count() - 1 - k;
      const FrontTree::Front& front = tree.fronts[s];
      const Index* unknowns = &tree.unknowns[front.row];
      for (Index i = 0; i < front.order; ++i) y.data[i] = x[unknowns[i]];
      step(s, is_up, y.part(0, 0, front.pivots, 1),
           y.part(front.pivots, 0, front.order - front.pivots, 1));
      for (Index i = 0; i < (is_up ? front.order : front.pivots); ++i) x[unknowns[i]] = y.data[i];
    }
  }
}

void add_entries(const FrontTree& tree, Index front, double factor, const FrontBlock& block,
                 std::vector<double>& entries) {
  for (Offset e = tree.fronts[front].entry; e < tree.fronts[front + 1].entry; ++e) {
    const FrontTree::Entry& entry = tree.entries[e];
    entries[entry.index] += factor * block(entry.column, entry.row);
  }
}

}  // namespace spadix::detail

#endif
