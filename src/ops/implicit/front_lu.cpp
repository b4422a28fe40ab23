// A front [F11 F12; F21 F22] has its pivots first. With P = F11^-1, X = P F12 and Y = F21 P, it
// leaves F22 - F21 X to its parent. On the way back the parent has the inverse Z22, and
//
//   Z21 = -Z22 Y,   Z12 = -X Z22,   Z11 = P - X Z21.
//
// A^-1 G A^-1 is minus the derivative of that along G, for which both sweeps carry a tangent.
#ifdef SPADIX_HAS_MUMPS

#include <algorithm>
#include <cmath>
#include <numeric>
#include <spadix/ops/implicit/front_factor.hpp>

namespace spadix::detail {
namespace {

/// Rounding errors grow by the size of the fronts, and by that of X times that of Y. For a matrix
/// whose diagonal dominates, none is much over 1.
constexpr double most_front_growth = 1e4;

struct Quarters {
  FrontBlock pivots;
  FrontBlock right;
  FrontBlock below;
  FrontBlock rest;
};

Quarters quarters_of(const FrontBlock& front, Offset pivots) {
  const FrontBlock panel = front.panel(pivots);
  return {panel.head(), front.part(0, pivots, pivots, front.rows - pivots), panel.foot(),
          front.after(pivots)};
}

/// What is kept of a front, or of its tangent. X follows P.
struct Eliminated {
  FrontBlock p;
  FrontBlock x;
  FrontBlock y;
};

void add_product(double alpha, const FrontBlock& a, const FrontBlock& b, const FrontBlock& c) {
  multiply_blocks(alpha, a, b, Turned::neither, 1, c);
}

void set_product(double alpha, const FrontBlock& a, const FrontBlock& b, const FrontBlock& c) {
  multiply_blocks(alpha, a, b, Turned::neither, 0, c);
}

/// Infinite for NaN.
double peak_of_block(const FrontBlock& block) {
  double peak = 0;
  bool has_nan = false;
  for (Offset j = 0; j < block.cols; ++j) {
    for (Offset i = 0; i < block.rows; ++i) {
      peak = std::max(peak, std::abs(block(i, j)));
      has_nan |= std::isnan(block(i, j));
    }
  }
  return has_nan ? INFINITY : peak;
}

/// Leaves the factors of F11 in its place, and says whether the growth is harmless.
bool eliminate_quarters(const Quarters& f, const Eliminated& kept) {
  const Offset pivots = kept.p.rows;
  const double size =
      std::max({peak_of_block(f.pivots), peak_of_block(f.right), peak_of_block(f.below)});
  clear_block(kept.p);
  for (Offset j = 0; j < pivots; ++j) kept.p(j, j) = 1;
  copy_block(f.right, kept.x);
  if (!solve_square(f.pivots, kept.p.panel(pivots + kept.x.cols))) return false;
  set_product(1, f.below, kept.p, kept.y);
  add_product(-1, f.below, kept.x, f.rest);
  const double growth = std::max(peak_of_block(kept.x), 1.0) * std::max(peak_of_block(kept.y), 1.0);
  return std::max(size, growth) <= most_front_growth && std::isfinite(peak_of_block(kept.p));
}

void eliminate_slopes(const Eliminated& kept, const Quarters& f, const Eliminated& slopes) {
  add_product(-1, kept.y, f.pivots, f.below);
  add_product(-1, kept.y, f.right, f.rest);
  add_product(-1, f.below, kept.x, f.rest);
  add_product(-1, f.pivots, kept.x, f.right);
  set_product(1, f.below, kept.p, slopes.y);
  set_product(1, kept.p, f.right, slopes.x);
  set_product(-1, kept.p, f.pivots, slopes.p);
  copy_block(slopes.p, f.pivots);
  set_product(1, f.pivots, kept.p, slopes.p);
}

void invert_quarters(const Eliminated& kept, const Quarters& z) {
  set_product(-1, z.rest, kept.y, z.below);
  set_product(-1, kept.x, z.rest, z.right);
  copy_block(kept.p, z.pivots);
  add_product(-1, kept.x, z.below, z.pivots);
}

void invert_slopes(const Eliminated& kept, const Eliminated& slopes, const Quarters& z,
                   const Quarters& tangent) {
  set_product(-1, tangent.rest, kept.y, tangent.below);
  add_product(-1, z.rest, slopes.y, tangent.below);
  set_product(-1, kept.x, tangent.rest, tangent.right);
  add_product(-1, slopes.x, z.rest, tangent.right);
  copy_block(slopes.p, tangent.pivots);
  add_product(-1, slopes.x, z.below, tangent.pivots);
  add_product(-1, kept.x, tangent.below, tangent.pivots);
}

class FrontLu final : public FrontFactor {
 public:
  explicit FrontLu(Tree tree)
      : tree_(std::move(tree)), factor_(2 * tree_->fronts.back().number, 1) {}

