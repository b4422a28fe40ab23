#include "dependence_check.hpp"

#include <spadix/grad/ir/pattern_memo.hpp>
#include <spadix/grad/passes/rounds.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/pullback.hpp>
#include <spadix/grad/runtime/pipeline.hpp>
#include <spadix/grad/runtime/run.hpp>
#include <spadix/grad/trace/derivatives.hpp>
#include <spadix/grad/transforms.hpp>

#include "support/containers.hpp"

namespace test {
namespace {

namespace sd = spadix::detail;

/// `y`, as `dependence_of` wants it. The request keeps the derivatives of rewritten sums.
sd::Term ready_for_pattern(const sd::Setting& setting, const sd::Term& y, const sd::Term& x) {
  const sd::Term answered = sd::differentiated(setting, {y})[0];
  const sd::Term request = sd::term::pullback({answered}, {sd::term::hole(*y)}, {x})[0];
  return sd::simplified(setting, {answered, request})[0];
}

/// Hands out one stretch of a vector after another.
class Stretches {
 public:
  explicit Stretches(Expr all) : all_(std::move(all)) {}

  Expr next(const std::vector<std::int64_t>& shape, bool is_complex) {
    const Expr re = next(shape);
    return is_complex ? spadix::make_complex(re, next(shape)) : re;
  }

  /// For a sparse matrix, one with its pattern.
  Expr like(const Expr& x) {
    std::vector<std::int64_t> shape;
    shape.reserve(x.rank());
    for (int axis = 0; axis < x.rank(); ++axis) shape.push_back(x.extent(axis));
    return next(shape, sd::is_complex(x));
  }

  Expr argument(const Sample& s, Variables::Kind kind) {
    std::vector<std::int64_t> shape;
    if (kind == Variables::Kind::batch && has_members(s)) shape.push_back(2);
    if (s.form == Form::hybrid) shape.push_back(static_cast<std::int64_t>(s.listed_rows.size()));
    if (s.form < Form::vector) shape.push_back(s.rows);
    const bool is_list = s.form == Form::csr || s.form == Form::coo;
    if (s.form != Form::number)
      shape.push_back(is_list ? static_cast<std::int64_t>(s.values.size()) : s.cols);
    const Expr values = next(shape, kind == Variables::Kind::complex);
    return s.form >= Form::csr ? with_values(expr_of(s), values) : values;
  }

  static bool has_members(const Sample& s) { return s.form < Form::vector || s.form >= Form::csr; }

 private:
  Expr next(const std::vector<std::int64_t>& shape) {
    std::int64_t count = 1;
    for (const std::int64_t extent : shape) count *= extent;
    used_ += count;
    return reshape(slice_columns(all_, used_ - count, used_), shape);
  }

