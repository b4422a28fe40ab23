// The steps are taken in the order in which they would run. One group is open, and is closed as
// soon as anything else needs one of its values, so no cycle can form. A later group, such as a
// gradient's, computes such values again, which costs less than to store them and read them back.
#include <algorithm>
#include <set>
#include <spadix/grad/passes/awaited.hpp>
#include <spadix/grad/passes/fuse_members.hpp>
#include <spadix/grad/rules/determinants.hpp>
#include <spadix/grad/rules/member_chain.hpp>

namespace spadix::detail {
namespace {

class MemberGroups {
 public:
  explicit MemberGroups(const Terms& roots)
      : steps_(oldest_first(roots)), awaited_(awaited_collectives(steps_)), facts_(steps_.size()) {
    for (std::size_t k = 0; k < steps_.size(); ++k) take(k);
    for (std::size_t k = 0; k < steps_.size(); ++k) {
      for (std::size_t i = 0; i < steps_.arity(k); ++i) {
        if (!is_fused(k) || !reads_within(k, steps_.input(k, i))) need(steps_.input(k, i));
      }
    }
    for (const Term& root : roots) need(steps_.index(root));
    for (Group& group : groups_) {
      if (group.is_fused()) add_repeats(group);
    }
  }

  Terms fused(const Terms& roots) const {
    Terms results(steps_.size());
    for (std::size_t k = 0; k < steps_.size(); ++k) {
      if (!is_fused(k)) {
        const Terms inputs = steps_.select(results, steps_[k]->inputs);
        results[k] = inputs == steps_[k]->inputs ? steps_[k] : copy_on(steps_[k], inputs);
      } else if (const Group& group = groups_[facts_[k].group]; k == group.steps.back()) {
        make_kernel(group, results);
      }
    }
    return steps_.select(results, roots);
  }

 private:
  static constexpr Offset least_members = 8;  // fewer would leave most lanes empty
  static constexpr std::size_t most_steps = 256;
  static constexpr int most_repeats = 2;  // of a step, in later groups
  static constexpr std::size_t none = ~std::size_t{0};

  struct Group {
    /// Pointwise ops alone are better left to `fuse_chains`, which need not turn its operands.
    bool is_fused() const { return has_algebra && steps.size() > 1; }

    Offset members;
    std::vector<std::size_t> steps = {};
    std::set<std::size_t> repeats = {};  // of earlier groups' steps
    bool has_algebra = false;
  };

  struct Facts {
    std::size_t group = none;
    bool is_collect = false;
    bool is_output = false;
    int repeats = 0;
  };

  bool is_fused(std::size_t k) const {
    return facts_[k].group != none && groups_[facts_[k].group].is_fused();
  }
  bool is_open(std::size_t k) const { return open_ != none && facts_[k].group == open_; }

  /// The count of members that step k is cut into, or 0 if no program has its elements.
  Offset members_of(std::size_t k) const {
    return facts_[k].group == none || facts_[k].is_collect ? 0 : groups_[facts_[k].group].members;
  }

  /// Whether each of these members of step k reads only its own part of the input.
  bool is_alike(std::size_t k, Offset members, std::size_t input) const {
    return members_of(input) == members &&
           (steps_[k]->members == steps_[input]->members || term::keeps_order(steps_[k]));
  }
  bool reads_within(std::size_t k, std::size_t input) const {
    return is_alike(k, groups_[facts_[k].group].members, input);
  }

  /// The members of the program that could do step k, or 0.
  Offset members_for(std::size_t k) const {
    const Term& x = steps_[k];
    if (steps_.arity(k) == 0 || !x->contains(codes(Code::batch))) return 0;
    if (term::is_looked_up_batch(x)) return x->members;
    const std::size_t first = steps_.input(k, 0);
    Offset members = members_of(first);
    if (members > 0 && term::collect_in(x, members)) return is_open(first) ? members : 0;
    if (term::only_moves(x)) {
      if (members == 0 || !is_alike(k, members, first)) return 0;
    } else if (x->members != 1) {
      members = x->members;
    } else if (members == 0) {
      members = members_of(steps_.input(k, steps_.arity(k) - 1));
    }
    return members >= least_members && term::suits_members(x, members) ? members : 0;
  }

