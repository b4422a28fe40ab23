"""PyTorch's routes for the minibatches of worker/batch_jobs.cpp."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import cycle

import torch
from cases import BATCHES
from pytorch_routes import Job, Operands, Results, Routes, Tensor, arrays_of, csr
from torch.nn import functional
from torch.optim.adam import adam

# As in worker/batch_jobs.cpp.
WIDTH, NEIGHBOURS, RATE, EPSILON = 64, 10, 0.01, 1e-12
BETAS = 0.9, 0.999

# Takes the tables, the weights, a batch, and whether a lookup's gradient is sparse.
Loss = Callable[[list[Tensor], list[Tensor], list[Tensor], bool], Tensor]


def batches_of(o: Operands, *names: str) -> list[list[Tensor]]:
    parts = [o.flat(name).long().view(BATCHES, -1) for name in names]
    return [list(batch) for batch in zip(*parts, strict=True)]


@dataclass
class Model:
    """Each parameter has the name of its gradient. A batch starts with each table's indices."""

    tables: Results
    weights: Results
    batches: list[list[Tensor]]

    def job(self, loss: Loss, start: Callable[..., Callable[[list[Tensor]], Results]]) -> Job:
        tables = [table.clone() for table in self.tables.values()]
        weights = [torch.nn.Parameter(weight.clone()) for weight in self.weights.values()]
        step, batches = start(loss, tables, weights), cycle(self.batches)
        dense = torch.optim.Adam(weights, RATE, eps=EPSILON, fused=True) if weights else None
        last: Results = {}

        def call() -> Results:
            last.clear()
            if dense:
                dense.zero_grad()
            last.update(step(next(batches)))
            if dense:
                dense.step()
            return last

        def check() -> Results:
            found = {name: value.to_dense() for name, value in last.items()}
            found |= dict(zip(self.weights, (weight.grad for weight in weights), strict=True))
            return found | {"loss_after": loss(tables, weights, self.batches[0], False)}

        return Job(call, check)

    def sparse_adam(self, loss: Loss) -> Job:
        def start(
            loss: Loss, tables: list[Tensor], weights: list[Tensor]
        ) -> Callable[[list[Tensor]], Results]:
            lazy = torch.optim.SparseAdam([t.requires_grad_() for t in tables], RATE, eps=EPSILON)

            def step(batch: list[Tensor]) -> Results:
                lazy.zero_grad()
                value = loss(tables, weights, batch, True)
                value.backward()
                lazy.step()
                return dict(zip(self.tables, (t.grad for t in tables), strict=True), loss=value)

            return step

        return self.job(loss, start)

    def unique_rows(self, loss: Loss, update: Callable[..., None]) -> Job:
        """The distinct rows are a small dense table, so there is no sparse tensor to coalesce."""

        def start(
            loss: Loss, tables: list[Tensor], weights: list[Tensor]
        ) -> Callable[[list[Tensor]], Results]:
            states = [(t, torch.zeros_like(t), torch.zeros_like(t)) for t in tables]
            count = torch.zeros(())

            def step(batch: list[Tensor]) -> Results:
                used = [torch.unique(ids, return_inverse=True) for ids in batch[: len(tables)]]
                rows = [t.index_select(0, u[0]) for t, u in zip(tables, used, strict=True)]
                local = [inverse for _, inverse in used] + batch[len(tables) :]
                value = loss([r.requires_grad_() for r in rows], weights, local, False)
                value.backward()
                results = {"loss": value}
                for name, state, (ids, _), r in zip(self.tables, states, used, rows, strict=True):
                    update(*state, ids, r.detach(), r.grad, count)
                    results[name] = torch.sparse_coo_tensor(
                        ids[None], r.grad, state[0].shape, check_invariants=False
                    )
                count.add_(1)
                return results

            return step

        return self.job(loss, start)

    def routes(self, loss: Loss) -> Routes:
        def fused(function: Callable[..., Tensor | None]) -> Callable[..., Tensor]:
            compiled: Callable[..., Tensor] = torch.compile(function, fullgraph=True, dynamic=True)
            return compiled

        return {
            "pytorch/sparse_adam": partial(self.sparse_adam, loss),
            "pytorch_by_hand/unique_rows": partial(self.unique_rows, loss, fused_adam),
            "torch_compile/update": lambda: self.unique_rows(loss, fused(written_adam)),
            "torch_compile/loss_and_update": lambda: self.unique_rows(
                fused(loss), fused(written_adam)
            ),
        }


def fused_adam(
    table: Tensor, m: Tensor, v: Tensor, ids: Tensor, rows: Tensor, g: Tensor, count: Tensor
) -> None:
    mean, square = m.index_select(0, ids), v.index_select(0, ids)
    options = {"lr": RATE, "beta1": BETAS[0], "beta2": BETAS[1], "eps": EPSILON, "weight_decay": 0}
    flags = {"fused": True, "amsgrad": False, "maximize": False}
    adam([rows], [g], [mean], [square], [], [count.clone()], **options, **flags)
    for whole, part in ((table, rows), (m, mean), (v, square)):
        whole.index_copy_(0, ids, part)


def written_adam(
    table: Tensor, m: Tensor, v: Tensor, ids: Tensor, rows: Tensor, g: Tensor, count: Tensor
) -> None:
    # The constants are literals, or a compiler for dynamic shapes takes them for inputs.
    mean, square = 0.9 * m[ids] + 0.1 * g, 0.999 * v[ids] + 0.001 * g * g
    rate, scale = 0.01 / (1 - 0.9 ** (count + 1)), 1 / (1 - 0.999 ** (count + 1))
    table[ids] = rows - rate * mean / ((square * scale).sqrt() + 1e-12)
    m[ids], v[ids] = mean, square