  Expr all_;
  std::int64_t used_ = 0;
};

/// Values for the arguments, near those of the samples but never zero, and then for any seeds.
std::vector<double> random_point(const Variables& variables, Generator& random) {
  constexpr int for_seeds = 600;
  const auto near = [&](double x) {
    const double size = (x == 0 ? 0.5 : x) * (1 + random.value() / 3);
    return variables.has_fixed_signs || random.below(2) == 0 ? size : -size;
  };
  std::vector<double> point;
  for (const Sample& s : variables.samples) {
    const bool is_twice = variables.kind == Variables::Kind::complex ||
                          (variables.kind == Variables::Kind::batch && Stretches::has_members(s));
    for (int copy = 0; copy < (is_twice ? 2 : 1); ++copy) {
      for (const double x : s.values) point.push_back(near(x));
    }
  }
  for (int k = 0; k < for_seeds; ++k) point.push_back(near(1));
  return point;
}

Exprs results_in_mode(const std::function<Expr(const Exprs&)>& f, const Variables& variables,
                      Mode mode, const Expr& x, const std::shared_ptr<const void>& trace) {
  Stretches stretches(x);
  Exprs arguments;
  arguments.reserve(variables.samples.size());
  for (const Sample& s : variables.samples)
    arguments.push_back(sd::argument(stretches.argument(s, variables.kind), trace, true));
  const Expr y = f(arguments);
  if (mode == Mode::value) return {y};
  Exprs seeds;
  for (const Expr& owner : mode == Mode::reverse ? Exprs{y} : arguments)
    seeds.push_back(stretches.like(owner));
  const Exprs all =
      sd::derive("test", mode == Mode::reverse ? sd::Derivative::reverse : sd::Derivative::forward,
                 {y}, arguments, seeds);
  return {all.begin() + 1, all.end()};
}

/// Row by row, through the adjoint.
EntrySet nonzeros_of_jacobian(const sd::Setting& setting, const sd::Term& y, const sd::Term& x) {
  const sd::Context& ctx = setting.ctx;
  const sd::Array seed = sd::scratch_array(ctx, "test", y->scalar, y->rows, y->cols, y->members);
  const sd::Value gradient{sd::term::pullback({y}, {sd::term::input(seed)}, {x})[0], {}};
  const auto as_it_is = [](std::size_t, const sd::Value& own, const sd::AsWritten&) { return own; };
  const sd::Plan plan = sd::schedule(setting, sd::compile(setting, {{gradient}, {}}, as_it_is));
  EntrySet found;
  for (int i = 0; i < seed.size(); ++i) {
    std::vector<double> unit(seed.size());
    unit[i] = 1;
    ctx.upload(seed.data, unit.data(), seed.bytes());
    const sd::Array row = sd::contiguous(ctx, sd::run(ctx, plan)[0]);
    const std::vector<double> slopes = ctx.read(row.as<const double>(), row.size());
    for (int j = 0; j < row.size(); ++j) {
      if (std::abs(slopes[j]) > 0) found.emplace(i, j);
    }
  }
  return found;
}

}  // namespace

sd::Setting pattern_setting(const spadix::Options& options) {
  return {sd::make_context(exec()).with_pool(), options, std::make_shared<sd::PatternMemo>()};
}

sd::Support jacobian_pattern(sd::Setting setting, const VectorFunction& f, const Expr& x) {
  const sd::Values both = sd::lower(setting, "test", {x, f(x)}).results;
  const sd::Term& leaf = both[0].term;
  return sd::dependence_of(setting, "test", ready_for_pattern(setting, both[1].term, leaf), leaf);
}

EntrySet listed_entries(const sd::Support& pattern) {
  const sd::Context ctx = sd::make_context(exec());
  const sd::Structure& s = *pattern.structure;
  EXPECT_TRUE(s.kind == sd::Structure::Kind::compressed && !pattern.transposed);
  const auto offsets = ctx.read(s.offsets.get(), s.rows + 1);
  const auto columns = ctx.read(s.columns.get(), s.nnz);
  EXPECT_EQ(offsets.back(), s.nnz);
  EntrySet all;
  for (int i = 0; i < s.rows; ++i) {
    for (auto p = offsets[i]; p < offsets[i + 1]; ++p) {
      if (columns[p] < 0 || columns[p] >= s.cols ||
          (p > offsets[i] && columns[p] <= columns[p - 1]))
        ADD_FAILURE() << "row " << i << " is not canonical";
      all.emplace_hint(all.end(), i, columns[p]);
    }
  }
  return all;
}

Variables some_variables(const TableOp& op, Form form, Variables::Kind kind, bool has_entries,
                         Generator& random) {
  // The variants of one combination of formats lie together, and the first two have entries.
  const auto inputs = table_inputs(op, form);
  const int variants = (op.traits & needs_columns) != 0 ? 4 : 6;
  const int first = variants * random.below(static_cast<int>(inputs.size()) / variants);
  return {inputs[first + (has_entries ? random.below(2) : 2 + random.below(variants - 2))], kind,
          (op.traits & (positive | invertible)) != 0};
}

void check_pattern(const std::function<Expr(const Exprs&)>& f, const Variables& variables,
                   Mode mode, Generator& random, PatternCheck& total) {
  const auto trace = std::make_shared<int>();
  const Expr leaf = view_of<double>(random_point(variables, random));
  Exprs roots = results_in_mode(f, variables, mode, leaf, trace);
  roots.push_back(leaf);
  sd::Setting setting = pattern_setting();
  sd::Terms terms = sd::terms_of(sd::lower(setting, "test", roots).results);
  const sd::Term x = terms.back();
  terms.pop_back();
  for (const sd::Term& result : terms) {
    const sd::Term y = ready_for_pattern(setting, result, x);
    for (const sd::Term& node : sd::Ordered<sd::Node>({y})) total.ops.insert(node->op->name());
    const sd::Support pattern = sd::dependence_of(setting, "test", y, x);
    ASSERT_EQ(pattern.rows(), y->size());
    ASSERT_EQ(pattern.cols(), x->size());
    const EntrySet listed = listed_entries(pattern);
    const EntrySet found = nonzeros_of_jacobian(setting, y, x);
    for (const auto& [i, j] : found) ASSERT_EQ(listed.count({i, j}), 1U) << i << ", " << j;
    total.entries += listed.size();
    total.spare += listed.size() - found.size();
  }
}

}  // namespace test
