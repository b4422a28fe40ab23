#include <algorithm>
#include <iomanip>
#include <spadix/error.hpp>
#include <spadix/grad/program.hpp>
#include <spadix/grad/rewriter.hpp>
#include <spadix/grad/rules/layout.hpp>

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

void Program::check() const {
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
}

Arrays Program::run(const std::vector<std::optional<Array>>& destinations) const {
  const Context& ctx = setting_.ctx;
  std::vector<Offset> readers(steps_.size());
  for (const Term& step : steps_) {
    for (const Term& input : step->inputs) ++readers[steps_.index(input)];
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
  const auto memory_for = [&](const Node& step) {
    for (const Term& input : step.inputs) {
      const std::size_t index = steps_.index(input);
      if (step.op->runs_in_place() && !input->op->is_view() && readers[index] == 1 &&
          values[index].owner.use_count() == 1) {
        return values[index];
      }
    }
    return scratch_array(ctx, "spadix::graph::buffer", setting_.type, step.rows, step.cols);
  };

  for (std::size_t k = 0; k < steps_.size(); ++k) {
    const Node& step = *steps_[k];
    if (step.op->is_view()) {
      values[k] = step.op->view(step, steps_.select(values, step.inputs));
    } else {
      if (!placed[k]) values[k] = memory_for(step);
      step.op->run(ctx, steps_.select(values, step.inputs), values[k]);
    }
    for (const Term& input : step.inputs) {
      const std::size_t index = steps_.index(input);
      if (--readers[index] == 0) values[index] = {};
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