def graph_sage(o: Operands) -> Routes:
    batches = batches_of(o, "ids", "labels")
    seeds, width = o.width, WIDTH
    nodes = seeds * (1 + NEIGHBOURS)  # those that the first layer computes; their neighbours follow
    weights = {f"d{k}": o.flat(f"w{k}").view(1 if k % 3 == 2 else width, -1) for k in range(6)}

    def loss(tables: list[Tensor], w: list[Tensor], batch: list[Tensor], sparse: bool) -> Tensor:
        own = functional.embedding(batch[0][:nodes], tables[0], sparse=sparse)
        bags = batch[0][nodes:].view(nodes, -1)
        around = functional.embedding_bag(bags, tables[0], mode="mean", sparse=sparse)
        h = torch.addmm(torch.addmm(w[2], own, w[0]), around, w[1]).relu()
        own, others = h.split([seeds, nodes - seeds])
        logits = own @ w[3] + others.view(seeds, -1, width).mean(1) @ w[4] + w[5]
        return functional.cross_entropy(logits, batch[1])

    def geometric(as_csr: bool) -> Job:
        from torch_geometric.nn import SAGEConv

        def edges(targets: int) -> Tensor:
            count = targets * NEIGHBOURS
            sources = targets + torch.arange(count)
            if not as_csr:
                return torch.stack([sources, torch.arange(count) // NEIGHBOURS])
            offsets = torch.arange(0, count + 1, NEIGHBOURS)
            return csr(offsets, sources, torch.ones(count), (targets, targets + count))

        conv, blocks = SAGEConv(width, width), (edges(nodes), edges(seeds))

        def layer(x: Tensor, targets: int, block: Tensor, w: list[Tensor]) -> Tensor:
            given = {"lin_r.weight": w[0].t(), "lin_l.weight": w[1].t(), "lin_l.bias": w[2][0]}
            return torch.func.functional_call(conv, given, ((x, x[:targets]), block))

        def loss(t: list[Tensor], w: list[Tensor], batch: list[Tensor], sparse: bool) -> Tensor:
            h = layer(functional.embedding(batch[0], t[0], sparse=sparse), nodes, blocks[0], w[:3])
            return functional.cross_entropy(layer(h.relu(), seeds, blocks[1], w[3:]), batch[1])

        return model.sparse_adam(loss)

    model = Model({"dtable0": o.dense("table0", width)}, weights, batches)
    return {
        **model.routes(loss),
        "torch_geometric/edge_index": partial(geometric, False),
        "torch_geometric/csr": partial(geometric, True),
    }


def ranking(o: Operands) -> Routes:
    def loss(tables: list[Tensor], _: list[Tensor], batch: list[Tensor], sparse: bool) -> Tensor:
        users = functional.embedding(batch[0], tables[0], sparse=sparse)
        liked, other = functional.embedding(batch[1], tables[1], sparse=sparse).chunk(2)
        return -functional.logsigmoid((users * (liked - other)).sum(1)).mean()

    tables = {f"dtable{k}": o.dense(f"table{k}", WIDTH) for k in range(2)}
    return Model(tables, {}, batches_of(o, "users", "items")).routes(loss)


def lookups(o: Operands, count: int) -> Routes:
    """The gradient keeps its repeats, as a Hybrid may."""
    table, g = o.dense("table", WIDTH).requires_grad_(), o.dense("g", WIDTH)
    batches, last = cycle(batches_of(o, "ids")), dict[str, Tensor]()

    def call() -> Results:
        rows = functional.embedding(next(batches)[0], table, sparse=True)
        loss = torch.dot((rows if count == 1 else torch.add(*rows.chunk(2))).flatten(), g.flatten())
        last.update(loss=loss, dtable=torch.autograd.grad(loss, table)[0])
        return last

    def check() -> Results:
        return {name: value.to_dense() for name, value in last.items()}

    return {"pytorch/sparse_embedding": lambda: Job(call, check)}


def one_lookup(o: Operands) -> Routes:
    return lookups(o, 1)


def two_lookups(o: Operands) -> Routes:
    return lookups(o, 2)


def sparse_rows(o: Operands) -> Routes:
    a, ids = o.sparse(), [batch[0] for batch in batches_of(o, "ids")]
    offsets = a.crow_indices().long()
    lengths = offsets.diff()

    def by_hand(rows: Tensor) -> Tensor:
        counts = lengths.index_select(0, rows)
        starts = functional.pad(counts.cumsum(0), (1, 0))
        shifts = torch.repeat_interleave(offsets.index_select(0, rows) - starts[:-1], counts)
        at = shifts.add_(torch.arange(len(shifts)))
        columns, values = a.col_indices().index_select(0, at), a.values().index_select(0, at)
        return csr(starts.int(), columns, values, (len(rows), o.cols))

    def job(take: Callable[[Tensor], Tensor]) -> Job:
        batches = cycle(ids)
        return Job(lambda: {"": take(next(batches))}, lambda: arrays_of(take(ids[0])))

    return {
        "pytorch/index_select": lambda: job(partial(a.to_sparse_coo().index_select, 0)),
        "pytorch_by_hand/offsets": partial(job, by_hand),
    }


WORKS = graph_sage, ranking, one_lookup, two_lookups, sparse_rows
