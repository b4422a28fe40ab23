"""PyTorch's routes for many sets of values on one pattern, as in worker/value_sets_job.cpp."""

from collections.abc import Callable
from functools import partial

import torch
from pytorch_routes import Job, Operands, Results, Routes, Tensor, Transpose, csr


def value_sets(o: Operands) -> Routes:
    v = o.flat("values").view(-1, o.entries)
    sets = len(v)
    x, g = (o.flat(name).view(sets, -1, o.width) for name in ("x", "g"))
    offsets, columns = o.flat("A.offsets", "i8"), o.flat("A.columns", "i4").long()
    rows = torch.repeat_interleave(offsets.diff())

    def blocks(size: int, index_type: torch.dtype) -> Callable[[Tensor], Tensor]:
        """Makes a block diagonal of so many members from their values."""
        shifts = torch.arange(size)[:, None]
        starts = torch.cat([offsets[:1], (offsets[1:] + shifts * o.entries).flatten()])
        indices = starts.to(index_type), (columns + shifts * o.cols).flatten().to(index_type)
        return lambda values: csr(*indices, values, (size * o.rows, size * o.cols))

    def split(size: int, *batches: Tensor) -> list[tuple[Tensor, ...]]:
        parts = ([part.flatten(0, 1) for part in batch.split(size)] for batch in batches)
        return list(zip(*parts, strict=True))

    def job(call: Callable[[], list[tuple[Tensor, Tensor, Tensor]]]) -> Job:
        """The gradients of a loop are joined only to be checked."""

        def check() -> Results:
            losses, dv, dx = (torch.stack(parts) for parts in zip(*call(), strict=True))
            return {"loss": losses.sum(), "dV": dv.flatten(), "dX": dx.flatten()}

        return Job(lambda: {"": call()[0][0]}, check)

    def autograd() -> Job:
        matrix = blocks(1, torch.int64)  # as in pytorch_routes.gradient
        parts = [
            (matrix(values).requires_grad_(), own.detach().requires_grad_(), weights.flatten())
            for values, own, weights in split(1, v, x, g)
        ]

        def one(a: Tensor, own: Tensor, weights: Tensor) -> tuple[Tensor, Tensor, Tensor]:
            loss = torch.dot(torch.sparse.mm(a, own, "sum").flatten(), weights)
            da, dx = torch.autograd.grad(loss, (a, own))
            return loss, da.values(), dx

        return job(lambda: [one(*part) for part in parts])

    def by_hand(size: int) -> Job:
        matrix = blocks(size, torch.int32)
        parts = [(matrix(p), q, w, torch.zeros_like(q)) for p, q, w in split(size, v, x, g)]
        transpose, y = Transpose(parts[0][0]), torch.zeros_like(parts[0][2])
        ends = parts[0][0].to_sparse_coo().indices().int()

        def one(a: Tensor, own: Tensor, w: Tensor, dx: Tensor) -> tuple[Tensor, Tensor, Tensor]:
            if o.width == 1:
                u, w, out = own.flatten(), w.flatten(), y.flatten()
                loss = torch.dot(torch.addmv(out, a, u, beta=0, out=out), w)
                torch.addmv(dx.flatten(), transpose(a.values()), w, beta=0, out=dx.flatten())
                return loss, w.index_select(0, ends[0]).mul_(u.index_select(0, ends[1])), dx
            loss = torch.dot(torch.addmm(y, a, own, beta=0, out=y).flatten(), w.flatten())
            torch.addmm(dx, transpose(a.values()), w, beta=0, out=dx)
            return loss, torch.sparse.sampled_addmm(a, w, own.t(), beta=0).values(), dx

        return job(lambda: [one(*part) for part in parts])

    def by_indices() -> Job:
        leaves = v.detach().requires_grad_(), x[:, :, 0].detach().requires_grad_()

        def call() -> list[tuple[Tensor, Tensor, Tensor]]:
            terms = leaves[0] * leaves[1].gather(1, columns.expand(sets, -1))
            y = terms.new_zeros(sets, o.rows).scatter_add_(1, rows.expand(sets, -1), terms)
            loss = torch.dot(y.flatten(), g.flatten())
            dv, dx = torch.autograd.grad(loss, leaves)
            return [(loss, dv, dx)]

        return job(call)

    def by_indices_by_hand(compiles: bool = False) -> Job:
        at_rows, at_columns = rows.expand(sets, -1), columns.expand(sets, -1)

        def all_of(values: Tensor, u: Tensor, w: Tensor) -> tuple[Tensor, Tensor, Tensor]:
            left, right = w.gather(1, at_rows), u.gather(1, at_columns)
            y = torch.zeros_like(w).scatter_add_(1, at_rows, values * right)
            dx = torch.zeros_like(u).scatter_add_(1, at_columns, values * left)
            return torch.dot(y.flatten(), w.flatten()), left.mul_(right), dx

        timed = torch.compile(all_of, fullgraph=True, dynamic=False) if compiles else all_of
        return job(lambda: [timed(v, x[:, :, 0], g[:, :, 0])])

    routes: Routes = {
        "pytorch/loop": autograd,
        "pytorch_by_hand/loop": partial(by_hand, 1),
        "pytorch_by_hand/block_diagonal": partial(by_hand, sets),
    }
    if o.width == 1:  # with more columns, each temporary has that many numbers for each value
        routes["pytorch/indices"] = by_indices
        routes["pytorch_by_hand/indices"] = by_indices_by_hand
        routes["torch_compile/indices"] = partial(by_indices_by_hand, compiles=True)
    return routes


WORKS = (value_sets,)
