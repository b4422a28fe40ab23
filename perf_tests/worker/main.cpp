// Runs spadix and the C++ peers for perf_tests/compare. It reads one command a line, and answers
// each with `ok` and JSON, or with `error` and the cause. driver/workers.py lists the commands.
#include <atomic>
#include <fstream>
#include <iostream>
#include <set>
#include <spadix/ops/solvers/direct.hpp>

#include "job.hpp"

namespace perf {
namespace {

using spadix::detail::join;

std::vector<char> bytes_of(const void* data, std::int64_t size) {
  std::vector<char> bytes(size);
  spadix::detail::make_context(Exec()).download(bytes.data(), data, size);
  return bytes;
}

/// The most memory that Kokkos holds, beyond what it held before, while this object lives.
class PeakMemory {
 public:
  PeakMemory() {
    held = peak = 0;
    listen(true);
  }
  ~PeakMemory() { listen(false); }
  PeakMemory(const PeakMemory&) = delete;
  PeakMemory& operator=(const PeakMemory&) = delete;

  static inline std::atomic<std::int64_t> peak = 0;

 private:
  template <int sign>
  static void count(Kokkos::Tools::SpaceHandle, const char*, const void*, std::uint64_t size) {
    peak = std::max(peak.load(), held += sign * static_cast<std::int64_t>(size));
  }
  static void listen(bool on) {
    Kokkos::Tools::Experimental::set_allocate_data_callback(on ? count<1> : nullptr);
    Kokkos::Tools::Experimental::set_deallocate_data_callback(on ? count<-1> : nullptr);
  }

  static inline std::atomic<std::int64_t> held = 0;
};

class Worker {
 public:
  std::string answer(const std::string& line) {
    std::istringstream words(line);
    std::string command;
    words >> command;
    if (command == "describe") return describe();
    if (command == "case") return open(words);
    if (command == "export") return save(rest_of(words));
    if (command == "check") return "{" + job_.judge_saved(rest_of(words)) + "}";
    std::size_t route = 0;
    double seconds = 0;
    words >> route;
    if (command == "prepare") return prepare(route);
    if (command != "time") throw std::runtime_error("unknown command '" + command + "'");
    words >> seconds;
    return join(seconds_per_call(calls_.at(route), seconds));
  }

 private:
  static std::string rest_of(std::istream& words) {
    std::string rest;
    std::getline(words >> std::ws, rest);
    return rest;
  }

  static std::string describe() {
    const Peaks peaks = measure_peaks();
    std::string versions = join(R"("spadix": ")", SPADIX_VERSION, R"(", "kokkos": ")",
                                KOKKOS_VERSION, R"(", "compiler": ")", __VERSION__, '"');
    for (const Peer& peer : peers())
      versions += join(", \"", peer.name, "\": \"", peer.version, '"');
    return join(R"({"space": ")", Exec::name(), R"(", "threads": )", Exec().concurrency(),
                R"(, "complex": )", spadix::detail::has_complex ? "true" : "false",
                R"(, "direct": )", spadix::detail::has_direct_solver() ? "true" : "false",
                R"(, "bandwidth": )", peaks.bytes_per_second, R"(, "flops": {"float": )",
                peaks.float_flops, R"(, "double": )", peaks.double_flops, R"(}, "versions": {)",
                versions, "}}");
  }

