"""PyTorch's routes for a training step of graph attention, as in worker/model_jobs.cpp."""

from collections.abc import Callable
from functools import partial

import torch
from pytorch_routes import Job, Operands, Results, Routes, Tensor, with_values
from torch.nn import functional

# Takes nodes x heads x width, the scorers of an edge's row and column, and the rate of dropout.
Attend = Callable[[Tensor, Tensor, Tensor, float], Tensor]


def steps(
    o: Operands, dropout: float, learning_rate: float, decayed: slice, has_biases: bool
) -> Routes:
    width, a = 8, o.sparse("A", "adjacency")
    scorers = o.flat("w2").view(width, -1, 2), o.flat("w3").view(-1, 1, 2)
    hidden = width * scorers[0].shape[1]
    start = [o.dense("w0", hidden), o.flat("w1").view(hidden, -1)]
    start += [s[:, :, end].t().contiguous() for s in scorers for end in (0, 1)]
    start += [o.flat("w4"), o.flat("w5")] if has_biases else []
    x = o.sparse("X", "features", len(start[0]))
    nodes, labels = o.flat("nodes").long(), o.flat("labels").long()
    rows, columns = a.to_sparse_coo().indices().long().clone()
    words, offsets = x.col_indices().long(), x.crow_indices().long()[:-1]
    counts = x.values().clone()  # torch.compile takes no view of a sparse tensor

    def by_csr(values: Tensor, w: Tensor) -> Tensor:
        return torch.sparse.mm(with_values(x, values), w, "sum")

    def by_bags(values: Tensor, w: Tensor) -> Tensor:
        return functional.embedding_bag(words, w, offsets, mode="sum", per_sample_weights=values)

    def by_indices(h: Tensor, of_row: Tensor, of_column: Tensor, rate: float) -> Tensor:
        left, right = (h * of_row).sum(2), (h * of_column).sum(2)
        scores = left.index_select(0, rows) + right.index_select(0, columns)
        scores = functional.leaky_relu(scores, 0.2)
        top = torch.full_like(left, -torch.inf)
        top.scatter_reduce_(0, rows[:, None].expand_as(scores), scores.detach(), "amax")
        weights = (scores - top.index_select(0, rows)).exp()
        totals = torch.zeros_like(left).index_add_(0, rows, weights)
        weights = functional.dropout(weights / totals.index_select(0, rows), rate)
        messages = (weights[:, :, None] * h.index_select(0, columns)).flatten(1)
        return torch.zeros_like(h.flatten(1)).index_add_(0, rows, messages)

    def geometric() -> Attend:
        """The layers get projected features, since their own projection would be dense."""
        from torch_geometric.nn import GATConv

        edges, layers = torch.stack([columns, rows]), {}
        for heads, size in (start[2].shape, start[4].shape):
            layers[heads] = GATConv(heads * size, size, heads, add_self_loops=False, bias=False)
            layers[heads].lin = torch.nn.Identity()

        def attend(h: Tensor, of_row: Tensor, of_column: Tensor, rate: float) -> Tensor:
            layer, given = layers[h.shape[1]], {"att_dst": of_row, "att_src": of_column}
            layer.dropout = rate
            return torch.func.functional_call(layer, given, (h.flatten(1), edges))

        return attend

    def step(project: Callable[..., Tensor], attend: Attend, compiles: bool = False) -> Job:
        def loss(w: list[Tensor], rate: float) -> Tensor:
            h = project(functional.dropout(counts, rate), w[0]).view(o.rows, -1, width)
            h = attend(h, w[2], w[3], rate)
            h = functional.dropout(functional.elu(h + w[6] if has_biases else h), rate)
            logits = attend((h @ w[1])[:, None], w[4], w[5], rate)
            logits = logits + w[7] if has_biases else logits
            first, *more = (matrix.square().sum() for matrix in w[decayed])
            return functional.cross_entropy(logits[nodes], labels) + 5e-4 / 2 * sum(more, first)

        timed = torch.compile(loss, fullgraph=True, dynamic=False) if compiles else loss
        weights = [w.clone().requires_grad_() for w in start]
        adam = torch.optim.Adam(weights, lr=learning_rate, fused=True)

        def call() -> Results:
            adam.zero_grad()
            timed(weights, dropout).backward()
            adam.step()
            return {}

        def check() -> Results:
            leaves = [w.clone().requires_grad_() for w in start]
            value = timed(leaves, 0.0)
            d = torch.autograd.grad(value, leaves)
            d2, d3 = (torch.stack([d[k].t(), d[k + 1].t()], 2).flatten() for k in (2, 4))
            ordered = d[0], d[1], d2, d3, *d[6:]
            return {"loss": value} | {f"d{k}": part for k, part in enumerate(ordered)}

        return Job(call, check)

    return {
        "pytorch/csr_and_indices": partial(step, by_csr, by_indices),
        "pytorch/bags_and_indices": partial(step, by_bags, by_indices),
        "torch_compile/bags_and_indices": partial(step, by_bags, by_indices, compiles=True),
        "torch_geometric/gat_conv": lambda: step(by_bags, geometric()),
    }


def attention(o: Operands) -> Routes:
    return steps(o, 0.5, 0.01, slice(1), has_biases=False)


def heads(o: Operands) -> Routes:
    """GATConv has no dropout on the projected features, so these routes are spared that."""
    return steps(o, 0.6, 0.005, slice(None), has_biases=True)


WORKS = attention, heads
