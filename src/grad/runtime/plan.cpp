#include <iomanip>
#include <spadix/error.hpp>
#include <spadix/formats/structure/operand.hpp>
#include <spadix/grad/rules/chain.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/member_chain.hpp>
#include <spadix/grad/rules/reshapes.hpp>
#include <spadix/grad/runtime/plan.hpp>
#include <utility>

namespace spadix::detail {
namespace {

std::string support_text(const Support& support) {
  if (!support) return "dense";
  const Structure& s = *support.structure;
  const char* kind = support.is_whole_rows()                 ? "hybrid"
                     : s.kind == Structure::Kind::compressed ? "csr"
                                                             : "coo";
  return join(support.transposed ? "transposed " : "", kind, " ", s.rows, " x ", s.cols, ", ",
              s.nnz, " entries");
}

std::string extents_text(const TensorType& type) {
  return to_string(Shape{type.members == 1 ? 2 : 3, type.rows, type.cols, type.members});
}

/// The name of the kernel that first reads the k-th step. Reshapes are passed over, since `flatten`
/// puts them where the user wrote none.
const char* reader_of(const Ordered<Node>& steps, std::size_t k) {
  const auto reads = [&](const Term& input) { return viewed(input) == steps[k]; };
  for (std::size_t later = k + 1; later < steps.size(); ++later) {
    const Node& step = *steps[later];
    if (step.is_view() || std::none_of(step.inputs.begin(), step.inputs.end(), reads)) continue;
    if (!term::is_reshape(steps[later])) return step.op->name();
    k = later;
  }
  return "the result";
}

/// Calls visit(type) for each array that a step allocates.
template <class Visit>
void for_results(const Node& step, const Visit& visit) {
  if (step.op->kind == Op::Kind::kernel) visit(step);
  std::for_each(step.outputs.begin(), step.outputs.end(), visit);
}

std::vector<InnerPlan> plans_within(const Node& step) {
  const auto* op = step.op->calls_user() ? dynamic_cast<const RunsPlans*>(step.op.get()) : nullptr;
  return op != nullptr ? op->inner_plans() : std::vector<InnerPlan>();
}

struct Listing {
  static std::string line(const std::string& kernel, const std::string& result,
                          const std::string& bytes, const std::string& on) {
    return join(std::left, std::setw(16), kernel, " ", std::setw(21), result, " ", std::right,
                std::setw(8), bytes, "  ", on, "\n");
  }

  void add(const Plan& plan, const std::string& indent) {
    for (const Term& step : plan.steps) {
      if (!indent.empty() && term::is_source(step)) continue;
      if (step->op->kind == Op::Kind::kernel || step->op->kind == Op::Kind::tuple) ++kernels;
      const auto* fused = op_as<term::Fused>(step);
      std::string contents = fused != nullptr ? ": " + fused->contents() : "";
      if (const auto* members = op_as<term::FusedMembers>(step))
        contents = ": " + members->contents;
      for_results(*step, [&](const TensorType& type) {
        text += line(indent + step->op->name(), extents_text(type), bytes_text(type.bytes()),
                     support_text(step->op->support()) + std::exchange(contents, "") +
                         (setting.refuses(type.bytes()) ? " (refused)" : ""));
        largest = std::max(largest, type.bytes());
      });
      for (const InnerPlan& inner : plans_within(*step)) {
        text += join(indent, "  each ", inner.name, ":\n");
        add(*inner.plan, indent + "    ");
      }
    }
  }

  const Setting& setting;
  std::string text = line("kernel", "result", "bytes", "format");
  Offset kernels = 0;
  double largest = 0;
};

}  // namespace

void check_guard(const Setting& setting, const Plan& plan) {
  const auto guard = [&](const TensorType& type, std::size_t k) {
    if (!setting.refuses(type.bytes())) return;
    setting.refuse(plan.steps[k]->op->name(),
                   join("a dense array of ", extents_text(type), " for ", reader_of(plan.steps, k)),
                   type.bytes());
  };
  for (std::size_t k = 0; k < plan.steps.size(); ++k) {
    for_results(*plan.steps[k], [&](const TensorType& type) { guard(type, k); });
    for (const InnerPlan& inner : plans_within(*plan.steps[k])) check_guard(setting, *inner.plan);
  }
  for (const Term& output : plan.outputs) guard(*output, plan.steps.index(output));
}

std::string describe(const Setting& setting, const Plan& plan) {
  Listing listing{setting};
  listing.add(plan, "");
  return listing.text + join(listing.kernels, " kernels in ", name_of(setting.type),
                             "; largest result ", bytes_text(listing.largest), "; inputs ",
                             bytes_text(setting.input_bytes), "\n");
}

}  // namespace spadix::detail
