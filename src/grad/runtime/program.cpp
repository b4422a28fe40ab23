#include <algorithm>
#include <iomanip>
#include <spadix/error.hpp>
#include <spadix/grad/ir/peers.hpp>
#include <spadix/grad/passes/rewriter.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/runtime/program.hpp>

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

}  // namespace

Program::Program(Setting setting, const Terms& outputs)
    : setting_(std::move(setting)),
      outputs_(rewritten(setting_, outputs)),
      steps_(oldest_first(outputs_)) {}

double Program::bytes_of(const Term& term) const {
  return term->size() * static_cast<double>(size_of(setting_.type));
}

const Op* Program::reader_of(std::size_t k) const {
  for (std::size_t later = k + 1; later < steps_.size(); ++later) {
    const Term& step = steps_[later];
    const auto reads = [&](const Term& input) { return term::viewed(input) == steps_[k]; };
    if (!step->op->is_view() && std::any_of(step->inputs.begin(), step->inputs.end(), reads)) {
      return step->op.get();
    }
  }
  return nullptr;
}

void Program::start() {
  const auto guard = [&](const Term& term, const char* op, std::size_t k) {
    if (!setting_.refuses(bytes_of(term))) return;
    const Op* reader = reader_of(k);
    setting_.refuse(op,
                    join("a dense array of ", term->rows, " x ", term->cols, " for ",
                         reader != nullptr ? reader->name() : "the result"),
                    bytes_of(term));
  };
  for (std::size_t k = 0; k < steps_.size(); ++k) {
    if (!steps_[k]->op->is_view()) guard(steps_[k], steps_[k]->op->name(), k);
  }
  for (const Term& output : outputs_) guard(output, output->op->name(), steps_.index(output));
  if (Peers* peers = setting_.ctx.peers()) steps_ = peers->start(setting_, std::move(steps_));
}

void Program::finish() const {
  if (Peers* peers = setting_.ctx.peers()) peers->finish();
}

std::size_t Program::partner_of(std::size_t k) const {
  std::size_t next = k + 1;
  while (next < steps_.size() && steps_[next]->op->is_view()) ++next;
  if (next == steps_.size() || !steps_[k]->op->runs_with(*steps_[k], *steps_[next])) return 0;
  for (const Term& input : steps_[next]->inputs) {
    if (term::viewed(input) == steps_[k]) return 0;
  }
  return next;
}

Arrays Program::run(const std::vector<std::optional<Array>>& destinations) const {
  const Context& ctx = setting_.ctx;
  std::vector<Offset> readers(steps_.size());
  for (std::size_t k = 0; k < steps_.size(); ++k) {
    for (std::size_t i = 0; i < steps_[k]->inputs.size(); ++i) ++readers[steps_.input(k, i)];
  }
  for (const Term& output : outputs_) ++readers[steps_.index(output)];

  // Where it can, the kernel behind an output writes straight to the destination.
  Arrays values(steps_.size());
  std::vector<bool> placed(steps_.size());
  std::vector<std::size_t> to_copy;
  for (std::size_t k = 0; k < destinations.size(); ++k) {
    if (!destinations[k]) continue;
    const bool transposed = term::is_transpose(outputs_[k]);
    const std::size_t step = steps_.index(transposed ? outputs_[k]->inputs[0] : outputs_[k]);
    const bool has_gaps =
        !destinations[k]->is_contiguous() && !destinations[k]->transposed().is_contiguous();
    if (placed[step] || steps_[step]->op->is_view() || has_gaps) {
      to_copy.push_back(k);
    } else {
      values[step] = transposed ? destinations[k]->transposed() : *destinations[k];
      placed[step] = true;
    }
  }

  // Pool memory whose last reader this is, with no view of it alive, can hold the result.
  const auto place = [&](std::size_t k) {
    if (placed[k]) return;
    const Node& step = *steps_[k];
    for (std::size_t i = 0; i < step.inputs.size() && step.op->runs_in_place(); ++i) {
      const std::size_t input = steps_.input(k, i);
      if (readers[input] == 1 && values[input].owner.use_count() == 1 &&
          !steps_[input]->op->is_view()) {
        values[k] = values[input];
        return;
      }
    }
    values[k] = scratch_array(ctx, "spadix::graph::buffer", setting_.type, step.rows, step.cols);
  };
  const auto select = [&](std::size_t k, Arrays& arrays) -> const Arrays& {
    arrays.clear();
    for (std::size_t i = 0; i < steps_[k]->inputs.size(); ++i) {
      arrays.push_back(values[steps_.input(k, i)]);
    }
    return arrays;
  };

  Arrays inputs;
  const auto take_view = [&](std::size_t k) {
    values[k] = steps_[k]->op->view(*steps_[k], select(k, inputs));
  };
  for (std::size_t k = 0, done = 0; k < steps_.size(); ++k) {
    const Op& op = *steps_[k]->op;
    if (k < done) {  // with an earlier kernel
    } else if (op.is_view()) {
      take_view(k);
    } else if (const std::size_t partner = partner_of(k); partner == 0) {
      place(k);
      op.run(ctx, select(k, inputs), values[k]);
    } else {
      place(k);
      for (std::size_t view = k + 1; view < partner; ++view) take_view(view);
      place(partner);
      Arrays others;
      op.run_with(ctx, select(k, inputs), values[k], select(partner, others), values[partner]);
      done = partner + 1;
    }
    inputs.clear();
    for (std::size_t i = 0; i < steps_[k]->inputs.size(); ++i) {
      const std::size_t input = steps_.input(k, i);
      if (--readers[input] == 0) values[input] = {};
    }
  }

  Arrays outputs = steps_.select(values, outputs_);
  for (const std::size_t k : to_copy) copy(ctx, outputs[k], *destinations[k]);
  return outputs;
}

std::string Program::explain() const {
  const auto line = [](const auto& kernel, const auto& result, const auto& bytes, const auto& on) {
    return join(std::left, std::setw(16), kernel, " ", std::setw(21), result, " ", std::right,
                std::setw(8), bytes, "  ", on, "\n");
  };
  std::string text = line("kernel", "result", "bytes", "format");
  Offset kernels = 0;
  double largest = 0;
  for (const Term& step : steps_) {
    if (step->op->is_view()) continue;
    const double bytes = bytes_of(step);
    text += line(step->op->name(), join(step->rows, " x ", step->cols), bytes_text(bytes),
                 support_text(step->op->support()) + (setting_.refuses(bytes) ? " (refused)" : ""));
    ++kernels;
    largest = std::max(largest, bytes);
  }
  return text + join(kernels, " kernels in ", name_of(setting_.type), "; largest result ",
                     bytes_text(largest), "; inputs ", bytes_text(setting_.input_bytes), "\n");
}

}  // namespace spadix::detail
