// A walk is collected from a short stretch of the steps, in the order in which they would run.
// Stretches do not overlap, and no member reads a member through a step outside, so the graph stays
// without cycles.
#include <spadix/grad/ir/rebuild.hpp>
#include <spadix/grad/passes/walks.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/pointwise.hpp>
#include <spadix/grad/rules/row_softmax.hpp>
#include <spadix/ops/products/walk.hpp>
#include <unordered_map>

namespace spadix::detail {
namespace {

using Does = Walk::Does;

struct WalkOp final : TupleOp {
  const char* name() const override { return text.c_str(); }
  Support support() const override { return rows; }
  void run(const Context& ctx, const Arrays& in, const Arrays& out) const override {
    run_walk(ctx, rows, walk, in, out);
  }
  bool has_derivative(std::size_t) const override { return false; }
  Term adjoint(const Term&, const Term&, std::size_t) const override { return nullptr; }

  Support rows;
  Walk walk;
  std::string text = "walk";
};

/// A step as a stage, whose a and b are still the places of its inputs.
struct Candidate {
  Walk::Stage stage;
  Support rows;  // null if it could be on any

  /// Whether it has a loop over each row. The others only serve those that do.
  bool is_heavy() const { return rows && !(stage.does == Does::dots && stage.width == 1); }
};

/// For a step that walks a pattern by itself.
std::optional<Candidate> as_sparse_stage(const Term& x) {
  if (x->is(Code::sddmm)) {
    const Support at = x->op->support();
    const int left = at.transposed ? 1 : 0;
    if (x->inputs[0]->cols == 0) return std::nullopt;
    return Candidate{{Does::dots, left, 1 - left, x->inputs[0]->cols}, {at.structure}};
  }
  if (x->is(Code::spmm) && x->cols > 1)
    return Candidate{{Does::product, 0, 1, x->cols}, x->op->support()};
  if (!x->is(Code::other)) return std::nullopt;
  if (op_as<term::RowSoftmax>(x) != nullptr)
    return Candidate{{Does::softmax, 0, 0}, x->op->support()};
  if (op_as<term::RowSoftmaxAdjoint>(x) != nullptr)
    return Candidate{{Does::softmax_adjoint, 0, 1}, x->op->support()};
  return std::nullopt;
}

std::optional<Candidate> as_stage(const Term& x, const Support& rows) {
  const bool is_total = x->is(Code::sum) && x->rows == 1 && x->cols == 1;
  if (!is_total && !x->is(Code::pointwise)) return as_sparse_stage(x);
  const Node& domain = *x->inputs[0];
  const bool on_entries = domain.rows == 1 && domain.cols == rows.nnz();
  if (!on_entries && (domain.rows != rows.rows() || domain.cols < 2)) return std::nullopt;
  const Offset width = on_entries ? 0 : domain.cols;
  if (is_total) return Candidate{{Does::total, 0, 0, width}, {}};
  for (const Term& input : x->inputs) {
    if (input->is(Code::broadcast) && term::unbroadcast(input)->size() > 1) return std::nullopt;
  }
  const int last = static_cast<int>(x->inputs.size()) - 1;
  return Candidate{{Does::function, 0, last, width, term::rule_of(*x).kernel.code}, {}};
}

/// A checkpoint computes its nodes twice, and a walk may add in another order than a kernel does.
/// What the guard refuses is left for it to find.
bool can_be_in_walk(const Setting& setting, const Node& x) {
  return !setting.refuses(x.bytes()) && !x.is_recomputed && !x.contains(codes(Code::gate)) &&
         x.members == 1 && common_members(x.inputs) == 1 && x.scalar != ScalarType::extended &&
         !x.inputs.empty() && x.inputs[0]->scalar == x.scalar;
}

/// Collectives and the user's code keep their order, so no walk reaches across an unknown step.
bool can_be_passed(const Term& x) {
  constexpr Codes known = codes(Code::pointwise, Code::sum, Code::gemm, Code::spmm, Code::sddmm,
                                Code::concat, Code::restriction, Code::densify);
  if (x->op->calls_user()) return false;
  return x->is_view() || x->inputs.empty() || (codes(x->op->code) & known) != 0 ||
         as_sparse_stage(x);
}

bool are_same(const Term& a, const Term& b) {
  return a == b ||
         (a->is(Code::transpose) && b->is(Code::transpose) && a->inputs[0] == b->inputs[0]);
}

/// The walk that starts at one step.
class Stretch {
 public:
  Stretch(const Setting& setting, const Ordered<Node>& steps, std::size_t first, Support rows)
      : setting_(setting), steps_(steps), first_(first), rows_(std::move(rows)) {
    constexpr std::size_t longest = 96;
    const std::size_t end = std::min(steps.size(), first + longest);
    for (std::size_t k = first; k < end && size_ < Walk::most_stages && take(k);) ++k;
    keep_what_serves();
  }

