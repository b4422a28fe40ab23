// A front [F11 F12; F21 F22] has its pivots first. With P = F11^-1 and Y = F21 P, it leaves
// F22 - Y F12 to its parent. On the way back the parent has the inverse Z22, and
//
//   Z21 = -Z22 Y,   Z11 = P - Y^T Z21.
//
// A^-1 H A^-1 is minus the derivative of that along H, for which both sweeps carry a tangent. If H
// is symmetric or skew, so are all the tangents of fronts, and their lower halves are enough.
#ifdef SPADIX_HAS_MUMPS

#include <algorithm>
#include <cmath>
#include <numeric>
#include <spadix/ops/implicit/front_factor.hpp>

namespace spadix::detail {
namespace {

/// Completes the inverse on a front, given `inverted_panel`, which is [T; Y] with P = T^T T.
void invert_front(const FrontBlock& inverted, const FrontBlock& z) {
  const Offset pivots = inverted.cols;
  const FrontBlock own = z.panel(pivots);
  multiply_blocks(-1, z.after(pivots), inverted.foot(), Turned::neither, 0, own.foot());
  multiply_lower(1, inverted.head(), inverted.head(), Turned::first, 0, own.head());
  multiply_lower(-1, inverted.foot(), own.foot(), Turned::first, 1, own.head());
  mirror_block(z, pivots, 1);
}

/// Eliminates the pivots from the tangent F' of a front, and sets `slopes` to [P'; Y'].
void eliminate_tangent(const FrontBlock& inverted, const FrontBlock& tangent, double sign,
                       const FrontBlock& slopes) {
  const Offset pivots = inverted.cols;
  const FrontBlock own = tangent.panel(pivots);
  const FrontBlock y = inverted.foot();
  mirror_block(own.head(), pivots, sign);
  // With W = F21' - Y F11' / 2, the parent gets F22' - W Y^T - sign Y W^T.
  multiply_blocks(-0.5, y, own.head(), Turned::neither, 1, own.foot());
  multiply_lower(-1, own.foot(), y, Turned::second, 1, tangent.after(pivots));
  multiply_lower(-sign, y, own.foot(), Turned::second, 1, tangent.after(pivots));
  multiply_blocks(-0.5, y, own.head(), Turned::neither, 1, own.foot());
  // P' = -P F11' P, and Y' = (F21' - Y F11') P.
  const OwnedBlock p(pivots, pivots);
  multiply_blocks(1, inverted.head(), inverted.head(), Turned::first, 0, p);
  multiply_blocks(-1, p, own.head(), Turned::neither, 0, slopes.head());
  copy_block(slopes.head(), own.head());
  multiply_blocks(1, own, p, Turned::neither, 0, slopes);
}

/// Completes the tangent of the inverse `z` on a front.
void invert_tangent(const FrontBlock& y, const FrontBlock& slopes, double sign, const FrontBlock& z,
                    const FrontBlock& tangent) {
  const Offset pivots = y.cols;
  const FrontBlock own = tangent.panel(pivots);
  multiply_blocks(-1, tangent.after(pivots), y, Turned::neither, 0, own.foot());
  multiply_blocks(-1, z.after(pivots), slopes.foot(), Turned::neither, 1, own.foot());
  copy_block(slopes.head(), own.head());
  multiply_lower(-sign, slopes.foot(), z.panel(pivots).foot(), Turned::first, 1, own.head());
  multiply_lower(-1, y, own.foot(), Turned::first, 1, own.head());
  mirror_block(tangent, pivots, sign);
}

class Cholesky final : public FrontFactor {
 public:
  explicit Cholesky(Tree tree) : tree_(std::move(tree)), factor_(tree_->fronts.back().number, 1) {}

  bool factor(const Context& ctx, const Numbers& values);
  void solve(bool transposed, double* x) const override;
  Numbers inverse_entries(const Context& ctx) const override;
  Numbers sandwich(const Context& ctx, const Numbers& g, bool is_symmetric) const override {
    Numbers entries(g.size());
    add_sandwich(ctx, g, 1, entries);
    if (!is_symmetric) add_sandwich(ctx, g, -1, entries);
    return entries;
  }

 private:
  FrontBlock panel_in(const FrontBlock& numbers, Index front) const;
  OwnedBlock inverted_panel(const Context& ctx, Index front) const;
  void assemble(Index front, const Numbers& values, double sign, const FrontBlock& block) const;
  /// For H = (G + sign G^T) / 2 and a sign of 1 or -1.
  void add_sandwich(const Context& ctx, const Numbers& g, double sign, Numbers& entries) const;

