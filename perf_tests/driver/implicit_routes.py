"""SciPy's, PyAMG's and torch-sla's routes for the implicit functions. None keeps anything between
calls. worker/implicit_jobs.cpp defines the works."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from cases import BRATU_RATE, MODES, SOLVE_TOLERANCE
from scipy import sparse
from scipy.sparse import linalg
from solver_worker import PRESENT, Matrix, Vector

Results = dict[str, Any]
Routes = dict[str, Callable[[], Results]]


def symmetric_lu(a: Matrix) -> Any:
    options = {"SymmetricMode": True}
    return linalg.splu(a.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options=options)


def as_tensor(a: Matrix) -> tuple[Any, Any]:
    """Its values, which get a gradient, and torch-sla's matrix of them."""
    import torch
    import torch_sla

    entries = a.tocoo()
    rows, columns = (torch.from_numpy(index).long() for index in (entries.row, entries.col))
    values = torch.from_numpy(entries.data).requires_grad_()
    return values, torch_sla.SparseTensor(values, rows, columns, a.shape)


def jacobian(a: Matrix, u: Vector) -> Routes:
    def by_hand() -> Results:
        source = BRATU_RATE / len(u) * np.exp(u)
        return {"J": sparse.csr_array(a - sparse.diags_array(source)).data}

    return {"scipy/by_hand": by_hand}


def jacobian_flux(a: Matrix, u: Vector) -> Routes:
    means = abs(a) / 2

    def by_hand() -> Results:
        mean, slope = np.asarray(means @ u), np.asarray(a @ u)
        flux = sparse.diags_array(1 + mean**2) @ a + sparse.diags_array(2 * mean * slope) @ means
        whole = sparse.csr_array(a.T @ flux)
        whole.sort_indices()
        return {"J": whole.data}

    return {"scipy/by_hand": by_hand}


def bratu(a: Matrix, _: Vector) -> Routes:
    """torch-sla gets the Jacobian by hand, since its own is dense."""
    if "torch_sla" not in PRESENT:
        return {}
    import torch
    from torch_sla.solver_cache import SOLVER_CACHE

    n = a.shape[0]
    values, matrix = as_tensor(a)
    values.requires_grad_(False)
    rows, columns = matrix.row_indices, matrix.col_indices
    diagonal = torch.nonzero(rows == columns).flatten()

    def residual(u: Any, of: Any, rate: Any) -> Any:
        return of @ u - rate / n * u.exp()

    def slopes(u: Any, _: Any, rate: Any) -> Any:
        return values.index_add(0, diagonal, -rate / n * u.exp()), rows, columns, (n, n)

    def root(backend: str, method: str) -> Results:
        SOLVER_CACHE.clear()
        rate = torch.full((n,), BRATU_RATE, dtype=torch.float64, requires_grad=True)
        start = torch.zeros(n, dtype=torch.float64)
        linear = {"linear_solver": backend, "linear_method": method}
        u = matrix.nonlinear_solve(residual, start, rate, jac_fn=slopes, **linear)
        (gradient,) = torch.autograd.grad(u.dot(u), rate)
        return {"u": u.detach().numpy(), "gradient": gradient.numpy()}

    routes: Routes = {"torch_sla/default": partial(root, "auto", "auto")}
    if "pyamg" in PRESENT:
        routes["torch_sla/pyamg"] = partial(root, "pyamg", "auto")
    return routes


def modes(a: Matrix, _: Vector) -> Routes:
    """SciPy gives the values alone."""

    def shift_invert(is_tuned: bool) -> Results:
        inverse = linalg.LinearOperator(a.shape, symmetric_lu(a).solve) if is_tuned else None
        w = linalg.eigsh(
            a, MODES, sigma=0, OPinv=inverse, tol=SOLVE_TOLERANCE, return_eigenvectors=False
        )
        return {"w": np.sort(w)}

    def block() -> Results:
        import pyamg

        start = np.random.default_rng(0).normal(size=(a.shape[0], MODES + 2))
        cycle = pyamg.ruge_stuben_solver(a).aspreconditioner()
        # A value's error goes as the square of the residual, and the lowest is about 20 / n.
        tolerance = SOLVE_TOLERANCE**0.5 * 20 / a.shape[0]
        w = linalg.lobpcg(a, start, M=cycle, tol=tolerance, maxiter=200, largest=False)[0]
        return {"w": np.sort(w)[:MODES]}

    def with_gradient() -> Results:
        values, matrix = as_tensor(a)
        w = matrix.eigsh(MODES, "SA")[0]
        w.sum().backward()
        return {"w": np.sort(w.detach().numpy()), "gradient": values.grad.numpy()}

    routes: Routes = {
        "scipy/shift_invert": partial(shift_invert, False),
        "scipy/symmetric_lu": partial(shift_invert, True),
    }
    if "pyamg" in PRESENT:
        routes["scipy/lobpcg+pyamg"] = block
    # It does not invert, and so takes minutes on a large grid, and far longer if that is not uniform.
    if "torch_sla" in PRESENT and a.min() == -1:
        routes["torch_sla/eigsh"] = with_gradient
    return routes


def logdet(a: Matrix, _: Vector) -> Routes:
    return {"scipy/splu": lambda: {"value": np.log(symmetric_lu(a).U.diagonal()).sum()}}


def lstsq(a: Matrix, b: Vector) -> Routes:
    tolerance = SOLVE_TOLERANCE / 10  # the loosest that matches spadix's x
    return {"scipy/lsmr": lambda: {"x": linalg.lsmr(a, b, atol=tolerance, btol=tolerance)[0]}}


WORKS = {work.__name__: work for work in (jacobian, jacobian_flux, bratu, modes, logdet, lstsq)}


class ImplicitSession:
    def __init__(self, case: dict[str, Any]) -> None:
        self.folder = Path(case["folder"])
        offsets = np.fromfile(self.folder / "A.offsets", "i8").astype("i4")
        columns = np.fromfile(self.folder / "A.columns", "i4")
        values, vector = (np.fromfile(self.folder / name) for name in ("values", "vector"))
        a = sparse.csr_array((values, columns, offsets), shape=(case["rows"], case["cols"]))
        self.routes = WORKS[case["work"]](a, vector)
        self.names = list(self.routes)
        self.calls: dict[int, Callable[[], object]] = {}

    def prepare(self, index: int) -> dict[str, float]:
        call = self.calls[index] = self.routes[self.names[index]]
        start = time.perf_counter()
        results = call()
        first = time.perf_counter() - start
        errors = []
        for name, found in results.items():
            expected = np.fromfile(self.folder / name)
            fits = np.size(found) == expected.size
            errors.append(np.abs(found - expected).max() / np.abs(expected).max() if fits else 1)
        return {"first": first, "error": float(np.max(errors)), "keeps_nothing": True}