  /// It saves passes over the entries only if two sparse kernels meet in it.
  bool wins() const { return heavy_ > 1; }
  std::size_t last() const { return last_; }

  /// Adds the terms that stand for the members which are read elsewhere.
  void build(const std::vector<int>& readers,
             std::unordered_map<const Node*, Term>& replacements) const {
    const auto op = std::make_shared<WalkOp>();
    op->rows = rows_;
    Terms inputs;
    std::vector<bool> is_gathered;
    std::vector<int> numbers(notes_.size());  // each member's stage
    std::vector<int> unread(notes_.size());
    // An input is named by its place, and until all are known a stage by the complement of its own.
    const auto value_of = [&](std::size_t k, int which, bool gathered, bool may_repeat) {
      if (const std::size_t from = steps_.input(k, which); note(from).is_kept)
        return ~numbers[from - first_];
      const Term& whole = steps_[k]->inputs[which];
      const Term& input = may_repeat ? term::unbroadcast(whole) : whole;
      std::size_t place = 0;
      while (place < inputs.size() &&
             !(is_gathered[place] == gathered && are_same(inputs[place], input))) {
        ++place;
      }
      if (place == inputs.size()) {
        inputs.push_back(input);
        is_gathered.push_back(gathered);
      }
      return static_cast<int>(place);
    };
    std::vector<Walk::Stage>& stages = op->walk.stages;
    for (std::size_t k = first_; k <= last_; ++k) {
      if (!note(k).is_kept) continue;
      Walk::Stage stage = note(k).member->stage;
      const bool is_function = stage.does == Does::function;
      stage.a = value_of(k, stage.a, false, is_function);
      stage.b = value_of(k, stage.b, stage.gathers(), is_function);
      if (note(k).member->is_heavy())
        op->text.append(op->text == "walk" ? ":" : "+").append(steps_[k]->op->name());
      numbers[k - first_] = static_cast<int>(stages.size());
      stages.push_back(stage);
      unread[k - first_] = readers[k];
      for (std::size_t i = 0; i < steps_.arity(k); ++i) {
        if (note(steps_.input(k, i)).is_kept) --unread[steps_.input(k, i) - first_];
      }
    }
    const int count = op->walk.inputs = static_cast<int>(inputs.size());
    for (Walk::Stage& stage : stages) {
      for (int* value : {&stage.a, &stage.b}) *value = *value < 0 ? count + ~*value : *value;
    }

    Terms results;
    for (std::size_t k = first_; k <= last_; ++k) {
      if (unread[k - first_] == 0) continue;
      op->walk.outputs.push_back(count + numbers[k - first_]);
      results.push_back(steps_[k]);
    }
    const auto node = make_tuple_term(op, std::move(inputs), types_of(results));
    node->take_age_of(*steps_[last_]);
    for (std::size_t k = 0; k < results.size(); ++k)
      replacements[results[k].get()] = output_of(node, k);
  }

 private:
  struct Note {
    std::optional<Candidate> member;
    bool follows_heavy = false;  // it is a heavy member, or computed from one within the walk
    bool waits = false;          // it needs a member whole, so the walk cannot read it
    bool is_kept = false;
  };

  const Note& note(std::size_t k) const { return k < first_ ? earlier_ : notes_[k - first_]; }

  bool shares_rows(std::size_t k, const Walk::Stage& stage) const {
    for (std::size_t other = first_; stage.gathers() && other < k; ++other) {
      const auto& known = note(other).member;
      if (known && known->is_heavy() && known->stage.gathers() &&
          are_same(steps_[other]->inputs[known->stage.b], steps_[k]->inputs[stage.b])) {
        return true;
      }
    }
    return false;
  }