  void take(std::size_t k) {
    const Offset members = members_for(k);
    for (std::size_t i = 0; i < steps_.arity(k); ++i) {
      const std::size_t input = steps_.input(k, i);
      if (is_open(input) && (members == 0 || !is_alike(k, members, input))) open_ = none;
    }
    if (members < least_members) return;
    if (open_ != none) {
      const Group& group = groups_[open_];
      const std::size_t first = group.steps[0];
      if (group.members != members || steps_[first]->scalar != steps_[k]->scalar ||
          awaited_[first] != awaited_[k] || group.steps.size() == most_steps) {
        open_ = none;
      }
    }
    if (open_ == none) {
      open_ = groups_.size();
      groups_.push_back({members});
    }
    Group& group = groups_[open_];
    group.steps.push_back(k);
    group.has_algebra =
        group.has_algebra || steps_[k]->is(Code::gemm) || term::closed_form_in(steps_[k]);
    facts_[k].group = open_;
    facts_[k].is_collect = term::collect_in(steps_[k], members) != nullptr;
  }

  /// Step k must be in memory. A view stays one.
  void need(std::size_t k) {
    while (is_fused(k) && term::only_moves(steps_[k])) k = steps_.input(k, 0);
    facts_[k].is_output = true;
  }

  /// Decides which values of earlier groups this one computes again, and which it reads.
  void add_repeats(Group& group) {
    std::vector<std::size_t> pending = group.steps;
    while (!pending.empty()) {
      const std::size_t k = pending.back();
      pending.pop_back();
      for (std::size_t i = 0; i < steps_.arity(k); ++i) {
        const std::size_t input = steps_.input(k, i);
        if (!reads_within(k, input)) continue;
        Facts& facts = facts_[input];
        const Group& home = groups_[facts.group];
        if (&home == &group || group.repeats.count(input) > 0) continue;
        const bool is_cheaper = home.is_fused() && home.steps.size() < most_steps &&
                                !facts.is_output && facts.repeats < most_repeats;
        if ((is_cheaper || term::only_moves(steps_[input])) && group.repeats.size() < most_steps) {
          ++facts.repeats;
          group.repeats.insert(input);
          pending.push_back(input);
        } else {
          need(input);
        }
      }
    }
  }

  /// The group's outputs, and what they read of its steps and repeats.
  std::set<std::size_t> live_steps(const Group& group) const {
    std::set<std::size_t> live;
    for (const std::size_t k : group.steps) {
      if (facts_[k].is_output) live.insert(k);
    }
    for (auto step = live.end(); step != live.begin();) {
      const std::size_t k = *--step;
      for (std::size_t i = 0; i < steps_.arity(k); ++i) {
        const std::size_t input = steps_.input(k, i);
        if (reads_within(k, input) &&
            (&groups_[facts_[input].group] == &group || group.repeats.count(input) > 0)) {
          live.insert(input);
        }
      }
    }
    return live;
  }

  void make_kernel(const Group& group, Terms& results) const {
    // A recomputed step has no time of its own: it runs when it is first needed.
    const auto last = std::find_if(group.steps.rbegin(), group.steps.rend(),
                                   [&](std::size_t k) { return !steps_[k]->is_recomputed; });
    const Node& timed_by = *steps_[last != group.steps.rend() ? *last : group.steps.back()];
    const auto timed = [&](const Term& x) {
      std::const_pointer_cast<Node>(x)->take_age_of(timed_by);
      return x;
    };

    Term kernel;
    if (const std::set<std::size_t> live = live_steps(group); !live.empty()) {
      term::MemberChain chain(group.members);
      for (const std::size_t k : live)
        chain.add(steps_[k], k >= group.steps[0] && facts_[k].is_output);
      chain.inputs = steps_.select(results, chain.inputs);
      kernel = timed(std::move(chain).kernel());
    }
    std::size_t index = 0;
    for (const std::size_t k : group.steps) {
      if (facts_[k].is_output) {
        results[k] = timed(output_of(kernel, index++));
      } else if (const Term& input = results[steps_.input(k, 0)];
                 input && term::only_moves(steps_[k])) {
        results[k] = timed(copy_on(steps_[k], {input}));
      }
    }
  }

  const Ordered<Node> steps_;
  const std::vector<std::size_t> awaited_;
  std::vector<Facts> facts_;
  std::vector<Group> groups_;
  std::size_t open_ = none;
};

}  // namespace

Terms fuse_members(const Setting& setting, const Terms& roots) {
  const bool applies = setting.options.rewrite && setting.ctx.schedule() == Schedule::tiles &&
                       contain(roots, codes(Code::batch));
  return applies ? MemberGroups(roots).fused(roots) : roots;
}

}  // namespace spadix::detail
