#include <spadix/grad/rules/arithmetic.hpp>
#include <spadix/grad/rules/cotangent_graph.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/pullback.hpp>
#include <spadix/grad/rules/set_up.hpp>

namespace spadix::detail::term {
namespace {

constexpr std::ptrdiff_t longest_copied_path = 2000;

struct HandedOut final : Identity {
  HandedOut(EigenFormPtr its_form, EigenPart its_part)
      : Identity(Code::other), form(std::move(its_form)), part(its_part) {}

  EigenFormPtr form;
  EigenPart part;
};

/// Null unless the node is that of a solver with a set-up.
const SetUp* set_up_read_by(const Node& x) {
  for (const Term& input : x.inputs) {
    if (input->is(Code::set_up)) return op_as<SetUp>(input);
  }
  return nullptr;
}

}  // namespace

Term handed_out(const EigenFormPtr& form, EigenPart part, const Term& x) {
  return make_term<HandedOut>({x}, x->rows, x->cols, form, part);
}

CotangentGraph::CotangentGraph(const EigenForm& form, const Term& cotangent)
    : form_(form), cotangent_(cotangent), graph_(Terms{cotangent}) {
  for (const Term& x : graph_) {
    const auto* given = op_as<HandedOut>(x);
    if (given != nullptr && given->form.get() == &form)
      sources_[static_cast<std::size_t>(given->part)].push_back(x);
  }
  from_vectors_ = graph_.depending_on(
      sources(EigenPart::vectors),
      [](const Node& x, std::size_t input) { return x.op->has_derivative(input); });
}

/// Another eigenproblem's, or one that other ranks take part in.
bool CotangentGraph::is_foreign(const Node& x) const {
  const auto* other = dynamic_cast<const OfEigenproblem*>(x.op.get());
  return x.is(Code::collective) || (other != nullptr && other->form.get() != &form_);
}

template <class Holds>
bool CotangentGraph::passes(const Path& path, const Holds& holds) const {
  for (std::size_t k = 0; k < graph_.size(); ++k) {
    if (path[k] && holds(*graph_[k])) return true;
  }
  return false;
}

bool CotangentGraph::passes_a_solver() const {
  return passes(from_vectors_, [](const Node& x) { return x.op->calls_user(); });
}

bool CotangentGraph::can_copy(const Path& path, EigenPart part, std::ptrdiff_t most) const {
  return path[graph_.index(cotangent_)] && cotangent_->members == sources(part)[0]->members &&
         std::count(path.begin(), path.end(), true) <= most;
}

/// A probe holds all its values at once, which a checkpoint was meant to avoid.
std::ptrdiff_t CotangentGraph::longest_probe(const Path& path) const {
  const bool has_gates = passes(path, [](const Node& x) { return x.is(Code::gate); });
  return has_gates ? longest_copied_path / 10 : longest_copied_path;
}

/// Without gates, since a checkpoint would give the copy two sources for one.
Term CotangentGraph::copied(const Path& path, EigenPart part, const Term& source) const {
  Terms copies(graph_.begin(), graph_.end());
  for (const Term& x : sources(part)) copies[graph_.index(x)] = source;
  for (std::size_t k = 0; k < graph_.size(); ++k) {
    const Term& x = graph_[k];
    if (!path[k] || copies[k] == source) continue;
    Terms inputs = graph_.select(copies, x->inputs);
    copies[k] = x->is(Code::gate) ? inputs[0] : copy_on(x, std::move(inputs));
  }
  return copies[graph_.index(cotangent_)];
}

Term CotangentGraph::pulled_back(const Path& path, EigenPart part, const Term& seed) const {
  const Term& source = sources(part)[0];
  const Term variable = make_term<Identity>({source}, source->rows, source->cols, Code::other);
  return pullback({copied(path, part, variable)}, {seed}, {variable})[0];
}

Term CotangentGraph::pulled_back_to_values(const Term& seed) const {
  const Path path =
      graph_.depending_on(sources(EigenPart::values), [&](const Node& x, std::size_t input) {
        return x.op->has_derivative(input) && !is_foreign(x);
      });
  if (!can_copy(path, EigenPart::values, longest_copied_path)) return nullptr;
  return pulled_back(path, EigenPart::values, seed);
}

Term CotangentGraph::pulled_back_to_vectors(const Term& seed) const {
  const auto may_lack_second_order = [&](const Node& x) {
    const SetUp* leaf = set_up_read_by(x);
    return is_foreign(x) || (leaf != nullptr ? leaf->is_of_root : x.op->calls_user());
  };
  if (!can_copy(from_vectors_, EigenPart::vectors, longest_probe(from_vectors_)) ||
      passes(from_vectors_, may_lack_second_order)) {
    return nullptr;
  }
  return pulled_back(from_vectors_, EigenPart::vectors, seed);
}

Term CotangentGraph::after_step(EigenPart part, const Term& step) const {
  if (sources(part).empty()) return nullptr;
  const Path path = graph_.depending_on(sources(part), [](const Node& x, std::size_t input) {
    return input == 0 || !x.is(Code::gate);
  });
  const auto stays_behind = [&](const Node& x) {
    const bool ran_early = x.is(Code::surrogate) && !path[graph_.index(x.inputs[0])];
    return ran_early || is_foreign(x) || x.is(Code::pullback) || set_up_read_by(x) != nullptr;
  };
  if (!can_copy(path, part, longest_probe(path)) || passes(path, stays_behind)) return nullptr;
  return copied(path, part, add(sources(part)[0], step));
}

}  // namespace spadix::detail::term