  /// Returns whether the stretch goes on.
  bool take(std::size_t k) {
    const Term& x = steps_[k];
    if (!can_be_passed(x)) return false;
    Note own;
    if (!x->is_view() && can_be_in_walk(setting_, *x) && x->scalar == steps_[first_]->scalar)
      own.member = as_stage(x, rows_);
    bool joins = own.member && own.member->stage.width <= Walk::widest_row &&
                 (!own.member->rows || own.member->rows == rows_);
    bool reads_member = false;
    for (std::size_t i = 0; i < steps_.arity(k); ++i) {
      const Note& input = note(steps_.input(k, i));
      own.waits = own.waits || input.waits;
      own.follows_heavy = own.follows_heavy || input.follows_heavy;
      if (!input.member) continue;
      reads_member = true;
      joins = joins && reads_by_block(own.member->stage, static_cast<int>(i), input.member->stage);
    }
    joins = joins && !own.waits;
    if (joins && own.member->is_heavy()) {
      if (heavy_ > 0 && !own.follows_heavy && !shares_rows(k, own.member->stage)) return false;
      own.follows_heavy = true;
      ++heavy_;
    }
    if (joins && own.member->stage.does == Does::total) joins = own.follows_heavy;
    if (!joins) own = {std::nullopt, false, own.waits || reads_member};
    size_ += joins ? 1 : 0;
    notes_.push_back(std::move(own));
    return true;
  }

  /// Whether a stage needs no more of an input than the block that `source` has just computed.
  static bool reads_by_block(const Walk::Stage& stage, int input, const Walk::Stage& source) {
    if (source.does == Does::total || (stage.gathers() && input == stage.b)) return false;
    const Offset given = source.does == Does::dots ? 0 : source.width;
    return given == (stage.does == Does::product ? 0 : stage.width);
  }

  /// The other members are better left to the chains of pointwise ops.
  void keep_what_serves() {
    for (std::size_t k = first_ + notes_.size(); k-- > first_;) {
      Note& own = notes_[k - first_];
      if (!own.member) continue;
      own.is_kept = own.is_kept || own.member->is_heavy() || own.member->stage.does == Does::total;
      if (!own.is_kept) continue;
      last_ = std::max(last_, k);
      for (std::size_t i = 0; i < steps_.arity(k); ++i) {
        if (note(steps_.input(k, i)).member) notes_[steps_.input(k, i) - first_].is_kept = true;
      }
    }
  }

  const Setting& setting_;
  const Ordered<Node>& steps_;
  std::size_t first_;
  Support rows_;
  std::vector<Note> notes_;  // of each step from the first on
  Note earlier_;
  std::size_t last_ = 0;
  int size_ = 0;
  int heavy_ = 0;
};

}  // namespace

Terms fuse_walks(const Setting& setting, const Terms& roots) {
  if (!setting.options.rewrite || setting.ctx.schedule() != Schedule::tiles ||
      !contain(roots, codes(Code::sddmm)) || contain(roots, codes(Code::collective))) {
    return roots;
  }
  const Ordered<Node> steps = oldest_first(roots);
  std::vector<int> readers(steps.size());
  for (const Term& root : roots) ++readers[steps.index(root)];
  for (std::size_t k = 0; k < steps.size(); ++k) {
    for (std::size_t i = 0; i < steps.arity(k); ++i) ++readers[steps.input(k, i)];
  }
  std::unordered_map<const Node*, Term> replacements;
  for (std::size_t k = 0; k < steps.size(); ++k) {
    const auto first = as_sparse_stage(steps[k]);
    if (!first || !can_be_in_walk(setting, *steps[k]) || !suits_walks(setting.ctx, first->rows))
      continue;
    const Stretch stretch(setting, steps, k, first->rows);
    if (!stretch.wins()) continue;
    stretch.build(readers, replacements);
    k = stretch.last();
  }
  if (replacements.empty()) return roots;
  return rewrite(roots, all_codes, [&](const Term& x) {
    const auto found = replacements.find(x.get());
    return found != replacements.end() ? found->second : nullptr;
  });
}

}  // namespace spadix::detail