  Tree tree_;
  OwnedBlock factor_;
};

FrontBlock Cholesky::panel_in(const FrontBlock& numbers, Index front) const {
  const FrontTree::Front& own = tree_->fronts[front];
  return {numbers.data + own.number, own.order, own.pivots, own.order};
}

OwnedBlock Cholesky::inverted_panel(const Context& ctx, Index front) const {
  const FrontBlock panel = panel_in(factor_, front);
  OwnedBlock inverted(panel.rows, panel.cols);
  invert_panel(ctx, panel, inverted);
  return inverted;
}

void Cholesky::assemble(Index front, const std::vector<double>& values, double sign,
                        const FrontBlock& block) const {
  for (Offset e = tree_->fronts[front].entry; e < tree_->fronts[front + 1].entry; ++e) {
    const auto [index, i, j] = tree_->entries[e];
    if (i >= j) block(i, j) += 0.5 * values[index];
    if (i <= j) block(j, i) += 0.5 * sign * values[index];
  }
}

bool Cholesky::factor(const Context& ctx, const Numbers& values) {
  const Region region("spadix::cholesky::factor");
  Numbers logs(tree_->count());
  const bool is_done = sweep_up(ctx, *tree_, true, [&](Index s, const FrontBlock& front) {
    const FrontBlock kept = panel_in(factor_, s);
    const FrontBlock own = front.panel(kept.cols);
    assemble(s, values, 1, front);
    if (!factor_panel(ctx, own)) return false;
    multiply_lower(-1, own.foot(), own.foot(), Turned::second, 1, front.after(own.cols));
    copy_block(own, kept);
    for (Offset j = 0; j < own.cols; ++j) logs[s] += 2 * std::log(own(j, j));
    return true;
  });
  log_determinant = static_cast<double>(std::accumulate(logs.begin(), logs.end(), 0.0L));
  return is_done;
}

void Cholesky::solve(bool /*transposed*/, double* x) const {
  sweep_vector(*tree_, x, [&](Index s, bool is_up, const FrontBlock& head, const FrontBlock& foot) {
    const FrontBlock l = panel_in(factor_, s);
    double* y = head.data;
    if (is_up) {
      for (Offset j = 0; j < l.cols; ++j) {
        const double solved = y[j] /= l(j, j);
        for (Offset i = j + 1; i < l.cols; ++i) y[i] -= l(i, j) * solved;
      }
      return multiply_blocks(-1, l.foot(), head, Turned::neither, 1, foot);
    }
    multiply_blocks(-1, l.foot(), foot, Turned::first, 1, head);
    for (Offset j = l.cols; j-- > 0;) {
      double rest = y[j];
      for (Offset i = l.cols; --i > j;) rest -= l(i, j) * y[i];
      y[j] = rest / l(j, j);
    }
  });
}

std::vector<double> Cholesky::inverse_entries(const Context& ctx) const {
  const Region region("spadix::cholesky::invert");
  std::vector<double> entries(tree_->entries.size());
  sweep_down(ctx, *tree_, 1, [&](Index s, const FrontBlock& z) {
    invert_front(inverted_panel(ctx, s), z);
    add_entries(*tree_, s, 1, z, entries);
  });
  return entries;
}

void Cholesky::add_sandwich(const Context& ctx, const std::vector<double>& g, double sign,
                            std::vector<double>& entries) const {
  const Region region("spadix::cholesky::tangent");
  const OwnedBlock slopes(factor_.rows, 1);
  sweep_up(ctx, *tree_, true, [&](Index s, const FrontBlock& tangent) {
    assemble(s, g, sign, tangent);
    eliminate_tangent(inverted_panel(ctx, s), tangent, sign, panel_in(slopes, s));
    return true;
  });
  sweep_down(ctx, *tree_, 2, [&](Index s, const FrontBlock& both) {
    const FrontBlock z = both.panel(both.rows);
    const FrontBlock tangent = both.part(0, both.rows, both.rows, both.rows);
    const OwnedBlock inverted = inverted_panel(ctx, s);
    invert_front(inverted, z);
    invert_tangent(inverted.foot(), panel_in(slopes, s), sign, z, tangent);
    add_entries(*tree_, s, -1, tangent, entries);
  });
}

}  // namespace

std::unique_ptr<FrontFactor> FrontFactor::cholesky(const Context& ctx, Tree tree,
                                                   const Numbers& values) {
  auto made = std::make_unique<Cholesky>(std::move(tree));
  if (!made->factor(ctx, values)) return nullptr;
  return made;
}

double FrontFactor::bytes_for(const FrontTree& tree) {
  const double order = tree.largest_order;
  return sizeof(double) * (static_cast<double>(tree.fronts.back().number) + 2 * order * order);
}

}  // namespace spadix::detail

#endif