  bool factor(const Context& ctx, const Numbers& values) {
    const Region region("spadix::front_lu::factor");
    Numbers logs(tree_->count());
    const bool is_done = sweep_up(ctx, *tree_, false, [&](Index s, const FrontBlock& front) {
      const Quarters f = assembled(s, values, front);
      if (!eliminate_quarters(f, part_of(factor_, s))) return false;
      for (Offset j = 0; j < f.pivots.cols; ++j) logs[s] += std::log(std::abs(f.pivots(j, j)));
      return true;
    });
    log_determinant = static_cast<double>(std::accumulate(logs.begin(), logs.end(), 0.0L));
    return is_done;
  }

  void solve(bool transposed, double* x) const override {
    const Turned turned = transposed ? Turned::first : Turned::neither;
    const OwnedBlock solved(tree_->largest_order, 1);
    sweep_vector(
        *tree_, x, [&](Index s, bool is_up, const FrontBlock& head, const FrontBlock& foot) {
          const Eliminated kept = part_of(factor_, s);
          if (!is_up)
            return multiply_blocks(-1, transposed ? kept.y : kept.x, foot, turned, 1, head);
          multiply_blocks(-1, transposed ? kept.x : kept.y, head, turned, 1, foot);
          multiply_blocks(1, kept.p, head, turned, 0, solved.part(0, 0, head.rows, 1));
          std::copy_n(solved.data, head.rows, head.data);
        });
  }

  Numbers inverse_entries(const Context& ctx) const override {
    const Region region("spadix::front_lu::invert");
    Numbers entries(tree_->entries.size());
    sweep_down(ctx, *tree_, 1, [&](Index s, const FrontBlock& z) {
      invert_quarters(part_of(factor_, s), quarters_of(z, tree_->fronts[s].pivots));
      add_entries(*tree_, s, 1, z, entries);
    });
    return entries;
  }

  Numbers sandwich(const Context& ctx, const Numbers& g, bool /*is_symmetric*/) const override {
    const Region region("spadix::front_lu::tangent");
    const OwnedBlock slopes(factor_.rows, 1);
    sweep_up(ctx, *tree_, false, [&](Index s, const FrontBlock& tangent) {
      eliminate_slopes(part_of(factor_, s), assembled(s, g, tangent), part_of(slopes, s));
      return true;
    });
    Numbers entries(g.size());
    sweep_down(ctx, *tree_, 2, [&](Index s, const FrontBlock& both) {
      const Offset pivots = tree_->fronts[s].pivots;
      const Quarters z = quarters_of(both.panel(both.rows), pivots);
      const FrontBlock tangent = both.part(0, both.rows, both.rows, both.rows);
      invert_quarters(part_of(factor_, s), z);
      invert_slopes(part_of(factor_, s), part_of(slopes, s), z, quarters_of(tangent, pivots));
      add_entries(*tree_, s, -1, tangent, entries);
    });
    return entries;
  }

 private:
  Eliminated part_of(const FrontBlock& numbers, Index front) const {
    const FrontTree::Front& own = tree_->fronts[front];
    const Offset pivots = own.pivots;
    const Offset others = own.order - pivots;
    const FrontBlock top{numbers.data + 2 * own.number, pivots, own.order, pivots};
    return {top.panel(pivots),
            top.part(0, pivots, pivots, others),
            {top.data + pivots * own.order, others, pivots, std::max<Offset>(others, 1)}};
  }

  Quarters assembled(Index front, const Numbers& values, const FrontBlock& block) const {
    for (Offset e = tree_->fronts[front].entry; e < tree_->fronts[front + 1].entry; ++e) {
      const FrontTree::Entry& entry = tree_->entries[e];
      block(entry.row, entry.column) += values[entry.index];
    }
    return quarters_of(block, tree_->fronts[front].pivots);
  }

  Tree tree_;
  OwnedBlock factor_;
};

}  // namespace

std::unique_ptr<FrontFactor> FrontFactor::lu(const Context& ctx, Tree tree, const Numbers& values) {
  auto made = std::make_unique<FrontLu>(std::move(tree));
  if (!made->factor(ctx, values)) return nullptr;
  return made;
}

}  // namespace spadix::detail

#endif
