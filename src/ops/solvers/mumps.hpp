// One instance of the sequential MUMPS, a multifrontal solver. Everything here is in host memory.
#pragma once

#include <memory>
#include <optional>
#include <spadix/backends/runtime/types.hpp>
#include <vector>

namespace spadix::detail {

/// Where the entries of a square matrix lie, counted from 1. If it is symmetric, of one triangle.
struct MumpsPattern {
  Index order = 0;
  bool is_symmetric = false;
  std::vector<Index> rows;
  std::vector<Index> columns;
  /// Each value, and each element of a column, is then two doubles.
  bool is_complex = false;
};

/// How the pivots are planned. Equal recipes give equal plans.
struct MumpsRecipe {
  /// Each unknown's turn, counted from 1. If empty, a greedy rule chooses.
  std::vector<Index> turns;
  bool has_dense_rows = false;
  /// Whether columns are first exchanged to put entries on the diagonal.
  bool fills_diagonal = false;
  /// How readily small fronts are merged, or 0 for MUMPS' choice. It is an internal setting, which
  /// can make the whole matrix one front, so the plan's cost must be checked.
  int merging = 0;
};

/// Each step returns MUMPS' code, which is 0 or names a failure. MUMPS has global variables, so the
/// steps of all instances take turns.
class Mumps {
 public:
  static constexpr int singular_pattern = -6;
  static constexpr int singular_values = -10;
  static bool means_no_memory(int code) { return code == -5 || code == -7 || code == -13; }
  static bool means_overflow(int code) { return code == -51; }
  /// The factorization may succeed with more room.
  static bool means_no_room(int code) {
    return code == -8 || code == -9 || code == -17 || code == -20;
  }

  /// Whether this build has the complex MUMPS.
  static bool takes_complex();

  /// The pattern must outlive it.
  explicit Mumps(const MumpsPattern& pattern);
  ~Mumps();
  Mumps(const Mumps&) = delete;
  Mumps& operator=(const Mumps&) = delete;

  /// Given `values`, it pairs rows and columns by their large entries, and the plan suits no
  /// others.
  int plan(const MumpsRecipe& recipe, const double* values = nullptr);
  /// In the pattern's arithmetic, real or complex.
  double planned_flops() const;
  double planned_bytes() const;
  /// As a recipe has them.
  std::vector<Index> planned_turns() const;

  /// Whether the factorizations from now on multiply their pivots.
  void find_determinant(bool is_wanted);
  /// log |det| of a real matrix, if the last one did.
  double log_determinant() const;

  /// With `room` times the planned memory, since pivoting departs from the plan. Without pivoting,
  /// the factors can be trusted only if they are positive definite.
  int factor(const double* values, double room, bool pivots = true);
  bool is_positive_definite() const;
  /// Of a real symmetric matrix. Each 2 x 2 pivot counts by its eigenvalues.
  Offset negative_pivots() const;
  /// After a factorization, a row whose pivot was zero, counted from 0.
  std::optional<Index> zero_pivot() const;
  /// In place, on `count` columns that lie one after another.
  int solve(bool transposed, double* columns, Index count);
  /// The entries of a real inverse on a pattern, which is compressed by columns and counts from 1.
  /// It solves for all the columns, each with only the fronts that its entries need.
  int invert(std::vector<Index> starts, std::vector<Index> rows, double* entries);
  /// Keeps the plan.
  void drop_factors();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace spadix::detail
