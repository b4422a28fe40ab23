"""Runs the solves of SciPy, PyAMG and torch-sla for compare. workers.py lists the commands."""

import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import metadata, util
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from cases import SOLVE_TOLERANCE
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import linalg
from serving import serve

Vector: TypeAlias = NDArray[np.float64]
Matrix: TypeAlias = "sparse.csr_array[np.float64]"

PRESENT = {
    name: metadata.version(name)
    for name in ("scipy", "pyamg", "torch_sla")
    if util.find_spec(name) and (name != "torch_sla" or util.find_spec("torch"))
}


@dataclass
class Answer:
    x: Vector
    gradient: Vector | None = None
    iterations: int | None = None


Call: TypeAlias = Callable[[], Answer]
Routes: TypeAlias = dict[str, Callable[[Matrix], Call] | None]


def spsolve(a: Matrix) -> Call:
    """With the ordering that SuperLU has for a symmetric pattern."""
    b = np.ones(a.shape[0])
    return lambda: Answer(np.asarray(linalg.spsolve(a, b, permc_spec="MMD_AT_PLUS_A")))


def multigrid(a: Matrix, method: str) -> Call:
    """SciPy's CG stops on its recurrence. PyAMG's own takes the true residual, which rounding can
    keep above the tolerance."""
    import pyamg

    b = np.ones(a.shape[0])

    def call() -> Answer:
        steps: list[None] = []
        cycle = getattr(pyamg, f"{method}_solver")(a).aspreconditioner()
        x, _ = linalg.cg(a, b, rtol=SOLVE_TOLERANCE, M=cycle, callback=lambda _: steps.append(None))
        return Answer(np.asarray(x), iterations=len(steps))

    return call


def torch_gradient(a: Matrix, **options: Any) -> Call:
    """|x|^2 and its gradient for the matrix's values."""
    import torch
    import torch_sla
    from torch_sla.solver_cache import SOLVER_CACHE

    entries = a.tocoo()
    rows, columns = (torch.from_numpy(index).long() for index in (entries.row, entries.col))
    values = torch.from_numpy(entries.data).requires_grad_()
    # `atol` is absolute, and the adjoint's right-hand side is scaled to length 1. So b is too.
    length = a.shape[0] ** 0.5
    b = torch.full((a.shape[0],), 1 / length, dtype=torch.float64)

    def call() -> Answer:
        SOLVER_CACHE.clear()  # it would keep the set-up for the next call
        x = length * torch_sla.spsolve(values, rows, columns, a.shape, b, **options)
        (gradient,) = torch.autograd.grad(x.dot(x), values)
        return Answer(x.detach().numpy(), gradient.numpy())

    return call


def routes_of(work: str, source: str, a: Matrix) -> Routes:
    """None stands for a route that is left out, since it would take too long."""
    is_small = a.shape[0] < 200_000
    if work == "solve":
        is_quick = is_small or "smooth" in source
        factors_quickly = is_quick if "_2d" in source else a.shape[0] < 20_000
        classical = partial(multigrid, method="ruge_stuben")
        aggregation = partial(multigrid, method="smoothed_aggregation")
        return {
            "scipy/spsolve": spsolve if factors_quickly else None,
            "pyamg/ruge_stuben": classical,
            "pyamg/smoothed_aggregation": aggregation if is_quick else None,
        }
    iterative = partial(torch_gradient, atol=SOLVE_TOLERANCE)
    cg = partial(iterative, backend="pytorch", method="cg")
    routes: Routes = {
        "torch_sla/default": torch_gradient,
        "torch_sla/cg+jacobi": partial(cg, preconditioner="jacobi") if is_small else None,
    }
    if "pyamg" in PRESENT:
        routes["torch_sla/cg+amg"] = partial(cg, preconditioner="amg")
        routes["torch_sla/pyamg"] = partial(iterative, backend="pyamg")
    return routes


class Session:
    def __init__(self, request: str) -> None:
        work, source, folder = request.split(" ", 2)
        self.folder = Path(folder)
        offsets = np.fromfile(self.folder / "A.offsets", "i8").astype("i4")
        columns = np.fromfile(self.folder / "A.columns", "i4")
        self.matrix = sparse.csr_array((np.fromfile(self.folder / "values"), columns, offsets))
        self.routes = routes_of(work, source, self.matrix)
        self.names = [name for name in self.routes if name.partition("/")[0] in PRESENT]
        self.calls: dict[int, Callable[[], object]] = {}

    def prepare(self, index: int) -> dict[str, float | None] | None:
        if not (route := self.routes[self.names[index]]):
            return None
        route(self.matrix[:100, :100])()  # a slow route's first call is its only sample
        call = self.calls[index] = route(self.matrix)
        start = time.perf_counter()
        answer = call()
        first = time.perf_counter() - start
        answer.x.tofile(self.folder / "found.x")
        if answer.gradient is not None:
            answer.gradient.tofile(self.folder / "found.gradient")
        return {"first": first, "iterations": answer.iterations}


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Sparse")
    serve(PRESENT, Session)