  std::string open(std::istream& words) {
    std::string work, scalar, layout;
    int width = 0;
    words >> work >> scalar >> layout >> width;
    const std::string source = rest_of(words);
    calls_.clear();
    job_ = {};
    expected_.clear();
    is_double_ = scalar == "double";
    const auto is_among = [&](const std::set<std::string>& works) { return works.count(work) > 0; };
    if (work == "gcn") {
      job_ = graph_network_job(source);
    } else if (work == "attention") {
      job_ = attention_job(source);
    } else if (work == "heads") {
      job_ = heads_job(source, width);
    } else if (is_among({"stiffness", "stiffness_gradient"})) {
      job_ = stiffness_job(source, work == "stiffness_gradient");
    } else if (is_among({"formula", "logistic", "gaussian", "stored_chain", "gelu", "gelu_tanh",
                         "layer_norm"})) {
      job_ = formula_job(work, source, width);
    } else if (is_among({"graph_sage", "ranking", "one_lookup", "two_lookups", "sparse_rows"})) {
      job_ = batch_job(work, source, width);
    } else if (is_among({"jacobian", "jacobian_flux", "bratu", "modes", "logdet", "lstsq"})) {
      job_ = implicit_job(work, source);
    } else if (work == "sparse_product") {
      job_ = sparse_product_job(load_matrix(source));
    } else if (work.rfind("read", 0) == 0) {
      job_ = read_job(source, work == "read_csr");
    } else if (work == "overhead") {
      job_ = overhead_job();
    } else if (work.rfind("solve", 0) == 0) {
      job_ = solve_job(work, source);
    } else {
      if (source != source_) matrix_ = load_matrix(source);
      source_ = source;
      const Form form{is_double_, layout == "left", width, scalar == "complex"};
      job_ = work == "job_d"        ? likelihood_job(matrix_, width)
             : work == "value_sets" ? value_sets_job(matrix_, width)
                                    : product_job(work, matrix_, form);
    }
    calls_.resize(job_.routes.size());
    std::string routes;
    for (const Route& route : job_.routes)
      routes += join(routes.empty() ? "" : ", ", '"', route.name, '"');
    const auto facts = [&](std::int64_t rows, std::int64_t cols, std::int64_t entries) {
      return join(R"({"rows": )", rows, R"(, "cols": )", cols, R"(, "entries": )", entries,
                  R"(, "ops": )", job_.ops, R"(, "colours": )", job_.colours, R"(, "routes": [)",
                  routes, "]}");
    };
    if (job_.patterns.empty()) return facts(0, 0, 0);
    const Matrix& a = job_.patterns.begin()->second;
    return facts(a.rows(), a.cols(), a.nnz());
  }

  std::string prepare(std::size_t route) {
    job_.spoil();
    Call& call = calls_.at(route);
    double seconds = 0;
    {
      const PeakMemory memory;
      seconds = seconds_per_call(
          [&] {
            call = job_.routes[route].prepare();
            if (call) call();
          },
          0);
    }
    if (!call) return "null";
    return join(R"({"first": )", seconds, R"(, "bytes": )", PeakMemory::peak.load(), ", ",
                job_.judge_last ? job_.judge_last() : compare(route), "}");
  }

  std::string compare(std::size_t route) {
    double error = 0;
    for (const auto& [name, found] : job_.results()) {
      if (route == 0) expected_[name] = copy_of(found);
      error = std::max(error, difference(expected_.at(name), found, is_double_));
    }
    return join(R"("error": )", error);
  }

  std::string save(const std::string& folder) const {
    const auto write = [&](const std::string& name, const std::vector<char>& bytes) {
      std::ofstream file(folder + "/" + name, std::ios::binary);
      file.write(bytes.data(), static_cast<std::streamsize>(bytes.size())).flush();
      if (!file) throw std::runtime_error("cannot write to " + folder + "; TMPDIR moves it");
    };
    for (const auto& [name, a] : job_.patterns) {
      write(name + ".offsets", bytes_of(a.row_offsets().data(), (a.rows() + 1) * 8));
      write(name + ".columns", bytes_of(a.columns().data(), a.nnz() * 4));
    }
    for (const auto& [name, array] : job_.inputs) write(name, bytes_of(array.data, array.bytes()));
    for (const auto& [name, bytes] : expected_)
      write(name, bytes_of(bytes.data(), static_cast<std::int64_t>(bytes.size())));
    return "null";
  }

  std::string source_;
  Matrix matrix_;
  bool is_double_ = false;
  Job job_;
  std::vector<Call> calls_;
  std::map<std::string, Bytes> expected_;
};

}  // namespace
}  // namespace perf

// NOLINTNEXTLINE(bugprone-exception-escape): only starting Kokkos can throw here
int main(int argc, char** argv) {
  perf::uses_teams = argc > 1 && std::string(argv[1]) == "--teams";
  const Kokkos::ScopeGuard kokkos;
  perf::Worker worker;
  for (std::string line; std::getline(std::cin, line);) {
    try {
      const std::string reply = worker.answer(line);
      std::cout << "ok " << reply << std::endl;
    } catch (const std::exception& error) {
      std::cout << "error " << error.what() << std::endl;
    }
  }
}
