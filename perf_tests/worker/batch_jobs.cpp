// Steps on minibatches. Each call takes the next batch, so its indices are new to spadix.
#include <spadix/spadix.hpp>
#include <utility>

#include "common/views.hpp"
#include "job.hpp"

namespace perf {
namespace {

using spadix::Expr;
using Table = spadix::Dense<float>;
using Tables = std::vector<Table>;
using Ids = Kokkos::View<int*>;
using Weights = std::vector<Expr>;

// As in driver/pytorch_batches.py.
constexpr int batches = 32;
constexpr int neighbours = 10;
// So small an epsilon lets the steps be compared: SparseAdam adds it before the bias correction.
const spadix::AdamOptions lazy_adam{0.01, 0.9, 0.999, 1e-12};

/// `count` indices below `limit` for each batch.
Ids draw(std::int64_t count, std::int64_t limit, int seed) {
  std::mt19937_64 random(seed);
  std::vector<int> ids(batches * count);
  for (int& id : ids) id = static_cast<int>(random() % limit);
  return example::to_view(ids);
}

Ids part_of(const Ids& ids, std::int64_t begin, std::int64_t end) {
  return Kokkos::subview(ids, std::pair(begin, end));
}

/// Of `parts` equal ones.
Ids part_at(const Ids& ids, int index, int parts = batches) {
  const auto size = static_cast<std::int64_t>(ids.size()) / parts;
  return part_of(ids, index * size, (index + 1) * size);
}

Ids ramp(std::int64_t count, int start, int step) {
  std::vector<int> ids(count);
  for (int k = 0; k < count; ++k) ids[k] = start + k * step;
  return example::to_view(ids);
}

/// Random multiples of `unit`, up to `most` of them either way.
Table multiples(std::int64_t rows, std::int64_t cols, int seed, int most, float unit) {
  Table table("operand", rows, cols);
  const auto host = Kokkos::create_mirror_view(table);
  std::minstd_rand random(seed + 1);
  std::generate_n(host.data(), host.size(), [&] {
    return unit * static_cast<float>(static_cast<int>(random() % (2 * most + 1)) - most);
  });
  Kokkos::deep_copy(table, host);
  return table;
}

Tables copies(const Tables& tables) {
  Tables result;
  for (const Table& table : tables) {
    result.emplace_back("parameter", table.extent(0), table.extent(1));
    Kokkos::deep_copy(result.back(), table);
  }
  return result;
}

auto as_hybrid(const Table& table) { return spadix::gradient_as<spadix::Hybrid<float>>(table); }

/// A route leaves here how to get its results, which is done only after its first call.
using Check = std::shared_ptr<std::function<Arrays()>>;

Check checked_later(Job& job) {
  const auto check = std::make_shared<std::function<Arrays()>>();
  job.results = [check] { return std::exchange(*check, {})(); };
  job.spoil = [check] { *check = {}; };
  return check;
}

Array dense_of(const spadix::Hybrid<float>& gradient) {
  return stored(spadix::to_dense(Exec(), gradient));
}

using SageLoss = std::function<Expr(const Expr& table, const Weights& w, int batch)>;

Call sage_step(const SageLoss& loss, const Table& table, const Tables& w, const Check& check) {
  const auto batch = std::make_shared<int>(0);
  const auto f = spadix::value_and_grad(
      instance(), [=](const Expr& t, const Weights& ws) { return loss(t, ws, *batch % batches); });
  const auto adam = std::make_shared<spadix::Adam>(instance(), lazy_adam, table, w);
  return [=] {
    const auto [value, dtable, dw] = f(as_hybrid(table), w);
    adam->step(dtable, dw);
    if ((*batch)++ > 0) return;
    *check = [=, first = value, d = dtable, ds = dw] {
      const auto after = spadix::evaluate<float>(Exec(), loss(table, {w.begin(), w.end()}, 0));
      Arrays found{{"loss", stored_number(first)}, {"loss_after", stored_number(after)}};
      found["dtable0"] = dense_of(d);
      for (std::size_t k = 0; k < ds.size(); ++k) found["d" + std::to_string(k)] = stored(ds[k]);
      return found;
    };
  };
}

/// A batch lists its seeds, then their neighbours, then the neighbours of all those in turn.
Job graph_sage_job(std::int64_t rows, std::int64_t seeds, int width) {
  constexpr int classes = 16;
  const std::int64_t nodes = seeds * (1 + neighbours);
  const std::int64_t sampled = nodes * (1 + neighbours);
  const Ids ids = draw(sampled, rows, 1);
  const Ids labels = draw(seeds, classes, 2);
  // Without its bias, relu's argument is a multiple of 1 / 10240. The bias keeps it half of that
  // from the kink, so that rounding cannot give two libraries different gradients.
  const Table table = multiples(rows, width, 1, 16, 1.0F / 16);
  Tables start;
  for (const int cols : {width, classes}) {
    for (int k = 0; k < 2; ++k) start.push_back(multiples(width, cols, cols + k, 8, 1.0F / 64));
    start.emplace_back("bias", 1, cols);
    Kokkos::deep_copy(start.back(), 1.0F / 20480);
  }

  const Ids offsets = ramp(nodes + 1, 0, neighbours);
  const Ids all = ramp(sampled, 0, 1);
  const auto bags = [=](std::int64_t count) { return part_of(offsets, 0, count + 1); };
  const auto layer = [](const Expr& own, const Expr& around, const Expr* w) {
    return matmul(own, w[0]) + matmul(around, w[1]) + w[2];
  };
  const SageLoss by_bags = [=](const Expr& t, const Weights& w, int batch) {
    const auto gathered = [&](const Expr& x, const Ids& at, std::int64_t count, const Expr* ws) {
      const Ids others = part_of(at, count, count * (1 + neighbours));
      return layer(take_rows(x, part_of(at, 0, count)),
                   embedding_bag(x, others, bags(count), spadix::Reduce::mean), ws);
    };
    const Expr h = relu(gathered(t, part_at(ids, batch), nodes, &w[0]));
    return cross_entropy(gathered(h, all, seeds, &w[3]), part_at(labels, batch));
  };
  const Kokkos::View<float*> shares("shares", nodes * neighbours);
  Kokkos::deep_copy(shares, 1.0F / neighbours);
  const SageLoss by_blocks = [=](const Expr& t, const Weights& w, int batch) {
    const auto multiplied = [&](const Expr& x, std::int64_t count, const Expr* ws) {
      const Matrix block(Exec(), count, x.extent(0), bags(count), part_of(all, count, x.extent(0)),
                         Kokkos::subview(shares, std::pair(std::int64_t{0}, count * neighbours)));
      return layer(take_rows(x, part_of(all, 0, count)), matmul(block, x), ws);
    };
    const Expr h = relu(multiplied(take_rows(t, part_at(ids, batch)), nodes, &w[0]));
    return cross_entropy(multiplied(h, seeds, &w[3]), part_at(labels, batch));
  };

  Job job;
  job.inputs = {{"table0", stored(table)}, {"ids", numbers(ids)}, {"labels", numbers(labels)}};
  for (std::size_t k = 0; k < start.size(); ++k)
    job.inputs["w" + std::to_string(k)] = stored(start[k]);
  const Check check = checked_later(job);
  for (const auto& [name, loss] :
       {std::pair("spadix/embedding_bag", by_bags), std::pair("spadix/new_csr", by_blocks)}) {
    job.routes.push_back(
        {name, [=, f = loss] { return sage_step(f, copies({table})[0], copies(start), check); }});
  }
  return job;
}

Job ranking_job(std::int64_t rows, std::int64_t size, int width) {
  const Ids users = draw(size, rows, 1);
  const Ids items = draw(2 * size, rows, 2);
  const Tables start{random_dense(rows, width, 1, -0.2, 0.2),
                     random_dense(rows, width, 2, -0.2, 0.2)};
  const auto loss = [=](const Expr& U, const Expr& V, int batch) {
    const Ids pairs = part_at(items, batch);
    const Expr gap = take_rows(V, part_at(pairs, 0, 2)) - take_rows(V, part_at(pairs, 1, 2));
    return -mean(log_sigmoid(sum(take_rows(U, part_at(users, batch)) * gap, 1)));
  };
  Job job;
  job.inputs = {{"table0", stored(start[0])},
                {"table1", stored(start[1])},
                {"users", numbers(users)},
                {"items", numbers(items)}};
  const Check check = checked_later(job);
  const auto prepare = [=]() -> Call {
    const Tables t = copies(start);
    const auto batch = std::make_shared<int>(0);
    const auto f = spadix::value_and_grad(
        instance(), [=](const Expr& U, const Expr& V) { return loss(U, V, *batch % batches); });
    const auto adam = std::make_shared<spadix::Adam>(instance(), lazy_adam, t[0], t[1]);
    return [=] {
      const auto [value, dU, dV] = f(as_hybrid(t[0]), as_hybrid(t[1]));
      adam->step(dU, dV);
      if ((*batch)++ > 0) return;
      *check = [=, first = value, d0 = dU, d1 = dV] {
        const auto after = spadix::evaluate<float>(Exec(), loss(t[0], t[1], 0));
        return Arrays{{"loss", stored_number(first)},
                      {"loss_after", stored_number(after)},
                      {"dtable0", dense_of(d0)},
                      {"dtable1", dense_of(d1)}};
      };
    };
  };
  job.routes.push_back({"spadix/step", prepare});
  return job;
}

Job lookups_job(std::int64_t rows, std::int64_t size, int width, int count) {
  const Ids ids = draw(count * size, rows, 1);
  const Table table = random_dense(rows, width, 1, 0, 1);
  const Table G = random_dense(size, width, 2, 0, 1);
  Job job;
  job.inputs = {{"table", stored(table)}, {"g", stored(G)}, {"ids", numbers(ids)}};
  const Check check = checked_later(job);
  const auto prepare = [=]() -> Call {
    const auto batch = std::make_shared<int>(0);
    const auto f = spadix::value_and_grad(instance(), [=](const Expr& t) {
      const Ids now = part_at(ids, *batch % batches);
      const Expr first = take_rows(t, part_at(now, 0, count));
      return sum((count == 1 ? first : first + take_rows(t, part_at(now, 1, count))) * G);
    });
    return [=] {
      const auto [value, dtable] = f(as_hybrid(table));
      if ((*batch)++ > 0) return;
      *check = [first = value, d = dtable] {
        return Arrays{{"loss", stored_number(first)}, {"dtable", dense_of(d)}};
      };
    };
  };
  job.routes.push_back({"spadix/value_and_grad", prepare});
  return job;
}

Job sparse_rows_job(const Matrix& A, std::int64_t size) {
  const Ids ids = draw(size, A.rows(), 1);
  const auto take = [=](int batch) {
    return spadix::evaluate<Matrix>(instance(), take_rows(A, part_at(ids, batch)));
  };
  Job job;
  job.patterns["A"] = A;
  job.inputs = {{"values", stored(A)}, {"ids", numbers(ids)}};
  job.results = [=] {
    const Matrix rows = take(0);
    return arrays_of<float>(rows.row_offsets(), rows);
  };
  job.routes.push_back({"spadix/evaluate", [=] {
                          return Call([=, batch = 0]() mutable { take(batch++ % batches); });
                        }});
  return job;
}

}  // namespace

Job batch_job(const std::string& work, const std::string& source, int size) {
  constexpr int width = 64;
  if (work == "sparse_rows") return sparse_rows_job(load_matrix(source), size);
  if (work == "graph_sage") return graph_sage_job(size_in(source), size, width);
  if (work == "ranking") return ranking_job(size_in(source), size, width);
  return lookups_job(size_in(source), size, width, work == "one_lookup" ? 1 : 2);
}

}  // namespace perf
